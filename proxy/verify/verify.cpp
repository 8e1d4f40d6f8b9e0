#include "proxy/verify/verify.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include "protocol/text.h"
#include "proxy/verify/steps.h"

namespace dogear::verify {

using State = StepResult::State;

namespace {

constexpr size_t first_events_shown = 3;
constexpr size_t last_events_shown = 6;
constexpr size_t output_lines_shown = 8;

std::filesystem::path make_log_folder(const Options& options) {
  if (options.log_folder) {
    std::filesystem::create_directories(*options.log_folder);
    return *options.log_folder;
  }
  std::string name = std::filesystem::temp_directory_path() / "dogear-verify-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot make a folder for the logs");
  return name;
}

bool is_possible(const Step& step, const Options& options) {
  return (step.needs != Step::Needs::effects || options.has_effects()) &&
         (step.needs != Step::Needs::output_topic || options.output_topic);
}

const Step& step_named(const std::string& name) {
  const auto step = std::ranges::find(all_steps(), name, &Step::name);
  if (step != all_steps().end()) return *step;
  std::vector<std::string_view> names;
  std::ranges::transform(all_steps(), std::back_inserter(names), &Step::name);
  throw std::invalid_argument(
      fmt::format("the step {} is not one of {}", protocol::quoted(name), fmt::join(names, ", ")));
}

std::vector<const Step*> chosen_steps(const Options& options) {
  for (const std::string& name : options.skipped_steps) step_named(name);
  for (const std::string& name : options.steps) {
    if (const Step& step = step_named(name); !is_possible(step, options))
      throw std::invalid_argument(
          fmt::format("--step {} needs {}", name, step.needs == Step::Needs::effects ? "effects" : "--output-topic"));
  }
  std::vector<const Step*> order = shuffled_steps(options.seed);
  std::erase_if(order, [&](const Step* step) {
    return !is_possible(*step, options) || std::ranges::count(options.skipped_steps, step->name) > 0 ||
           (!options.steps.empty() && std::ranges::count(options.steps, step->name) == 0);
  });
  if (order.empty()) throw std::invalid_argument("no step is left");
  return order;
}

std::vector<std::string> not_judged(const Options& options) {
  if (!options.has_effects()) {
    return {
        "Only commits were judged, so a lost record would not have been seen. Name the effects with --output-topic, "
        "--stdout-pattern or --effects-command."};
  }
  std::vector<std::string> limits;
  if (!options.exactly_once) limits.emplace_back("Repeated effects were allowed; --exactly-once forbids them.");
  if (!options.output_topic)
    limits.emplace_back("Its writes do not pass through dogear, so none was stalled or failed.");
  return limits;
}

// The events to report: the first and last few of the step, without other partitions' commits.
std::vector<Event> events_leading_to(std::span<const Event> events, const std::optional<Place>& place) {
  std::vector<Event> shown;
  std::ranges::copy_if(events, std::back_inserter(shown), [&](const Event& one) {
    return !one.partition || (place && one.partition == place->partition);
  });
  // What is done to the service says more than its commits do.
  for (auto next = shown.begin(); shown.size() > first_events_shown + last_events_shown && next + 3 < shown.end();)
    next = next->partition ? shown.erase(next) : next + 1;
  if (shown.size() > first_events_shown + last_events_shown)
    shown.erase(shown.begin() + first_events_shown, shown.end() - last_events_shown);
  return shown;
}

// One run, from its first step to its verdict. The calibration is step 0.
class Judge {
 public:
  Judge(const Options& options, const std::function<void(const std::string&)>& show)
      : options_(options), show_(show), inputs_(options), steps_(chosen_steps(options)) {
    verdict_.seed = options.seed;
    verdict_.not_judged = not_judged(options);
    verdict_.steps.push_back({"no-fault", "there is no fault"});
    for (const Step* step : steps_) verdict_.steps.push_back({std::string(step->name), std::string(step->fault)});
  }

  Verdict judge() {
    const auto began = Run::Clock::now();
    const Supervision supervision;
    std::optional<Run> run;
    try {
      verdict_.log_folder = make_log_folder(options_);
      play(run.emplace(options_, inputs_, verdict_.log_folder, events_));
      verdict_.outcome = Verdict::Outcome::passed;
    } catch (const Broken& broken) {
      record_failure(broken, *run);
    } catch (const std::exception& error) {
      verdict_.what = error.what();
      verdict_.steps[current_].state = State::undecided;
      if (run) verdict_.last_output = last_lines_of(run->suspect_log(), output_lines_shown);
    }
    verdict_.inputs = run ? run->inputs() : 0;
    const bool has_logs = run && verdict_.outcome != Verdict::Outcome::passed;
    run.reset();
    if (std::error_code ignored; !has_logs && !options_.log_folder)
      std::filesystem::remove_all(std::exchange(verdict_.log_folder, {}), ignored);
    verdict_.time = std::chrono::duration_cast<std::chrono::milliseconds>(Run::Clock::now() - began);
    return std::move(verdict_);
  }

 private:
  void play(Run& run) {
    play_step(run, [&] { run.calibrate(); });
    if (const uint32_t each = run.baseline().effects_per_input; options_.exactly_once && each > 1)
      verdict_.not_judged.push_back(
          fmt::format("Without a fault each input had {} effects, so that many were allowed.", each));
    if (run.baseline().members_per_copy == 0) leave_out_rebalances();
    for (const Step* step : steps_) {
      ++current_;
      play_step(run, [&] {
        step->play(run);
        run.settle(step == steps_.back() ? Run::Until::commits : Run::Until::effects);
      });
    }
  }

  void play_step(Run& run, const std::function<void()>& action) {
    StepResult& result = verdict_.steps[current_];
    show_(current_ == 0 ? fmt::format("seed {}: a first pass, without a fault", options_.seed)
                        : fmt::format("{} of {}: {}", current_, steps_.size(), result.fault));
    first_events_.push_back(events_.size());
    run.begin_step(current_, result.fault);
    const auto began = Run::Clock::now();
    const absl::Cleanup time = [&] {
      result.time = std::chrono::duration_cast<std::chrono::milliseconds>(Run::Clock::now() - began);
    };
    action();
    result.state = State::survived;
  }

  void leave_out_rebalances() {
    verdict_.not_judged.emplace_back("It assigns partitions itself, so one copy ran, and no rebalance was tried.");
    for (size_t i = steps_.size(); i-- > 0;) {
      if (steps_[i]->needs != Step::Needs::members && !steps_[i]->name.starts_with("rebalance")) continue;
      steps_.erase(steps_.begin() + static_cast<ptrdiff_t>(i));
      verdict_.steps.erase(verdict_.steps.begin() + static_cast<ptrdiff_t>(i) + 1);
    }
    if (steps_.empty()) throw std::runtime_error("it assigns partitions itself, so none of those steps can be tried");
  }

  void record_failure(const Broken& broken, const Run& run) {
    const Moment moment = broken.moment.value_or(Moment{current_, events_.size()});
    verdict_.outcome = Verdict::Outcome::failed;
    verdict_.what = broken.what();
    verdict_.promise = broken.promise;
    verdict_.place = broken.place;
    if (broken.place && broken.place->input) verdict_.key = inputs_.record(*broken.place->input).key;
    verdict_.steps[current_].state = State::undecided;
    verdict_.steps[moment.step].state = State::broken;
    verdict_.cause = likely_cause(broken.promise, moment.step > 0 ? steps_[moment.step - 1] : nullptr, run.baseline());
    verdict_.events =
        events_leading_to(std::span(events_).first(moment.events).subspan(first_events_[moment.step]), broken.place);
    if (broken.promise == Promise::lives || broken.promise == Promise::makes_progress)
      verdict_.last_output = last_lines_of(run.suspect_log(), output_lines_shown);
  }

  const Options& options_;
  const std::function<void(const std::string&)>& show_;
  const Inputs inputs_;
  std::vector<const Step*> steps_;
  size_t current_ = 0;
  std::vector<Event> events_;
  std::vector<size_t> first_events_;  // of each step
  Verdict verdict_;
};

}  // namespace

Verdict run_and_judge(const Options& options, const std::function<void(const std::string&)>& show) {
  check_effects(options);
  if (options.value && options.sample_file) throw std::invalid_argument("give either --value or --sample");
  return Judge(options, show).judge();
}

}  // namespace dogear::verify
