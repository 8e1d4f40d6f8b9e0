// The part of Coordinator that commits and fetches offsets.
#include <algorithm>

#include "protocol/text.h"
#include "proxy/groups/coordinator.h"

namespace dogear::groups {

using namespace protocol;
using std::chrono::milliseconds;

namespace {

constexpr Versions knows_group_id_not_found = since(9);

bool has_candidates(const OffsetCommitResponse& response) {
  return std::ranges::any_of(response.topics, [](const auto& topic) {
    return std::ranges::any_of(topic.partitions, [](const auto& one) { return one.error == Error::none; });
  });
}

void fail_candidates(OffsetCommitResponse& response, Error error) {
  for (auto& topic : response.topics) {
    for (auto& partition : topic.partitions) {
      if (partition.error == Error::none) partition.error = error;
    }
  }
}

bool too_long(std::string_view metadata, const Settings& settings) {
  return metadata.size() > settings.max_metadata_length && java_length(metadata) > settings.max_metadata_length;
}

std::optional<Timestamp> expire_time(const OffsetCommitRequest& request, Timestamp now) {
  if (request.retention_ms == -1) return std::nullopt;
  constexpr int64_t ages = int64_t{1} << 60;  // clients send the largest int64 for "for ever"
  return now + milliseconds{std::clamp(request.retention_ms, -ages, ages)};
}

OffsetFetchResponse::Partition fetched(const Offset& offset) {
  return {offset.partition, offset.offset, offset.leader_epoch, std::string(offset.metadata())};
}

}  // namespace

void Coordinator::commit(Turn& turn, const OffsetCommitRequest& request, Version version,
                         OffsetCommitResponse& response) {
  if (!has_candidates(response)) return;
  Group* group = find(request.group);
  if (group == nullptr) {
    if (request.generation >= 0) {
      const bool says_so = knows_group_id_not_found.has(version);
      return fail_candidates(response, says_so ? Error::group_id_not_found : Error::illegal_generation);
    }
    group = &find_or_create(request.group, turn.wall_clock);
  }
  const Error error = group->membership.admit_commit(turn, request.generation, request.member, request.instance);
  if (error != Error::none) return fail_candidates(response, error);
  set_timer(request.group, *group);
  for (size_t index = 0; index < request.topics.size(); ++index) {
    store_offsets(turn, *group, request, index, response.topics[index].partitions);
  }
}

void Coordinator::store_offsets(Turn& turn, Group& group, const OffsetCommitRequest& request, size_t topic_index,
                                std::vector<PartitionOutcome>& outcomes) {
  const OffsetCommitRequest::Topic& topic = request.topics[topic_index];
  storage::OffsetsCommitted record{request.group.text, topic.name, topic.id, turn.wall_clock,
                                   expire_time(request, turn.wall_clock)};
  const auto write = [&] {
    if (accepted_.empty()) return;
    record.partitions = accepted_;
    turn.effects.change.add(record);
    group.offsets.apply(record);
    accepted_.clear();
  };

  for (size_t index = 0; index < outcomes.size(); ++index) {
    if (outcomes[index].error != Error::none) continue;
    const OffsetCommitRequest::Partition& one = topic.partitions[index];
    const std::string_view metadata = one.metadata ? std::string_view(*one.metadata) : "";
    if (too_long(metadata, turn.settings)) {
      outcomes[index].error = Error::offset_metadata_too_large;
      continue;
    }
    // Only v1 can give each partition a time of its own.
    const Timestamp time = one.commit_time_ms < 0 ? turn.wall_clock : Timestamp{milliseconds{one.commit_time_ms}};
    if (time != record.commit_time) write();
    record.commit_time = time;
    accepted_.push_back({one.index, one.leader_epoch, one.offset, metadata});
  }
  write();
}

std::vector<std::string> Coordinator::topics_with_offsets(const GroupId& group) const {
  std::vector<std::string> names;
  if (const Group* found = find(group)) {
    for (const auto& [name, offsets] : found->offsets.topics()) names.push_back(name);
  }
  return names;
}

FetchedOffsets Coordinator::fetch(const GroupId& group, const TopicQuery& query) const {
  const Group* found = find(group);
  const std::span<const Offset> offsets = found != nullptr ? found->offsets.of(query.name) : std::span<const Offset>{};
  FetchedOffsets result;
  const auto is_current = [&](const Offset& offset) {
    const bool current = query.id != nullptr && offset.belongs_to(*query.id);
    result.withheld |= !current;
    return current;
  };

  if (query.partitions == nullptr) {
    result.partitions.reserve(offsets.size());
    for (const Offset& offset : offsets) {
      if (is_current(offset)) result.partitions.push_back(fetched(offset));
    }
    return result;
  }
  result.partitions.reserve(query.partitions->size());
  for (const int32_t index : *query.partitions) {
    const Offset* offset = OffsetTable::find(offsets, index);
    result.partitions.push_back(offset != nullptr && is_current(*offset) ? fetched(*offset)
                                                                         : OffsetFetchResponse::Partition{index});
  }
  return result;
}

}  // namespace dogear::groups
