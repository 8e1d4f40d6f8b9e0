// A verdict for people, for scripts and for CI.
#include <sstream>

#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <boost/property_tree/xml_parser.hpp>
#include <fmt/format.h>

#include "protocol/text.h"
#include "proxy/verify/verify.h"

namespace dogear::verify {

namespace json = boost::json;
using Outcome = Verdict::Outcome;

namespace {

struct PromiseWords {
  std::string_view name;
  std::string_view sentence;
};

const PromiseWords& words_of(Promise promise) {
  static constexpr auto words = std::to_array<PromiseWords>({
      {"nothing_lost", "every record below a committed offset has had its effect"},
      {"commits_within_log", "no commit is past the end of the log"},
      {"commits_go_forwards", "no commit goes backwards"},
      {"commits_reach_end", "at rest, commits reach the end of the log"},
      {"nothing_twice", "no effect is there twice"},
      {"lives", "it lives through each fault"},
      {"makes_progress", "it makes progress after each fault"},
  });
  return words.at(static_cast<size_t>(promise));
}

double in_seconds(std::chrono::milliseconds time) { return std::chrono::duration<double>(time).count(); }

json::value json_of(const std::string& text) {
  return text.empty() ? json::value() : json::string(protocol::valid_utf8(text));
}

std::string headline(const Verdict& verdict) {
  const std::string sentence = protocol::printable(verdict.what) + (verdict.what.ends_with('?') ? "\n" : ".\n");
  if (verdict.outcome == Outcome::cannot_tell) return "CANNOT TELL: " + sentence;
  if (verdict.outcome == Outcome::failed) return "FAILED: " + sentence;
  const size_t faults = verdict.steps.size() - 1;
  return fmt::format("PASSED: it survived {} fault{}, with {} records in {:.0f} s.\n", faults, faults == 1 ? "" : "s",
                     verdict.inputs, in_seconds(verdict.time));
}

std::string findings(const Verdict& verdict) {
  const auto step = std::ranges::find(verdict.steps, StepResult::State::broken, &StepResult::state);
  std::string text = fmt::format("\nPromise       {}\n", words_of(*verdict.promise).sentence);
  text += fmt::format("Broken when   {} ({})\n", step->fault, step->name);
  if (verdict.place) {
    text += fmt::format("Record        {}partition {}, offset {}\n",
                        verdict.key ? "key " + protocol::quoted_start(*verdict.key) + ", " : "",
                        verdict.place->partition, verdict.place->offset);
  }
  text += fmt::format("Likely cause  {}\n\nWhat led to it:\n", verdict.cause);
  for (const Event& event : verdict.events)
    text += fmt::format("{:7.2f} s  {}\n", in_seconds(event.time), protocol::printable(event.text));
  return text;
}

}  // namespace

std::string verdict_as_text(const Verdict& verdict, const std::string& again) {
  std::string text = headline(verdict);
  if (verdict.outcome == Outcome::passed) {
    text += "\n";
    for (const StepResult& step : std::span(verdict.steps).subspan(1))
      text += fmt::format("  {:20}{}\n", step.name, step.fault);
    for (const std::string& limit : verdict.not_judged) text += "\n" + limit;
    return text + (verdict.not_judged.empty() ? "" : "\n");
  }
  if (verdict.outcome == Outcome::failed) text += findings(verdict);
  if (!verdict.last_output.empty()) text += "\nThe service's last output:\n";
  for (const std::string& line : verdict.last_output) text += "  " + protocol::printable(line) + "\n";
  if (verdict.log_folder.empty()) return text;
  return text +
         fmt::format("\nThe logs are in {}. To repeat it:\n  {}\n", protocol::printable(verdict.log_folder), again);
}

std::string verdict_as_json(const Verdict& verdict, const std::string& again) {
  constexpr std::array outcomes{"passed", "failed", "cannot_tell"};
  constexpr std::array states{"survived", "broken", "undecided", "not_run"};
  json::object answer{{"outcome", outcomes.at(static_cast<size_t>(verdict.outcome))},
                      {"seed", verdict.seed},
                      {"inputs", verdict.inputs},
                      {"duration_ms", verdict.time.count()},
                      {"message", json_of(verdict.what)},
                      {"promise", verdict.promise ? json::value(words_of(*verdict.promise).name) : json::value()},
                      {"key", json_of(verdict.key.value_or(""))},
                      {"partition", verdict.place ? json::value(verdict.place->partition) : json::value()},
                      {"offset", verdict.place ? json::value(verdict.place->offset) : json::value()},
                      {"likely_cause", json_of(verdict.cause)},
                      {"logs", json_of(verdict.log_folder)},
                      {"repeat", json_of(again)}};
  for (json::array& steps = answer["steps"].emplace_array(); const StepResult& one : verdict.steps) {
    steps.push_back(json::object{{"name", one.name},
                                 {"fault", one.fault},
                                 {"state", states.at(static_cast<size_t>(one.state))},
                                 {"duration_ms", one.time.count()}});
  }
  for (json::array& events = answer["events"].emplace_array(); const Event& one : verdict.events)
    events.push_back(json::object{{"time_ms", one.time.count()}, {"text", json_of(one.text)}});
  std::ranges::transform(verdict.last_output, std::back_inserter(answer["last_output"].emplace_array()), json_of);
  std::ranges::transform(verdict.not_judged, std::back_inserter(answer["not_judged"].emplace_array()), json_of);
  return json::serialize(answer) + "\n";
}

// A step is a test case.
std::string verdict_as_junit(const Verdict& verdict, const std::string& group, const std::string& again) {
  using enum StepResult::State;
  boost::property_tree::ptree tree;
  boost::property_tree::ptree& suite = tree.add("testsuites.testsuite", "");
  const std::string name = "dogear verify " + protocol::printable(group);
  const bool has_failed = verdict.outcome == Outcome::failed;
  size_t skipped = 0;
  for (const StepResult& step : verdict.steps) {
    boost::property_tree::ptree& test = suite.add("testcase", "");
    test.put("<xmlattr>.classname", name);
    test.put("<xmlattr>.name", step.name + ": " + step.fault);
    test.put("<xmlattr>.time", fmt::format("{:.3f}", in_seconds(step.time)));
    if (step.state == broken || (step.state == undecided && !has_failed)) {
      test.add(has_failed ? "failure" : "error", verdict_as_text(verdict, again))
          .put("<xmlattr>.message", protocol::printable(verdict.what));
    } else if (step.state != survived) {
      test.add("skipped", "");
      ++skipped;
    }
  }
  suite.put("<xmlattr>.name", name);
  suite.put("<xmlattr>.tests", verdict.steps.size());
  suite.put("<xmlattr>.failures", int{has_failed});
  suite.put("<xmlattr>.errors", int{verdict.outcome == Outcome::cannot_tell});
  suite.put("<xmlattr>.skipped", skipped);
  suite.put("<xmlattr>.time", fmt::format("{:.3f}", in_seconds(verdict.time)));
  std::ostringstream text;
  boost::property_tree::write_xml(text, tree);
  return text.str() + "\n";
}

}  // namespace dogear::verify
