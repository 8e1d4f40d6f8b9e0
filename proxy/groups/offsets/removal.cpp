#include "proxy/groups/offsets/removal.h"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/messages/consumer_protocol.h"
#include "protocol/text.h"
#include "proxy/groups/commits/commit_outcomes.h"
#include "proxy/groups/state/audit.h"
#include "proxy/groups/transactions/transactions.h"

namespace dogear::groups {

using namespace protocol;

namespace {

// The broker that was asked may lag behind the one that accepted a commit.
constexpr std::chrono::seconds metadata_lag{10};

// The default of the brokers' transaction.max.timeout.ms.
constexpr std::chrono::minutes longest_transaction{15};

void owe_removal(StepContext& step, Group& group) {
  group.mirror.removal_owed = true;
  step.effects.wake_mirror = true;
}

// `to_remove` takes a topic's name and one of its offsets.
void remove_offsets_if(StepContext& step, Group& group, std::string_view why, auto to_remove) {
  std::map<std::string, std::vector<int32_t>> removals;
  for (const auto& [topic, offsets] : group.offsets.topics()) {
    for (const Offset& offset : offsets) {
      if (to_remove(topic, offset) && !has_pending_offsets(group, topic, offset.partition))
        removals[topic].push_back(offset.partition);
    }
  }
  if (removals.empty()) return;
  const HistoryScope history_scope(step, group, HistoryEntryBuilder(History::Kind::expiry, std::string(why)));
  for (const auto& [topic, partitions] : removals) {
    remove_offsets(step, group, topic, partitions);
    group.note(step,
               fmt::format("removed {} offsets of topic {}: {}", partitions.size(), protocol::quoted(topic), why));
  }
}

void remove_group(StepContext& step, Group& group, std::string why) {
  const PendingQuery open = pending_query(group);
  for (const auto& [partition, pending] : open.partitions) supersede(step, group, partition, Supersede::by_removal);
  // Kafka 3 writes no tombstone for a group that has never had members, as the cluster's copy has not.
  const bool owes_tombstone =
      step.settings.tombstones_need_members && group.was_joined() && !group.upstream_copy.empty();
  group.erase_contents(step);
  group.change_ownership(step, [&](storage::OwnershipRecord& ownership) {
    ownership.deleted_here = true;
    if (owes_tombstone) ownership.owes_tombstone = true;
  });
  owe_removal(step, group);
  group.note(step, std::move(why));
}

Error check_exists(const Group& group) {
  if (!group.takes_changes()) return Error::not_coordinator;
  return group.membership ? Error::none : Error::group_id_not_found;
}

}  // namespace

void remove_offsets(StepContext& step, Group& group, const std::string& topic, const std::vector<int32_t>& partitions) {
  if (partitions.empty()) return;
  group.write(step, storage::OffsetsDeleted{group.id.text, topic, partitions});
  group.update_copies(step, topic, partitions, [](auto& copy) { copy.removed = true; });
  for (const int32_t index : partitions) supersede(step, group, {topic, index}, Supersede::by_removal);
  owe_removal(step, group);
}

Error delete_group(StepContext& step, Group& group) {
  if (const Error error = check_exists(group); error != Error::none) return error;
  if (!group.membership->empty()) return Error::non_empty_group;
  const HistoryScope history_scope(step, group, History::Kind::removal);
  remove_group(step, group, "deleted");
  return Error::none;
}

void delete_offsets(StepContext& step, Group& group, OffsetDeleteResponse& response) {
  Error error = group.id.empty() ? Error::invalid_group_id : check_exists(group);
  if (error == Error::none && !group.membership->empty() &&
      group.membership->protocol_type() != consumer_protocol_type) {
    error = Error::non_empty_group;
  }
  if (error != Error::none) {
    response = {.error = error};
    return;
  }
  std::map<std::string, std::vector<int32_t>> to_remove;
  BatchSize batch(group.id);
  for (auto& topic : response.topics) {
    const bool subscribed = group.membership->is_subscribed_to(topic.name);
    const std::span<const Offset> offsets = group.offsets.of(topic.name);
    for (PartitionOutcome& outcome : topic.partitions) {
      if (outcome.error == Error::none && subscribed) outcome.error = Error::group_subscribed_to_topic;
      if (outcome.error != Error::none) continue;
      to_remove[topic.name].push_back(outcome.index);
      if (OffsetTable::find(offsets, outcome.index) != nullptr || is_unstable(group, topic.name, outcome.index))
        batch.add_tombstone(topic.name);
    }
  }
  // A removal is remembered for the cluster's copy, even of a topic that has no offsets here.
  const auto is_new = [&](const auto& one) {
    return group.offsets.of(one.first).empty() && group.upstream_copy.of(one.first).empty();
  };
  if (!batch.fits(step.settings) || !has_room_for_records(group, std::ranges::count_if(to_remove, is_new))) {
    response = {.error = too_large};
    return;
  }
  if (!to_remove.empty())
    audit_client(step, group.id, "delete-offsets", fmt::format("in {} topics, by OffsetDelete", to_remove.size()));
  const HistoryScope history_scope(step, group, History::Kind::removal);
  for (auto& [topic, partitions] : to_remove) {
    std::ranges::sort(partitions);
    partitions.erase(std::ranges::unique(partitions).begin(), partitions.end());
    remove_offsets(step, group, topic, partitions);
  }
}

std::optional<Timestamp> expiry_of(const Group& group, const std::string& topic, const Offset& offset,
                                   const Retention& retention) {
  // In a conflict the consumers may be elsewhere, and the removal would follow them there.
  if (!retention.time || !group.ownership.conflict.empty() || group.has_pause()) return std::nullopt;
  const ClassicGroup* classic = group.classic();
  const bool joined = classic != nullptr && !classic->protocol_type().empty();
  const bool empty = group.membership->empty();
  if (joined && !empty && !(classic->state() == ClassicGroup::State::stable && classic->knows_subscriptions()))
    return std::nullopt;
  if (group.membership->is_subscribed_to(topic)) return std::nullopt;
  if (offset.expire_time() && !retention.by_policy) return offset.expire_time();
  // A classic group that had members keeps everything for as long after the last of them left.
  constexpr Timestamp far{std::chrono::milliseconds{int64_t{1} << 60}};  // OffsetCommit v1 can give any time
  return std::min(joined && empty ? classic->state_time() : offset.commit_time, far) + *retention.time;
}

void expire(StepContext& step, Group& group, const Retention& retention) {
  if (!group.membership || !group.takes_changes() || !group.ownership.conflict.empty() || group.has_pause()) return;
  if (group.mirror.uncompared) return;  // its consumers may have gone on committing to the cluster
  remove_offsets_if(step, group, "expired", [&](const std::string& topic, const Offset& offset) {
    const std::optional<Timestamp> expiry = expiry_of(group, topic, offset, retention);
    return expiry && step.wall_clock >= *expiry;
  });
  // Offsets that the adopting client could not see may yet be imported. No client sees a partition's first offset while
  // its transaction is open, and deleting the cluster's copy would take that offset with it.
  const bool may_hide_transaction =
      group.ownership.inherited && step.wall_clock < group.ownership.adopted + longest_transaction;
  const bool expects_offsets = may_hide_transaction || group.ownership.import_unchecked || has_pending_offsets(group) ||
                               group.transactions.witnesses_in_flight > 0;
  if (group.membership->empty() && group.offsets.empty() && !expects_offsets) remove_group(step, group, "expired");
}

void expire_now(StepContext& step, Group& group) {
  remove_offsets_if(step, group, "expired, as a test asked", [](const std::string&, const Offset&) { return true; });
  if (group.membership->empty() && group.offsets.empty() && !has_pending_offsets(group))
    remove_group(step, group, "expired");
}

Recreation::Recreation(const Group& group, const std::string& topic, const TopicState& state) : state_(state) {
  if (!state.id || std::ranges::all_of(group.offsets.of(topic), [&](const Offset& one) { return state.has(one); }))
    return;
  first_seen_ = state.first_seen;
  // The history outlives a restart, which the tracker's memory of ids does not.
  for (const auto& [number, entry] : group.history.entries()) {
    if (entry.head.time >= first_seen_) continue;
    if (std::ranges::any_of(entry.read().topics,
                            [&](const auto& one) { return one.name == topic && one.id == state.id; }))
      first_seen_ = entry.head.time;
  }
}

void remove_orphans(StepContext& step, Group& group, const TopicStates& topics, Timestamp asked) {
  const auto is_intact = [&](const auto& topic) {
    const auto state = topics.find(topic.first);
    return state == topics.end() || state->second.has(topic.second.front());
  };
  // This runs for every group, so it must not look at every offset.
  if (!group.offsets.may_mix_topic_ids() && std::ranges::all_of(group.offsets.topics(), is_intact)) return;
  if (!group.takes_changes()) return;
  std::map<std::string_view, Recreation> recreations;
  remove_offsets_if(step, group, "the topic was deleted", [&](const std::string& topic, const Offset& offset) {
    const auto found = topics.find(topic);
    if (found == topics.end() || offset.commit_time > asked - metadata_lag) return false;
    const TopicState& state = found->second;
    // A commit since the name became unknown shows that another broker knows it.
    if (state.deleted_since) return offset.commit_time <= *state.deleted_since;
    if (state.has(offset) || !recreations.try_emplace(topic, group, topic, state).first->second.predates(offset))
      return false;
    // The coordinator would have removed its copy with the topic, unless the mirror wrote that a moment too late.
    const auto* copy = group.upstream_copy.find(topic, offset.partition);
    return state.lasting || copy == nullptr || copy->seen == UpstreamCopy::Partition::none;
  });
}

}  // namespace dogear::groups
