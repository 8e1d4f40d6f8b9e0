#include "proxy/groups/group.h"

#include <algorithm>

#include "proxy/groups/common/witness.h"
#include "storage/records/key_value.h"

namespace dogear::groups {

using namespace storage;

namespace {

// A record that says nothing is stored as a tombstone. `rest` is what its key has after the group.
template <class Value>
void write_or_erase(StepContext& step, Group& group, const Value& record, const auto&... rest) {
  const std::string key = encode_key<Value>(group.id, rest...);
  const std::string value = encode_value(record);
  group.write(step, record == Value{} ? KeyValue{key} : KeyValue{key, value});
}

void apply_to(Group& group, const Stored<ClassicGroupRecord>& stored) {
  if (group.classic() != nullptr) group.membership.reset();
  if (!stored.bytes) return;
  group.membership.emplace(ClassicGroup(group.id, *stored.value()));
  for (const auto& [instance, record] : group.restarted_members) group.classic()->apply(instance, record);
}

void apply_to(Group& group, const Stored<RestartedMemberRecord, InstanceKey>& stored) {
  if (!stored.bytes) return void(group.restarted_members.erase(stored.key.instance));
  const RestartedMemberRecord& record = group.restarted_members[stored.key.instance] = *stored.value();
  if (group.classic() != nullptr) group.classic()->apply(stored.key.instance, record);
}

void apply_to(Group& group, const Stored<AmendedMemberRecord, MemberKey>& stored) {
  if (stored.bytes) {
    group.amended_members[stored.key.member] = *stored.value();
  } else {
    group.amended_members.erase(stored.key.member);
  }
}

template <class Value, class Key>
  requires requires(SteeringState steering, Stored<Value, Key> stored) { steering.apply(stored); }
void apply_to(Group& group, const Stored<Value, Key>& stored) {
  group.steer().apply(stored);
}

// A group that changes its protocol deletes every record of the old one first, and the epoch last.
template <class Value, class Key>
  requires requires(ConsumerGroup consumers, Stored<Value, Key> stored) { consumers.apply(stored); }
void apply_to(Group& group, const Stored<Value, Key>& stored) {
  if (group.consumers() == nullptr && stored.bytes) group.membership.emplace(ConsumerGroup(group.id));
  if (group.consumers() == nullptr) return;
  if (std::same_as<Value, GroupEpochRecord> && !stored.bytes) return group.membership.reset();
  group.consumers()->apply(stored);
}

void apply_to(Group& group, const Stored<OwnershipRecord>& stored) {
  group.ownership = stored.value().value_or(OwnershipRecord{});
}

void apply_to(Group& group, const Stored<ControlRecord>& stored) {
  group.control = stored.value().value_or(ControlRecord{});
}

void apply_to(Group& group, const Stored<TopicStartRecord, TopicKey>& stored) {
  const std::string topic(stored.key.topic);
  if (stored.bytes) {
    group.starts[topic] = *stored.value();
  } else {
    group.starts.erase(topic);
  }
}

void apply_to(Group& group, const Stored<HistoryRecord, NumberKey>& stored) {
  group.history.apply(stored.key.number, stored.bytes);
}

void apply_to(Group& group, const Stored<RebalanceRecord, NumberKey>& stored) {
  group.timeline.apply(stored.key.number, stored.bytes);
}

void apply_to(Group& group, const Stored<UpstreamCopyRecord, TopicKey>& stored) { group.upstream_copy.apply(stored); }

void apply_to(Group& group, const Stored<PendingOffsetsRecord, TopicPartitionKey>& stored) {
  if (const std::optional<Timestamp> committed = group.transactions.apply(stored)) group.create(*committed);
}

}  // namespace

bool Group::blank() const {
  return !membership && ownership == OwnershipRecord{} && move.empty() && upstream_copy.empty() && mirror.empty() &&
         transactions.empty() && control == ControlRecord{} && history.entries().empty() && timeline.empty() &&
         restarted_members.empty() && amended_members.empty() && starts.empty() && (!steering || steering->empty());
}

void Group::apply(const Record& record) {
  if (const auto* committed = std::get_if<OffsetsCommitted>(&record)) {
    create(committed->commit_time);
    offsets.apply(*committed);
  } else if (const auto* deleted = std::get_if<OffsetsDeleted>(&record)) {
    offsets.apply(*deleted);
  } else {
    visit_record(std::get<KeyValue>(record), [this]<class Type>(Type /*type*/, const auto& stored) {
      if constexpr (Type::scope == Scope::group) apply_to(*this, stored);
    });
  }
}

void Group::write(StepContext& step, const Record& record) {
  HistoryEntryBuilder* event = history.open_event;
  if (!std::holds_alternative<KeyValue>(record)) {
    const bool deliberate = event != nullptr && event->head().kind() != History::Kind::rewind &&
                            event->head().kind() != History::Kind::start;
    history.before_change(step, id, offsets, deliberate ? History::Urgency::now : History::Urgency::when_due);
  }
  if (const auto* committed = std::get_if<OffsetsCommitted>(&record); committed != nullptr && event != nullptr)
    event->add(offsets, *committed);
  if (const auto* deleted = std::get_if<OffsetsDeleted>(&record); deleted != nullptr && event != nullptr)
    event->add(offsets, *deleted);
  step.effects.change.add(record);
  apply(record);
}

void Group::write_ownership(StepContext& step, const OwnershipRecord& record) {
  if (record == ownership) return;
  step.effects.adopted_groups += int{record.local} - int{ownership.local};
  if (ownership.local && !record.local) step.effects.given_up.push_back(id);
  write_or_erase(step, *this, record);
}

void Group::change_ownership(StepContext& step, const std::function<void(OwnershipRecord&)>& change) {
  OwnershipRecord record = ownership;
  change(record);
  write_ownership(step, record);
}

void Group::write_control(StepContext& step, const ControlRecord& record) {
  if (record != control) write_or_erase(step, *this, record);
}

void Group::write_start(StepContext& step, std::string_view topic, const TopicStartRecord& record) {
  const auto found = starts.find(topic);
  if (record != (found != starts.end() ? found->second : TopicStartRecord{}))
    write_or_erase(step, *this, record, topic);
}

void Group::write_copy(StepContext& step, std::string_view topic, UpstreamCopy::Partitions copy) {
  if (std::ranges::equal(copy, upstream_copy.of(topic))) return;
  const std::string key = encode_key<UpstreamCopyRecord>(id, topic);
  if (copy.empty()) return write(step, KeyValue{key});
  const std::string value = encode_value(UpstreamCopyRecord{std::move(copy)});
  write(step, KeyValue{key, value});
}

void Group::update_copies(StepContext& step, std::string_view topic, std::span<const int32_t> partitions,
                          const std::function<void(UpstreamCopy::Partition&)>& change) {
  std::map<int32_t, UpstreamCopy::Partition> merged;
  for (const auto& one : upstream_copy.of(topic)) merged[one.index] = one;
  for (const int32_t index : partitions) change(merged.try_emplace(index, index).first->second);
  UpstreamCopy::Partitions copy;
  for (const auto& [index, one] : merged) copy.push_back(one);
  write_copy(step, topic, std::move(copy));
}

void Group::update_copies(
    StepContext& step, const UpstreamTopic& topic,
    const std::function<void(UpstreamCopy::Partition&, const protocol::OffsetFetchResponse::Partition&)>& change) {
  std::vector<int32_t> indexes;
  std::ranges::transform(topic.partitions, std::back_inserter(indexes), [](const auto& one) { return one.index; });
  auto next = topic.partitions.begin();
  update_copies(step, topic.name, indexes, [&](UpstreamCopy::Partition& copy) { change(copy, *next++); });
}

void Group::write_pending(StepContext& step, const TopicPartition& partition, const PendingOffsetsRecord& record) {
  if (const auto found = transactions.pending.find(partition);
      found != transactions.pending.end() && found->second == record)
    return;
  write_or_erase(step, *this, record, partition.first, partition.second);
}

void Group::import(StepContext& step, const UpstreamTopic& topic, Follows follows) {
  std::optional<HistoryScope> history_scope;
  if (history.open_event == nullptr)
    history_scope.emplace(step, *this, HistoryEntryBuilder(History::Kind::rewind, "the cluster"));
  renew(step, topic, follows);
  update_copies(step, topic, [](UpstreamCopy::Partition& copy, const auto& theirs) {
    copy.seen = is_mirrored(theirs.offset) ? theirs.offset : UpstreamCopy::Partition::none;
    copy.removed = false;
  });
}

void Group::renew(StepContext& step, const UpstreamTopic& topic, Follows follows) {
  if (topic.partitions.empty()) return;
  std::vector<PartitionOffset> partitions;
  partitions.reserve(topic.partitions.size());
  for (const auto& one : topic.partitions)
    partitions.push_back({one.index, one.leader_epoch, one.offset, client_metadata_of(one)});
  // A moment ago, so that no later commit has the same time.
  const Timestamp time = step.wall_clock - std::chrono::milliseconds{1};
  write(step, OffsetsCommitted{id.text, topic.name, topic.id, time, {}, partitions});
  update_copies(step, topic, [&](UpstreamCopy::Partition& copy, const auto& /*offset*/) {
    copy.imported = follows == Follows::yes ? std::optional{time} : std::nullopt;
  });
}

void Group::erase_contents(StepContext& step) {
  while (!offsets.empty()) {
    const std::string topic = offsets.topics().begin()->first;
    std::vector<int32_t> partitions;
    for (const Offset& offset : offsets.of(topic)) partitions.push_back(offset.partition);
    write(step, OffsetsDeleted{id.text, topic, partitions});
  }
  write_control(step, {});
  while (!starts.empty()) write_start(step, std::string(starts.begin()->first), {});
  if (steering) steering->erase(step);
  steering.reset();
  if (membership) membership->erase(step);
  membership.reset();
}

void Group::erase_copies(StepContext& step) {
  while (!upstream_copy.empty()) write_copy(step, std::string(upstream_copy.topics().begin()->first), {});
}

void Group::erase_pending(StepContext& step) {
  while (!transactions.pending.empty()) write_pending(step, TopicPartition(transactions.pending.begin()->first), {});
}

void Group::wake_transactions(StepContext& step) {
  if (mirror.writing || mirror.resetting_expiry) return;
  for (const RequestId request : std::exchange(transactions.waiting, {}))
    step.effects.replies.push_back({request, Moved{}});
}

Membership& Group::create(Timestamp now) {
  return membership ? *membership : membership.emplace(ClassicGroup(id, now));
}

SteeringState& Group::steer() {
  if (!steering) steering = std::make_unique<SteeringState>(id);
  return *steering;
}

HistoryScope::HistoryScope(StepContext& step, Group& group, HistoryEntryBuilder event)
    : step_(step), group_(group), event_(std::move(event)) {
  invariant(std::exchange(group.history.open_event, &event_) == nullptr, "one event is recorded at a time");
}

HistoryScope::~HistoryScope() {
  group_.history.open_event = nullptr;
  // An undo is recorded even if it finds nothing to change, or it could never be got past.
  if (event_.empty() && event_.head().kind() != History::Kind::undo) return;
  if (event_.is_needless_edit()) {
    if (step_.record_level < steering_level) return;
    event_.head().kind_number = std::to_underlying(History::Kind::unchanged);
  }
  group_.history.add(step_, group_.id, event_.take());
}

}  // namespace dogear::groups
