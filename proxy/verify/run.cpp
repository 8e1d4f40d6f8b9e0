// The part of Run that feeds, watches, and does things to the service.
#include "proxy/verify/run.h"

#include <csignal>
#include <thread>

#include <fmt/core.h>

namespace dogear::verify {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

namespace {

constexpr auto poll_interval = 20ms;
constexpr auto stopping_time = 10s;
// How long an effect may take to become readable, as when only the partition's leader has acknowledged it.
constexpr auto effect_delay = 1s;

std::vector<int64_t> open_input(cluster::Client& client, const Options& options) {
  if (const auto described = client.describe(); !described)
    throw std::runtime_error(
        fmt::format("cannot reach the cluster at {}: {}", options.bootstrap, described.error().message));
  return cluster::open_topic(client, options.input_topic, options.partitions);
}

}  // namespace

Run::Run(const Options& given, const Inputs& inputs, std::filesystem::path folder, std::vector<Event>& events)
    : options(given),
      inputs_(inputs),
      folder_(std::move(folder)),
      events_(events),
      random_(options.seed),
      client_(options.bootstrap, options.client),
      oracles_(open_input(client_, options)),
      writer_(client_, options.input_topic),
      effects_(watch_effects(options, inputs, client_, folder_)),
      instance(options, folder_),
      group(instance, options.input_topic, oracles_, std::bind_front(&Run::add_partition_event, this)),
      suspect_log_(folder_ / "copy-1.log") {
  // So the service reads exactly this run's input, whatever its auto.offset.reset.
  instance.call_on_group("POST", "/reset",
                         {{"to", "latest"},
                          {"topics", boost::json::array(1, boost::json::object{{"topic", options.input_topic}})},
                          {"execute", true}});
  group.poll();
  events_.clear();
}

Moment Run::add_partition_event(std::string text, std::optional<int32_t> partition) {
  if (!text.empty())
    events_.push_back({std::chrono::duration_cast<milliseconds>(Clock::now() - began_), std::move(text), partition});
  return {step_, events_.size()};
}

void Run::begin_step(size_t number, std::string_view fault) {
  step_ = number;
  add_event(fmt::format("the step begins in which {}", fault));
}

void Run::feed(const std::vector<int32_t>& partitions) {
  if (inputs() + partitions.size() > Inputs::max_count)
    throw std::runtime_error("the run has written a million records, which is the limit");
  std::vector<cluster::TopicWriter::Placed> records;
  records.reserve(partitions.size());
  for (const int32_t partition : partitions) records.push_back({partition, inputs_.record(inputs() + records.size())});
  writer_.write(records);
  for (const auto& [partition, record] : records) {
    if (record.offset != oracles_.end_of(partition))
      throw std::runtime_error("something else writes to the input topic; give the run a topic of its own");
    oracles_.add_input(partition);
  }
}

// The load is skewed, so that partitions do not move in step: each gets half as much as the one before.
void Run::feed_some(size_t count) {
  std::vector<int32_t> partitions(count);
  for (int32_t& one : partitions) one = static_cast<int32_t>(std::countr_zero(random_()) % oracles_.partitions());
  feed(partitions);
}

void Run::feed_evenly(size_t count) {
  std::vector<int32_t> partitions(count);
  for (size_t next = inputs(); int32_t& one : partitions) one = static_cast<int32_t>(next++ % oracles_.partitions());
  feed(partitions);
}

void Run::feed_every_partition() {
  std::vector<int32_t> partitions(2 * oracles_.partitions());
  for (size_t i = 0; i < partitions.size(); ++i) partitions[i] = static_cast<int32_t>(i / 2);
  feed(partitions);
  feed_some(5 + choose(10));
}

size_t Run::inputs_done() const {
  return effects_ ? oracles_.inputs_with_effects(effects_->counts()) : oracles_.inputs_committed();
}

bool Run::wait(milliseconds time, Feeding feeding, const Condition& is_over) {
  for (const auto deadline = Clock::now() + time;; std::this_thread::sleep_for(poll_interval)) {
    poll();
    if (is_over && is_over()) return true;
    if (Clock::now() >= deadline) return false;
    if (feeding == Feeding::steady && Clock::now() >= next_feed_) {
      feed_some(1);
      next_feed_ = Clock::now() + 2 * baseline_.time_per_record;
    } else if (feeding >= Feeding::backlog) {
      const auto wanted =
          static_cast<size_t>(std::clamp<int64_t>(1s / std::max(baseline_.time_per_record, 1ms), 5, 1000));
      const size_t count = wanted - std::min(wanted, inputs() - inputs_done());
      if (feeding == Feeding::backlog) feed_some(count);
      if (feeding == Feeding::even_backlog) feed_evenly(count);
      if (feeding == Feeding::backlog_in_one_partition) feed(std::vector<int32_t>(count, 0));
    }
  }
}

void Run::poll() {
  Supervision::check();
  group.poll();
  poll_copies();
  if (!effects_) return;
  effects_->read();
  if (step_ > 0) judge_effects();
}

// A loss is confirmed only once all effects have been read that existed `effect_delay` after the commit.
void Run::judge_effects() {
  if (options.exactly_once) oracles_.check_duplicates(effects_->counts(), baseline_.effects_per_input);
  const std::optional<Oracles::SuspectedLoss> suspected = oracles_.oldest_suspected_loss(effects_->counts());
  if (!suspected || Clock::now() < suspected->since + effect_delay) return;
  if (std::exchange(marked_for_, suspected->since) != suspected->since) return effects_->mark();
  if (effects_->has_reached_mark()) throw Oracles::loss(*suspected);
}

void Run::wait_for_suspected_losses() {
  if (effects_)
    wait(5 * effect_delay, Feeding::none, [&] { return !oracles_.oldest_suspected_loss(effects_->counts()); });
}

void Run::poll_copies() {
  for (auto next = copies_.begin(); next != copies_.end();) {
    const auto copy = next++;
    const std::optional<std::string> ending = copy->process().ending();
    copy->read_output(effects_.get());
    if (!ending || &*copy == stopping_) continue;
    const std::string what = fmt::format("copy {} {}", copy->number(), *ending);
    add_event(what);
    suspect_log_ = copy->log();
    if (step_ == 0) throw std::runtime_error(what + " before any fault; it must run until it is stopped");
    if (!options.may_exit) throw Broken(Promise::lives, what);
    remove(copy);
    return start_copy();
  }
}

// There is no telling which members belonged to the copy, so all are evicted if it has left any behind. That saves
// waiting for a session timeout.
void Run::remove(std::list<Copy>::iterator copy) {
  copy->process().kill();
  copy->read_output(effects_.get());
  copies_.erase(copy);
  group.describe();
  if (group.members.size() > baseline_.members_per_copy * copies_.size()) evict_all();
}

void Run::evict_all() {
  group.describe();
  for (const std::string& member : group.members) instance.evict(member);
  group.describe();
}

void Run::start_copy() {
  int number = 1;
  while (std::ranges::count(copies_, number, &Copy::number) > 0) ++number;
  copies_.emplace_back(options, number, instance.bootstrap(), folder_);
  add_event(fmt::format("copy {} is started", number));
}

void Run::stop_copy() {
  const auto copy = std::next(copies_.begin(), static_cast<ptrdiff_t>(choose(copies_.size())));
  stopping_ = &*copy;
  add_event(fmt::format("copy {} gets SIGTERM", copy->number()));
  copy->process().signaller()(SIGTERM);
  wait(stopping_time, Feeding::steady, [&] { return copy->process().ending().has_value(); });
  // A script that started the service may have ended before it.
  wait(1s, Feeding::steady, [&] { return group.members.size() < baseline_.members_per_copy * copies_.size(); });
  add_event(
      fmt::format("copy {} {}", copy->number(), copy->process().ending().value_or("has not stopped, and is killed")));
  stopping_ = nullptr;
  killed_ = Clock::now();
  remove(copy);
}

size_t Run::kill_copies() {
  for (Copy& copy : copies_) {
    copy.process().kill();
    copy.read_output(effects_.get());
    add_event(fmt::format("copy {} is killed", copy.number()));
  }
  killed_ = Clock::now();
  return std::exchange(copies_, {}).size();
}

void Run::fire(const boost::json::object& rule, Feeding feeding) {
  const std::string api(rule.at("api").as_string());
  const std::string id(instance.call("POST", "faults", rule).at("id").as_string());
  if (wait(patience(), feeding, [&] { return group.fired.contains(id); })) return;
  remove_rule();
  settle();  // throws Broken if the service hangs
  throw std::runtime_error(fmt::format("the fault never fired, since no {} request came{}", api,
                                       api == "Produce" ? "; does the service's producer use {bootstrap} too?" : ""));
}

void Run::fire_and_freeze(boost::json::object rule, Feeding feeding) {
  const std::string id = fmt::format("freeze-{}", events_.size());
  rule["id"] = id;
  std::vector<std::function<void(int)>> signallers;
  for (Copy& copy : copies_) signallers.push_back(copy.process().signaller());
  const std::jthread freezer([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(1ms)) {
      if (!instance.sees_rule_fire(id)) continue;
      for (const auto& signal : signallers) signal(SIGSTOP);
      return;
    }
  });
  fire(rule, feeding);
}

void Run::remove_rule(Held held) { instance.call("DELETE", fmt::format("faults?drop={}", held == Held::drop)); }

}  // namespace dogear::verify
