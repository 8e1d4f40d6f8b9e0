// The subscriptions and assignments that classic consumers embed in their requests.
#pragma once

#include "proxy/groups/common/partition_set.h"

namespace dogear::groups {

// Null if the bytes are malformed.
template <class Message>
std::optional<Message> read_embedded(const Bytes& bytes) {
  try {
    auto message = protocol::decode<Message>(bytes.data, {});
    return message.version >= 0 ? std::optional{std::move(message)} : std::nullopt;
  } catch (const protocol::Malformed&) {
    return std::nullopt;
  }
}

// Null if the assignment is malformed.
inline std::optional<PartitionSet> assigned_in(const Bytes& assignment) {
  if (assignment.data.empty()) return PartitionSet{};
  auto read = read_embedded<protocol::AssignedPartitions>(assignment);
  return read ? std::optional{PartitionSet(std::move(read->topics))} : std::nullopt;
}

// The same, but a malformed assignment counts as empty.
inline PartitionSet assigned_or_empty(const Bytes& assignment) {
  return assigned_in(assignment).value_or(PartitionSet{});
}

// The partitions that a subscription says its member owns. An eager consumer has none, as it gives them all up before
// it joins. A malformed one has none either: kafka-go leaves the field out of a version that should have it.
inline PartitionSet owned_in(const Bytes& subscription) {
  auto read = read_embedded<protocol::ConsumerSubscription>(subscription);
  return read ? PartitionSet(std::move(read->owned)) : PartitionSet{};
}

// A subscription of version 0 does not list owned partitions. Of the clients that use it, kafka-python keeps its
// position in a partition that it is given again, so it has let go of one only when an assignment has lacked it.
inline bool tells_what_is_owned(const Bytes& subscription) {
  return !subscription.data.starts_with(std::string_view("\0\0", 2));
}

inline Bytes assignment_with(const PartitionSet& partitions) {
  return {protocol::encode(protocol::ConsumerAssignment{.topics = partitions.named()}, {})};
}

}  // namespace dogear::groups
