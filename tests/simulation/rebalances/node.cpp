#include "tests/simulation/rebalances/node.h"

#include <algorithm>
#include <cerrno>

#include <fmt/core.h>

#include "tests/unit/storage/simulation.h"

namespace dogear::simulation {

using namespace groups;
using namespace std::chrono_literals;
using coordinator::ShardAccess;
using storage::testing::SimulatedDisk;

// Shards start one thread, for their timers. `advance` runs its rounds.
class Node::Thread final : public BackgroundThread {
 public:
  explicit Thread(Round& started) : started_(started) {}

  void start(Instant /*first*/, Round round) override { started_ = std::move(round); }
  void stop() override {}
  void wake_by(Instant /*time*/) override {}

 private:
  Round& started_;
};

Node::Node(Run& run, GroupId group) : run_(run), group_(std::move(group)) { start(); }

Timestamp Node::wall_clock() const {
  return Timestamp{std::chrono::days{20'000}} + std::chrono::floor<std::chrono::milliseconds>(now_.time_since_epoch());
}

std::unique_ptr<BackgroundThread> Node::make_thread(const char* /*name*/) {
  return std::make_unique<Thread>(fire_timers_);
}

void Node::step(const std::function<void(StepContext&, Group&)>& action) {
  ShardAccess(*shards_).run(group_, action);
  after_step();
}

void Node::ask(std::function<void(const Response&)> deliver,
               const std::function<void(StepContext&, Group&, RequestId)>& action) {
  ++unanswered_;
  const auto keep = [this, receiver = std::move(deliver)](const coordinator::Deferred<Response>& reply) {
    --unanswered_;
    replies_.emplace_back([receiver, response = reply.value] { receiver(response); });
  };
  ShardAccess(*shards_).run(group_, keep, action);
  after_step();
}

// Unlike a step, it does not adopt the group.
void Node::visit(const std::function<void(StepContext&, const Group&)>& read) {
  ShardAccess(*shards_).run_on_partitions([&](StepContext& step, PartitionGroups& all) {
    all.with(group_, [&](const Group& group) { read(step, group); });
  });
}

void Node::set_grace(std::chrono::seconds grace) {
  const Policy policy{.pattern = "*", .calm_ms = std::chrono::milliseconds(grace).count()};
  ShardAccess(*shards_).run_on_partitions(
      [&](StepContext& step, PartitionGroups& all) { all.change_policy(step, {PolicyChange::Kind::set, policy}); });
  after_step();
}

void Node::look(const std::function<void(const Group&)>& read) {
  visit([&](StepContext&, const Group& group) { read(group); });
}

std::string Node::stored_state() {
  std::string state;
  visit([&](const StepContext& step, const Group& group) { state = stored_.describe(step, group); });
  return state;
}

storage::Sequence Node::append(int32_t /*partition*/, const storage::Change& change) {
  appended_ = true;
  if (run_.sabotage != Sabotage::drop_changes || !run_.one_in(20)) {
    unsynced_.emplace_back(change.bytes());
    states_.push_back(states_.back());
  }
  return durable_ + unsynced_.size();
}

void Node::after_step() {
  std::string state = stored_state();
  if (!std::exchange(appended_, false) && state != states_.back())
    throw Violation(fmt::format("without a record, the state{}\nbecame{}", states_.back(), state));
  states_.back() = std::move(state);
  for (const Action& deliver : std::exchange(replies_, {})) deliver();
}

void Node::when_durable(Action action) {
  if (unsynced_.empty()) return action();
  held_.emplace(durable_ + unsynced_.size(), std::move(action));
}

void Node::advance(std::chrono::milliseconds time) {
  now_ += time;
  require(fire_timers_({}) > now_, "a timer is still due after its tick");
  after_step();
  for (const coordinator::EventLog::Entry& event : events_.read(group_, 0).entries) {
    if (event.text.ends_with("its session timed out")) run_.count("session timeouts");
    if (event.text.contains("took the seat")) run_.count("seats taken");
    if (event.text.contains("waits for a seat")) run_.count("waits for a seat");
    if (event.text.contains("the grace time has ended")) run_.count("ended grace times");
    if (event.text.contains("did not follow an operator's order")) run_.count("evicted owners");
    if (event.text.ends_with("are assigned")) run_.count("topic changes that dogear noticed");
    if (event.text.contains("did not give up its partitions")) run_.count("rebalance timeouts");
  }
  events_.clear(group_);
}

void Node::write(size_t max_changes) {
  storage::Journal& journal = store_->journal();
  for (size_t left = std::min(max_changes, unsynced_.size()); left > 0;) {
    if (!journal.has_spare()) journal.prepare_spare();
    protocol::Buffer entries;
    for (size_t i = 0; i < left; ++i) storage::append_entry(entries, {0, unsynced_[i]});
    for (size_t written = journal.write(entries.view(), left).entries; written > 0; --written, --left, ++durable_) {
      unsynced_.pop_front();
      states_.pop_front();
    }
    while (!held_.empty() && held_.begin()->first <= durable_) held_.extract(held_.begin()).mapped()();
  }
}

void Node::compact() {
  if (store_->journal().status().sealed_files == 0) return;
  store_->compact();
  run_.count("compactions");
}

void Node::fail_disk_midway() {
  disk_->set_hook([left = run_.below(12)](const SimulatedDisk::Operation& operation) mutable {
    return operation.type != SimulatedDisk::Operation::read && --left < 0 ? EIO : SimulatedDisk::succeed;
  });
  try {
    run_.one_in(3) ? compact() : write();
  } catch (const std::runtime_error&) {
    run_.count("interrupted writes");
  }
}

void Node::crash() {
  const bool power_loss = !run_.one_in(3);
  if (power_loss && run_.one_in(2)) fail_disk_midway();
  store_.reset();
  if (power_loss) disk_ = disk_->after_power_loss(SimulatedDisk::Keep::random, run_.below(1'000'000));
  run_.count("crashes");
  start();
}

// A compaction may leave the last values of the keys in any order.
void Node::replay() {
  const bool shuffle = run_.one_in(2);
  std::map<std::string, std::string> last_values;
  store_.emplace(storage::testing::tiny_options(*disk_), [&](int32_t, const storage::Record& record) {
    const auto* pair = std::get_if<storage::KeyValue>(&record);
    if (!shuffle || pair == nullptr) return shards_->replay(0, record);
    last_values.erase(std::string(pair->key));
    if (pair->value) last_values.try_emplace(std::string(pair->key), *pair->value);
  });
  if (last_values.size() > 1) run_.count("shuffled replays");
  while (!last_values.empty()) {
    const auto next = last_values.extract(std::next(last_values.begin(), run_.below(last_values.size())));
    shards_->replay(0, storage::KeyValue{next.key(), next.mapped()});
  }
}

void Node::start() {
  shards_.emplace(1, coordinator::AdoptionPolicy{.isolated = true}, static_cast<Environment&>(*this), &events_);
  replay();
  const std::deque<std::string> possible = std::exchange(states_, {""});
  unsynced_.clear();
  held_.clear();
  unanswered_ = 0;
  stored_ = {};

  Settings settings;
  settings.isolated = true;
  settings.offsets_retention = 2min;
  settings.retention_check_interval = 20s;
  shards_->start(*this, settings);
  shards_->serve_all();
  const std::string found = stored_state();
  if (std::ranges::none_of(possible, std::bind_front(StoredState::may_be, found)))
    throw Violation(fmt::format("replay gave{}\nwhere the durable state was{}", found, possible.front()));
  if (found != possible.back()) run_.count("crashes that lost changes");
  std::ranges::fill(states_, found);
  appended_ = false;
}

}  // namespace dogear::simulation
