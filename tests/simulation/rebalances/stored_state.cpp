#include "tests/simulation/rebalances/stored_state.h"

#include <fmt/core.h>

#include "storage/records/key_value.h"

namespace dogear::simulation {

using namespace groups;

namespace {

// A member has left its seat, and the same step has begun a rebalance, so the stored members were never to be seen.
constexpr std::string_view unseen = " unseen";

int64_t number(Timestamp time) { return time.time_since_epoch().count(); }

std::string stored_offsets(const Group& group) {
  std::string text;
  for (const auto& [topic, offsets] : group.offsets.topics()) {
    for (const Offset& one : offsets) {
      text += fmt::format(" {}/{}={}@{}:{} at {} in {:d}", topic, one.partition, one.offset, one.leader_epoch,
                          one.metadata(), number(one.commit_time), one.topic_id().bytes[0]);
    }
  }
  return text;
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

std::string stored_consumers(const ConsumerGroup& group) {
  const Subscriptions& known = group.subscriptions();
  std::string text = fmt::format(" consumer {} epoch={} target={} classic={} by {}", group.state_name(), group.epoch(),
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

std::string stored_steering(const Group& group) {
  if (!group.steering) return "";
  const SteeringState& state = *group.steering;
  const auto hash = [](const auto& record) { return std::hash<std::string>{}(storage::encode_value(record)); };
  std::string text = state.has_orders() ? fmt::format(" orders={:x}", hash(state.orders())) : "";
  for (const auto& [id, releasing] : state.releasing())
    text += fmt::format(" {} releases {}", id.text, releasing.partitions.text());
  for (const auto& [key, seat] : state.seats())
    text += fmt::format(" seat of {}={:x}", key.name, hash(static_cast<const storage::SeatRecord&>(seat)));
  return text;
}

}  // namespace

std::string StoredState::describe(const StepContext& step, const Group& group) {
  follow_membership(step, group);
  const bool rebalances = group.control.resuming && membership_.starts_with(" Stable");
  return stored_offsets(group) + stored_steering(group) + (rebalances ? " rebalancing" : membership_);
}

bool StoredState::may_be(const std::string& found, const std::string& described) {
  return found == described ||
         (described.ends_with(unseen) && found.starts_with(described.substr(0, described.size() - unseen.size())));
}

// As in Kafka, a rebalance is not stored, and nor is the mere existence of a group that nobody has joined.
void StoredState::follow_membership(const StepContext& step, const Group& group) {
  const size_t avoided = group.steering ? group.steering->avoided_rebalances : 0;
  const bool has_amended = std::exchange(avoided_rebalances_, avoided) < avoided;
  if (!group.membership || group.membership->protocol_type().empty()) return membership_.clear();
  if (group.consumers() != nullptr) {
    membership_ = stored_consumers(*group.consumers());
    return;
  }
  const ClassicGroup& classic = *group.classic();
  if (classic.state() != ClassicGroup::State::stable && classic.state() != ClassicGroup::State::empty) {
    if (membership_.starts_with(" consumer")) membership_ = classic.generation() > 0 ? " rebalancing" : "";
    if (has_amended) membership_ = unseen;
    return;
  }

  Effects scratch;
  StepContext trial{step.now, step.wall_clock, step.settings, scratch};
  ClassicGroup copy = classic;
  copy.store(trial);  // which also deletes single members' records
  scratch.change.clear();
  copy.store(trial);
  if (classic.size() > 0 && !has_leader(scratch.change)) {
    membership_ = " rebalancing";
    return;
  }
  const auto described = classic.describe();
  membership_ = fmt::format(" {} {} record={:x}", described.state, described.protocol,
                            std::hash<std::string_view>{}(scratch.change.bytes()));
  for (const auto& member : described.members)
    membership_ += fmt::format(" {}={:x}", member.id.text, std::hash<std::string>{}(member.assignment.data));
}

}  // namespace dogear::simulation
