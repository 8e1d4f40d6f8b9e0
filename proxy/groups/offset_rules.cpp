#include "proxy/groups/offset_rules.h"

#include <algorithm>

#include <absl/container/inlined_vector.h>

#include "proxy/groups/commit_outcomes.h"
#include "proxy/groups/commit_rights.h"
#include "proxy/groups/transactions.h"

namespace dogear::groups {

using namespace protocol;
using std::chrono::milliseconds;

namespace {

std::optional<Timestamp> expire_time(const OffsetCommitRequest& request, Timestamp now) {
  if (request.retention_ms == -1) return std::nullopt;
  constexpr int64_t ages = int64_t{1} << 60;  // clients send the largest int64 for "for ever"
  return now + milliseconds{std::clamp(request.retention_ms, -ages, ages)};
}

bool moves_backwards(const Group& group, const OffsetCommitRequest& request, const OffsetCommitResponse& response) {
  for (size_t topic = 0; topic < request.topics.size(); ++topic) {
    const std::span<const Offset> offsets = group.offsets.of(request.topics[topic].name);
    for (size_t index = 0; const auto& one : request.topics[topic].partitions) {
      const Offset* now = OffsetTable::find(offsets, one.index);
      const bool refused = response.topics[topic].partitions[index++].error != Error::none;
      if (!refused && now != nullptr && one.offset < now->offset && now->belongs_to(request.topics[topic].id))
        return true;
    }
  }
  return false;
}

// On the wire a reset by Kafka's tools is an ordinary commit without a generation.
std::optional<History::Kind> kind_of_event(const Group& group, const OffsetCommitRequest& request,
                                           const OffsetCommitResponse& response) {
  const bool backwards = moves_backwards(group, request, response);
  if (request.generation >= 0) return backwards ? std::optional{History::Kind::rewind} : std::nullopt;
  const std::optional<Timestamp> emptied = group.membership->emptied();
  return backwards || (emptied && group.history.changed() <= *emptied) ? std::optional{History::Kind::reset}
                                                                       : std::nullopt;
}

void store(Turn& turn, Group& group, storage::OffsetsCommitted record, const OffsetCommitRequest::Topic& topic,
           std::vector<PartitionOutcome>& outcomes) {
  absl::InlinedVector<storage::PartitionOffset, 32> accepted;
  const auto write = [&] {
    record.partitions = accepted;
    if (!accepted.empty()) group.write(turn, record);
    accepted.clear();
  };

  for (size_t index = 0; index < outcomes.size(); ++index) {
    if (outcomes[index].error != Error::none) continue;
    const OffsetCommitRequest::Partition& one = topic.partitions[index];
    const std::string_view metadata = one.metadata ? std::string_view(*one.metadata) : "";
    if (metadata_too_long(metadata, turn.settings)) {
      outcomes[index].error = Error::offset_metadata_too_large;
      continue;
    }
    // Only v1 can give each partition a time of its own.
    const Timestamp time = one.commit_time_ms < 0 ? turn.wall_clock : Timestamp{milliseconds{one.commit_time_ms}};
    if (time != record.commit_time) write();
    record.commit_time = time;
    accepted.push_back({one.index, one.leader_epoch, one.offset, metadata});
    if (!group.pending.empty()) supersede(turn, group, {topic.name, one.index}, Supersede::by_commit);
  }
  write();
}

}  // namespace

void commit(Turn& turn, Group& group, const OffsetCommitRequest& request, Version version,
            OffsetCommitResponse& response) {
  if (!has_undecided(response)) return;
  if (const Error error = admit(turn, group, request, version, response); error != Error::none) {
    return fail_undecided(response, error);
  }
  std::optional<Recording> recording;
  if (const auto kind = kind_of_event(group, request, response)) recording.emplace(turn, group, *kind);

  for (size_t index = 0; index < request.topics.size(); ++index) {
    const OffsetCommitRequest::Topic& topic = request.topics[index];
    store(turn, group, {group.id.text, topic.name, topic.id, turn.wall_clock, expire_time(request, turn.wall_clock)},
          topic, response.topics[index].partitions);
  }
  group.mirror.offsets_changed = true;
}

std::vector<std::string> topics_to_fetch(const Group& group) {
  std::vector<std::string> names;
  for (const auto& [name, offsets] : group.offsets.topics()) names.push_back(name);
  for (const auto& [name, copy] : group.upstream_copy) {
    if (group.offsets.of(name).empty()) names.push_back(name);
  }
  return names;
}

FetchedOffsets fetch(const Group& group, const TopicQuery& query) {
  const std::span<const Offset> offsets = group.offsets.of(query.name);
  FetchedOffsets result;
  const auto must_wait = [&](int32_t partition) {
    if (!query.require_stable || !is_unstable(group, query.name, partition)) return false;
    result.partitions.push_back({.index = partition, .error = Error::unstable_offset_commit});
    return true;
  };
  const auto give = [&](const Offset& offset) {
    const bool current = query.id != nullptr && offset.belongs_to(*query.id);
    result.metadata_bytes += offset.metadata().size();
    if (result.metadata_bytes > query.most_metadata_bytes) throw Malformed("the reply would be too large");
    if (current && !must_wait(offset.partition)) {
      result.partitions.push_back(
          {offset.partition, offset.offset, offset.leader_epoch, std::string(offset.metadata())});
    }
    result.withheld |= !current;
    if (!current || offset.offset < 0) result.closed.push_back(offset.partition);
    return current;
  };

  if (query.partitions == nullptr) {
    result.partitions.reserve(offsets.size());
    for (const Offset& offset : offsets) give(offset);
    for (const auto& copy : group.copy_of(query.name)) {
      if (copy.removed) result.closed.push_back(copy.index);
    }
    return result;
  }
  result.partitions.reserve(query.partitions->size());
  for (const int32_t index : *query.partitions) {
    const Offset* offset = OffsetTable::find(offsets, index);
    if (must_wait(index) || (offset != nullptr && give(*offset))) continue;
    result.partitions.push_back({index});
    const auto* copy = find_copy(group.copy_of(query.name), index);
    if (query.id == nullptr || (copy != nullptr && copy->removed)) result.closed.push_back(index);
  }
  return result;
}

}  // namespace dogear::groups
