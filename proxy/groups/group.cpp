#include "proxy/groups/group.h"

#include <algorithm>

#include <fmt/core.h>

#include "proxy/groups/witness.h"
#include "storage/key_value.h"

namespace dogear::groups {

using namespace storage;

namespace {

// A record that says nothing is stored as a tombstone. `rest` is what its key has after the group.
template <class Value>
void write_or_erase(Turn& turn, Group& group, const Value& record, const auto&... rest) {
  const std::string key = encode_key<Value>(group.id, rest...);
  const std::string value = encode_value(record);
  group.write(turn, record == Value{} ? KeyValue{key} : KeyValue{key, value});
}

}  // namespace

bool Group::blank() const {
  return ownership == OwnershipRecord{} && !membership && upstream_copy.empty() && pending.empty() &&
         move.witnesses == 0 && !mirror.curing && move.phase == Move::Phase::none &&
         move.takeover == Move::Takeover::unwanted && move.relayed == 0 && move.visitors.empty() && !move.released &&
         control == ControlRecord{} && history.entries().empty() && timeline.empty();
}

void Group::apply(const Record& record) {
  if (const auto* committed = std::get_if<OffsetsCommitted>(&record)) {
    create(committed->commit_time);
    offsets.apply(*committed);
  } else if (const auto* deleted = std::get_if<OffsetsDeleted>(&record)) {
    offsets.apply(*deleted);
  } else {
    apply_key_value(std::get<KeyValue>(record));
  }
}

void Group::apply_key_value(const KeyValue& record) {
  protocol::Reader key(record.key);
  switch (const int16_t type = key.read<GroupKey>().type) {
    case ClassicGroupRecord::key_type:
      if (classic() != nullptr) membership.reset();
      if (record.value) membership.emplace(ClassicGroup(id, decode_value<ClassicGroupRecord>(*record.value)));
      break;
    case OwnershipRecord::key_type:
      ownership = record.value ? decode_value<OwnershipRecord>(*record.value) : OwnershipRecord{};
      break;
    case ControlRecord::key_type:
      control = record.value ? decode_value<ControlRecord>(*record.value) : ControlRecord{};
      break;
    case HistoryRecord::key_type:
      return history.apply(key.read<int64_t>(), record.value);
    case RebalanceRecord::key_type:
      return timeline.apply(key.read<int64_t>(), record.value);
    case UpstreamCopyRecord::key_type:
      if (const auto topic = key.read<std::string>(); record.value) {
        upstream_copy[topic] = decode_value<UpstreamCopyRecord>(*record.value).partitions;
      } else {
        upstream_copy.erase(topic);
      }
      break;
    case PendingOffsetsRecord::key_type: {
      const TopicPartition at{key.read<std::string>(), key.read<int32_t>()};
      pending.erase(at);
      if (record.value) apply_pending(at, decode_value<PendingOffsetsRecord>(*record.value));
      break;
    }
    default:
      if (ConsumerGroup::has_key_type(type)) return apply_to_consumers(type, key, record.value);
      throw protocol::Malformed(fmt::format("a record has key type {}, which this release does not know", type));
  }
}

// A change of kind deletes every record of the old kind first, and the epoch last.
void Group::apply_to_consumers(int16_t type, protocol::Reader& key, std::optional<std::string_view> value) {
  if (consumers() == nullptr && value) membership.emplace(ConsumerGroup(id));
  if (consumers() == nullptr) return;
  if (type == GroupEpochRecord::key_type && !value) return membership.reset();
  consumers()->apply(type, key, value);
}

void Group::apply_pending(const TopicPartition& partition, PendingOffsetsRecord record) {
  last_witness = std::max(last_witness, record.last_seen);
  for (const auto& candidate : record.candidates) {
    last_witness = std::max(last_witness, candidate.number);
    if (!candidate.discarded) create(candidate.commit_time);
  }
  pending[partition] = std::move(record);
}

void Group::write(Turn& turn, const Record& record) {
  if (!std::holds_alternative<KeyValue>(record)) {
    const bool deliberate = event != nullptr && event->head().kind() != History::Kind::rewind;
    history.before_change(turn, id, offsets, deliberate ? History::Urgency::now : History::Urgency::when_due);
  }
  if (const auto* committed = std::get_if<OffsetsCommitted>(&record); committed != nullptr && event != nullptr)
    event->add(offsets, *committed);
  if (const auto* deleted = std::get_if<OffsetsDeleted>(&record); deleted != nullptr && event != nullptr)
    event->add(offsets, *deleted);
  turn.effects.change.add(record);
  apply(record);
}

void Group::write_ownership(Turn& turn, const OwnershipRecord& record) {
  if (record == ownership) return;
  turn.effects.adopted_groups += int{record.local} - int{ownership.local};
  if (ownership.local && !record.local) turn.effects.given_up.push_back(id);
  write_or_erase(turn, *this, record);
}

void Group::write_control(Turn& turn, const ControlRecord& record) {
  if (record != control) write_or_erase(turn, *this, record);
}

void Group::write_copy(Turn& turn, std::string_view topic, Copy copy) {
  if (std::ranges::equal(copy, copy_of(topic))) return;
  const std::string key = encode_key<UpstreamCopyRecord>(id, topic);
  if (copy.empty()) return write(turn, KeyValue{key});
  const std::string value = encode_value(UpstreamCopyRecord{std::move(copy)});
  write(turn, KeyValue{key, value});
}

void Group::update_copies(Turn& turn, std::string_view topic, std::span<const int32_t> partitions,
                          const std::function<void(Copy::value_type&)>& change) {
  std::map<int32_t, Copy::value_type> merged;
  for (const auto& one : copy_of(topic)) merged[one.index] = one;
  for (const int32_t index : partitions) change(merged.try_emplace(index, index).first->second);
  Copy copy;
  for (const auto& [index, one] : merged) copy.push_back(one);
  write_copy(turn, topic, std::move(copy));
}

void Group::write_pending(Turn& turn, const TopicPartition& partition, const PendingOffsetsRecord& record) {
  if (const auto found = pending.find(partition); found != pending.end() && found->second == record) return;
  write_or_erase(turn, *this, record, partition.first, partition.second);
}

void Group::import(Turn& turn, const protocol::OffsetFetchResponse::Topic& topic) {
  std::vector<PartitionOffset> partitions;
  partitions.reserve(topic.partitions.size());
  for (const auto& one : topic.partitions)
    partitions.push_back({one.index, one.leader_epoch, one.offset, client_metadata_of(one)});
  const Recording recording(turn, *this, Event(History::Kind::rewind, "the cluster"));
  if (!partitions.empty())
    write(turn, OffsetsCommitted{id.text, topic.name, topic.id, turn.wall_clock, {}, partitions});
}

void Group::erase_contents(Turn& turn) {
  while (!offsets.empty()) {
    const std::string topic = offsets.topics().begin()->first;
    std::vector<int32_t> partitions;
    for (const Offset& offset : offsets.of(topic)) partitions.push_back(offset.partition);
    write(turn, OffsetsDeleted{id.text, topic, partitions});
  }
  write_control(turn, {});
  if (membership) membership->erase(turn);
  membership.reset();
}

void Group::erase_copies(Turn& turn) {
  while (!upstream_copy.empty()) write_copy(turn, std::string(upstream_copy.begin()->first), {});
}

void Group::erase_pending(Turn& turn) {
  while (!pending.empty()) write_pending(turn, TopicPartition(pending.begin()->first), {});
}

void Group::open_gate(Turn& turn) {
  if (mirror.writing || mirror.curing) return;
  for (const RequestId request : std::exchange(move.waiting_for_gate, {}))
    turn.effects.replies.push_back({request, Moved{}});
}

std::span<const Group::Copy::value_type> Group::copy_of(std::string_view topic) const {
  const auto found = upstream_copy.find(topic);
  return found == upstream_copy.end() ? std::span<const Copy::value_type>{} : found->second;
}

Membership& Group::create(Timestamp now) {
  return membership ? *membership : membership.emplace(ClassicGroup(id, now));
}

Recording::Recording(Turn& turn, Group& group, Event event) : turn_(turn), group_(group), event_(std::move(event)) {
  invariant(std::exchange(group.event, &event_) == nullptr, "one event is recorded at a time");
}

Recording::~Recording() {
  group_.event = nullptr;
  // An undo is recorded even if it finds nothing to change, or it could never be got past.
  if (!event_.empty() || event_.head().kind() == History::Kind::undo)
    group_.history.add(turn_, group_.id, event_.take());
}

const Group::Copy::value_type* find_copy(std::span<const Group::Copy::value_type> copy, int32_t partition) {
  const auto found = std::ranges::lower_bound(copy, partition, {}, &Group::Copy::value_type::index);
  return found != copy.end() && found->index == partition ? &*found : nullptr;
}

}  // namespace dogear::groups
