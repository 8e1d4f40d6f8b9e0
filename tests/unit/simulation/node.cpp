#include "tests/unit/simulation/node.h"

#include <algorithm>
#include <cerrno>

#include <fmt/core.h>

#include "storage/log.h"
#include "storage/records/key_value.h"
#include "tests/unit/storage/simulation.h"

namespace dogear::simulation {

using namespace groups;
using namespace std::chrono_literals;
using storage::testing::SimulatedDisk;

namespace {

int64_t number(Timestamp time) { return time.time_since_epoch().count(); }

std::string stored_offsets(const Group& group) {
  std::string text;
  for (const auto& [topic, offsets] : group.offsets.topics()) {
    for (const Offset& one : offsets) {
      text += fmt::format(" {}/{}={}@{}:{} at {} in {:d}", topic, one.partition, one.offset, one.leader_epoch,
                          one.metadata(), number(one.commit_time), one.topic_id.bytes[0]);
    }
  }
  for (const auto& [topic, copies] : group.upstream_copy.topics()) {
    for (const auto& one : copies) {
      text += fmt::format(" copy {}/{} removed={} seen={} sent={}", topic, one.index, one.removed, one.seen, one.sent);
    }
  }
  return text;
}

std::string stored_ownership(const storage::OwnershipRecord& record) {
  if (record == storage::OwnershipRecord{}) return "";
  return fmt::format(" local={} pinned={} inherited={} unchecked={} deleted={} rewritten={}", record.local,
                     record.pinned_upstream, record.inherited, record.import_unchecked, record.deleted_here,
                     number(record.rewritten));
}

// A downgrade that needs a rebalance is stored without one.
bool has_leader(const storage::Change& classic_group) {
  bool found = false;
  storage::Change::read(classic_group.bytes(), [&](const storage::Record& record) {
    const std::string_view value = *std::get<storage::KeyValue>(record).value;
    found = storage::decode_value<storage::ClassicGroupRecord>(value).leader.has_value();
  });
  return found;
}

std::string stored_partitions(const Subscriptions& known, const PartitionEpochs& epochs) {
  std::string text;
  for (const auto& [one, epoch] : epochs) {
    const std::string* name = known.name_of(one.topic);
    text += fmt::format(" {}#{:d}/{}@{}", name != nullptr ? *name : "", one.topic.bytes[2], one.index, epoch);
  }
  return text;
}

// A release holds the members' partitions back without a record, since a crash ends the release.
std::string_view state_when_not_held(ConsumerGroup group) {
  group.hold(false);
  return group.state_name();
}

std::string stored_consumers(const ConsumerGroup& group) {
  const Subscriptions& known = group.subscriptions();
  const std::string_view state = group.held() ? state_when_not_held(group) : group.state_name();
  std::string text = fmt::format(" consumer {} epoch={} target={} classic={} by {}", state, group.epoch(),
                                 group.target_epoch(), group.classic_members(), group.assignor_name({}));
  for (const auto& [id, member] : group.members()) {
    const CurrentAssignment& assignment = member.assignment;
    const size_t about = std::hash<std::string>{}(protocol::encode(member.about, storage::consumer_format));
    text += fmt::format("\n    {} about={:x} epoch={} after {} state={} has{} revokes{} target", id.text, about,
                        assignment.epoch, assignment.previous_epoch, std::to_underlying(assignment.state),
                        stored_partitions(known, assignment.assigned), stored_partitions(known, assignment.revoking));
    for (const groups::Partition& one : member.target) text += fmt::format(" #{:d}/{}", one.topic.bytes[2], one.index);
    text += " of";
    for (const TopicShape* shape : known.shapes_of(member.about)) {
      text += fmt::format(" #{:d}*{}", shape->id.bytes[2], shape->partitions);
    }
  }
  return text;
}

}  // namespace

Node::Node(Run& run) : run_(run), disk_(std::make_unique<SimulatedDisk>()) {
  settings_.offsets_retention = 2min;
  settings_.retention_check_interval = 20s;
  start();
}

void Node::step(const GroupId& id, const std::function<void(StepContext&, Group&)>& action) {
  step_of(storage::partition_for(id.text, partitions), [&](StepContext& step, PartitionGroups& coordinator) {
    coordinator.with(id, [&](Group& group) { action(step, group); });
  });
}

void Node::look(const GroupId& id, const std::function<void(const Group&)>& read) {
  coordinators_[storage::partition_for(id.text, partitions)].with(id, read);
}

Effects Node::step_of(int32_t partition, const std::function<void(StepContext&, PartitionGroups&)>& action) {
  Effects effects;
  StepContext step{now_, wall_clock_, settings_, effects};
  action(step, coordinators_[partition]);
  if (!effects.conflicts.empty()) throw Violation("a false conflict: " + effects.conflicts.front().text);
  append(partition, effects.change.bytes());
  for (const Reply& reply : effects.replies) {
    const auto waiter = waiting_.extract(reply.to);
    require(!waiter.empty(), "a request got two replies");
    waiter.mapped()(reply.response);
  }
  return effects;
}

void Node::append(int32_t partition, std::string_view change) {
  std::string state = stored_state(partition);
  if (change.empty()) {
    if (state == states_.back()[partition]) return;
    throw Violation(fmt::format("without a record, the state{}\nbecame{}", states_.back()[partition], state));
  }
  if (run_.sabotage != Sabotage::drop_changes || !run_.one_in(20)) {
    unsynced_.push_back({partition, std::string(change)});
    states_.push_back(states_.back());
    last_change_[partition] = durable_ + unsynced_.size();
  }
  states_.back()[partition] = std::move(state);
}

std::string Node::stored_state(int32_t partition) {
  std::set<std::string> groups;
  coordinators_[partition].each([&](const Group& group) {
    const std::string text = stored_ownership(group.ownership) + stored_offsets(group) + stored_membership(group);
    if (!text.empty()) groups.insert("\n  " + group.id.text + ":" + text);
  });
  std::string state;
  for (const std::string& group : groups) state += group;
  return state;
}

// As in Kafka, a rebalance is not stored, and nor is the mere existence of a group that nobody has joined.
std::string Node::stored_membership(const Group& group) {
  std::string& text = settled_[group.id];
  if (!group.membership || group.membership->protocol_type().empty()) return text = "";
  if (group.consumers() != nullptr) return text = stored_consumers(*group.consumers());
  const ClassicGroup& membership = *group.classic();
  if (membership.state() != ClassicGroup::State::stable && membership.state() != ClassicGroup::State::empty) {
    if (text.starts_with(" consumer")) text = membership.generation() > 0 ? " downgraded" : "";
    return text;
  }

  Effects scratch;
  StepContext step{now_, wall_clock_, settings_, scratch};
  membership.store(step);
  if (membership.size() > 0 && !has_leader(scratch.change)) return text = " downgraded";
  const auto described = membership.describe();
  text = fmt::format(" {} {} record={:x}", described.state, described.protocol,
                     std::hash<std::string_view>{}(scratch.change.bytes()));
  for (const auto& member : described.members) text += fmt::format(" {}={}", member.id.text, member.assignment.data);
  return text;
}

RequestId Node::expect_reply(std::function<void(const Response&)> deliver) {
  return waiting_.emplace(RequestId{++last_request_}, std::move(deliver)).first->first;
}

void Node::when_durable(const GroupId& id, Action action) {
  const uint64_t until = last_change_[storage::partition_for(id.text, partitions)];
  if (until <= durable_) return action();
  held_.emplace(until, std::move(action));
}

void Node::reveal(const GroupId& id, Action action) {
  if (run_.sabotage == Sabotage::reveal_early) return action();
  when_durable(id, std::move(action));
}

std::set<GroupId> Node::advance(std::chrono::milliseconds time) {
  now_ += time;
  wall_clock_ += time;
  std::set<GroupId> expired;
  for (int32_t partition = 0; partition < partitions; ++partition) {
    if (coordinators_[partition].wake() > now_) continue;
    const Effects effects =
        step_of(partition, [](StepContext& step, PartitionGroups& coordinator) { coordinator.tick(step); });
    require(coordinators_[partition].wake() > now_, "a timer is still due after its tick");
    for (const GroupEvent& note : effects.events) {
      if (note.text.ends_with("expired")) expired.insert(note.group);
      if (note.text.ends_with("its session timed out")) run_.count("session timeouts");
      if (note.text.contains("did not give up its partitions")) run_.count("rebalance timeouts");
    }
  }
  return expired;
}

void Node::write(size_t max_changes) {
  storage::Journal& journal = store_->journal();
  for (size_t left = std::min(max_changes, unsynced_.size()); left > 0;) {
    if (!journal.has_spare()) journal.prepare_spare();
    protocol::Buffer entries;
    for (size_t i = 0; i < left; ++i) storage::append_entry(entries, {unsynced_[i].partition, unsynced_[i].change});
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
  std::map<std::string, std::pair<int32_t, std::string>> last_values;
  store_.emplace(storage::testing::tiny_options(*disk_), [&](int32_t partition, const storage::Record& record) {
    const auto* pair = std::get_if<storage::KeyValue>(&record);
    if (!shuffle || pair == nullptr) return coordinators_.at(partition).replay(record);
    last_values.erase(std::string(pair->key));
    if (pair->value) last_values.try_emplace(std::string(pair->key), partition, *pair->value);
  });
  if (last_values.size() > 1) run_.count("shuffled replays");
  while (!last_values.empty()) {
    const auto next = last_values.extract(std::next(last_values.begin(), run_.below(last_values.size())));
    const auto& [partition, value] = next.mapped();
    coordinators_.at(partition).replay(storage::KeyValue{next.key(), value});
  }
}

void Node::start() {
  coordinators_ = {};
  replay();
  settled_.clear();
  const State found{stored_state(0), stored_state(1), stored_state(2)};
  if (std::ranges::find(states_, found) == states_.end()) {
    const State& durable = states_.front();
    throw Violation(fmt::format("replay gave{}{}{}\nwhere the durable state was{}{}{}", found[0], found[1], found[2],
                                durable[0], durable[1], durable[2]));
  }
  if (found != states_.back()) run_.count("crashes that lost changes");

  states_ = {found};
  unsynced_.clear();
  held_.clear();
  waiting_.clear();
  last_change_ = {};
  for (int32_t partition = 0; partition < partitions; ++partition) {
    step_of(partition, [](StepContext& step, PartitionGroups& coordinator) { coordinator.start(step); });
  }
}

}  // namespace dogear::simulation
