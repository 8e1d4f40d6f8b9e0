#pragma once

#include <list>
#include <random>

#include "proxy/cluster/rdkafka/topic_streams.h"
#include "proxy/verify/copy.h"
#include "proxy/verify/group_watch.h"

namespace dogear::verify {

// What the steps of a run work with: the input, the copies of the service, and the instance between them. Whenever it
// waits it also watches, so any call may throw Broken.
class Run {
 public:
  using Clock = std::chrono::steady_clock;
  using Condition = std::function<bool()>;

  // `events` gets what happens.
  Run(const Options& given, const Inputs& inputs, std::filesystem::path folder, std::vector<Event>& events);

  // What a pass without faults has shown.
  struct Baseline {
    size_t members_per_copy = 0;  // none if it assigns partitions itself
    std::chrono::milliseconds commit_interval{};
    std::chrono::milliseconds time_per_record{};
    uint32_t effects_per_input = 1;
    bool is_classic = true;

    bool commits_on_a_timer() const { return commit_interval > std::chrono::seconds{2}; }
  };

  // Starts the first copy, and measures the baseline.
  void calibrate();

  void begin_step(size_t number, std::string_view fault);

  enum class Until { effects, commits };
  // Ends each step, by waiting until the service has caught up. Every partition gets new input first, since a service
  // may rightly leave a failed commit to the next one.
  void settle(Until until = Until::effects);

  void feed_every_partition();
  void feed_evenly(size_t count);
  // How input keeps coming during a wait. A backlog keeps about a second of work ahead of the service.
  enum class Feeding { none, steady, backlog, even_backlog, backlog_in_one_partition };
  bool wait(std::chrono::milliseconds time, Feeding feeding, const Condition& is_over = {});  // false if the time is up
  void wait_for_members(Feeding feeding);
  void wait_for_suspected_losses();  // until each is cleared or confirmed, for up to 5 s

  // Adds a fault rule, and waits until it has fired. There is only one rule at a time.
  void fire(const boost::json::object& rule, Feeding feeding = Feeding::steady);
  // The same, and the copies get SIGSTOP within milliseconds of the firing. `wait` would notice it too late.
  void fire_and_freeze(boost::json::object rule, Feeding feeding);
  enum class Held { apply, drop };
  void remove_rule(Held held = Held::apply);

  void start_copy();
  void stop_copy();
  size_t kill_copies();  // gives how many there were
  void evict_all();
  void add_event(std::string text) { add_partition_event(std::move(text), {}); }

  size_t copies() const { return copies_.size(); }
  size_t inputs() const { return oracles_.inputs(); }
  const Baseline& baseline() const { return baseline_; }
  const std::filesystem::path& suspect_log() const { return suspect_log_; }
  size_t choose(size_t count) { return random_() % count; }

  const Options& options;

 private:
  Moment add_partition_event(std::string text, std::optional<int32_t> partition);
  void feed(const std::vector<int32_t>& partitions);
  void feed_some(size_t count);
  void poll();
  void poll_copies();
  void judge_effects();
  void remove(std::list<Copy>::iterator copy);
  size_t inputs_done() const;
  std::chrono::milliseconds patience() const;
  bool wait_for_progress(const Condition& is_over);
  void catch_up_on_effects();
  void wait_for_rest(Until until);
  void check_first_effects();
  [[noreturn]] void fail_to_rest();

  const Inputs& inputs_;
  const std::filesystem::path folder_;
  std::vector<Event>& events_;
  const Clock::time_point began_ = Clock::now();
  std::mt19937_64 random_;
  cluster::Client client_;
  Oracles oracles_;
  cluster::TopicWriter writer_;
  std::unique_ptr<Effects> effects_;  // null if only commits are judged

 public:
  const Instance instance;
  GroupWatch group;

 private:
  std::list<Copy> copies_;
  const Copy* stopping_ = nullptr;
  std::filesystem::path suspect_log_;
  Baseline baseline_;
  size_t step_ = 0;                              // 0 is the calibration
  std::optional<Clock::time_point> marked_for_;  // the suspected loss that the mark was set for
  size_t early_inputs_ = 0;                      // fed at the service's start, if it ignored them
  Clock::time_point killed_;
  Clock::time_point next_feed_;
};

}  // namespace dogear::verify
