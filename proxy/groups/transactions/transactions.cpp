#include "proxy/groups/transactions/transactions.h"

#include <algorithm>

#include "proxy/groups/commits/commit_outcomes.h"
#include "proxy/groups/commits/commit_rights.h"
#include "proxy/groups/commits/foreign_commits.h"

namespace dogear::groups {

using namespace protocol;
using Pending = storage::PendingOffsetsRecord;
using PendingOffset = Pending::PendingOffset;
using UpstreamOffset = OffsetFetchResponse::Partition;

namespace {

// For one partition. The timer resolves them long before either, unless dogear's own client cannot read the group.
constexpr size_t many_pending_offsets = 16;
constexpr size_t max_pending_offsets = 1000;

// For one group, since a commit writes all the pending offsets of its partitions again.
constexpr size_t max_pending_offset_bytes = size_t{64} << 20;

// On top of the time that the broker takes to give up on a member that was left behind.
constexpr std::chrono::seconds expiry_reset_slack{20};

int64_t epoch_ms(Timestamp time) { return time.time_since_epoch().count(); }

const Pending* find_pending(const Group& group, const std::string& topic, int32_t partition) {
  if (group.transactions.pending.empty()) return nullptr;
  const auto found = group.transactions.pending.find({topic, partition});
  return found == group.transactions.pending.end() ? nullptr : &found->second;
}

bool is_inherited(const Pending& pending) {
  return !pending.offsets.empty() && pending.offsets.front().number == PendingOffset::inherited;
}

bool has_room_for(const Group& group, const CommitEntries<TxnOffsetCommitRequest>& entries) {
  return has_room_for_records(group, std::ranges::count_if(entries, [&](const auto& one) {
                                return find_pending(group, one.topic->name, one.partition->index) == nullptr;
                              }));
}

// One that was marked after the question was sent may not have landed before it was answered.
bool was_asked_about(const PendingOffset& pending_offset, const Pending& asked) {
  return std::ranges::find(asked.offsets, pending_offset.number, &PendingOffset::number) != asked.offsets.end();
}

void take_in(StepContext& step, Group& group, const TopicPartition& at, const PendingOffset& value) {
  const HistoryScope history_scope(step, group, HistoryEntryBuilder(History::Kind::rewind, "a transaction"));
  const storage::PartitionOffset offset{at.second, value.leader_epoch, value.offset, value.metadata};
  group.write(step,
              storage::OffsetsCommitted{group.id.text, at.first, value.topic_id, value.commit_time, {}, {&offset, 1}});
  // No hurry: the cluster has the offset already, as a witness.
  group.mirror.note_progress(group.id, step.now, step.settings.mirror_interval);
}

PendingOffset with_value(PendingOffset pending_offset, const UpstreamOffset& theirs) {
  if (pending_offset.offset != theirs.offset || pending_offset.number == PendingOffset::inherited)
    pending_offset.metadata = client_metadata_of(theirs);
  pending_offset.offset = theirs.offset;
  pending_offset.leader_epoch = theirs.leader_epoch;
  return pending_offset;
}

// The cluster shows a witness that it did not show before, so that one's transaction has committed.
void take_witness(StepContext& step, Group& group, const TopicPartition& at, Pending& pending,
                  const PendingOffset& pending_offset, const UpstreamOffset& theirs) {
  step.effects.transaction_ends.push_back({group.id, at.first, at.second, theirs.offset, true});
  if (!pending_offset.superseded) take_in(step, group, at, with_value(pending_offset, theirs));
  // A producer's transactions end in order.
  std::erase_if(pending.offsets,
                [producer = pending_offset.producer, ended = pending_offset.number](const PendingOffset& one) {
                  return one.producer == producer && one.number <= ended;
                });
}

// A witness without a pending offset lost its answer and landed late, hiding one that has ended: most likely the
// producer's own retry. It takes that one's place, as it would on the cluster.
const PendingOffset* hidden_by(const Witness& witness, const Pending& pending, const Pending& asked) {
  const PendingOffset* other = nullptr;
  for (const PendingOffset& one : pending.offsets) {
    if (!was_asked_about(one, asked)) continue;
    if (one.producer == witness.producer && one.number > witness.number) return &one;
    if (!one.superseded) other = &one;
  }
  return other;
}

void take_inherited(StepContext& step, Group& group, const TopicPartition& at, const Pending& pending,
                    const UpstreamOffset& theirs) {
  const auto inherited = std::ranges::find(pending.offsets, PendingOffset::inherited, &PendingOffset::number);
  if (inherited == pending.offsets.end() || theirs.offset < 0) return;
  if (!inherited->superseded) take_in(step, group, at, with_value(*inherited, theirs));
  group.update_copies(step, at.first, {&at.second, 1}, [&](auto& copy) { copy.seen = theirs.offset; });
}

bool resolve_one(StepContext& step, Group& group, const TopicPartition& at, const Pending& asked,
                 const UpstreamOffset& theirs, Stability stability) {
  Pending pending = group.transactions.pending.at(at);
  const bool own = is_own_witness(group.ownership.adopted, theirs);
  const Witness witness = own ? *witness_of(theirs) : Witness{};
  if (pending.last_seen != asked.last_seen && pending.last_seen != witness.number) return false;

  if (own && witness.number != pending.last_seen) {
    const auto exact = std::ranges::find(pending.offsets, witness.number, &PendingOffset::number);
    const PendingOffset* pending_offset = exact != pending.offsets.end() ? &*exact : nullptr;
    if (pending_offset == nullptr && stability != Stability::required) return true;
    if (pending_offset == nullptr) pending_offset = hidden_by(witness, pending, asked);
    if (pending_offset != nullptr) take_witness(step, group, at, pending, *pending_offset, theirs);
    pending.last_seen = witness.number;
  }
  if (stability == Stability::required) {
    if (!own) take_inherited(step, group, at, pending, theirs);
    std::erase_if(pending.offsets, [&](const PendingOffset& one) {
      const bool ended = was_asked_about(one, asked);
      if (ended && one.number != PendingOffset::inherited)
        step.effects.transaction_ends.push_back({group.id, at.first, at.second, one.offset});
      return ended;
    });
  }
  group.write_pending(step, at, pending);
  return true;
}

}  // namespace

WitnessPrecondition witness_precondition(const StepContext& step, const Group& group, bool just_resolved) {
  if (group.mirror.writing || group.mirror.resetting_expiry) return WitnessPrecondition::wait;
  if (step.now < group.mirror.unconfirmed_write_until) return WitnessPrecondition::later;
  const bool may_expire = group.ownership.expiry_reset_due && step.wall_clock >= *group.ownership.expiry_reset_due;
  if (may_expire && group.ownership.conflict.empty()) return WitnessPrecondition::reset_expiry;
  size_t most = 0;
  size_t bytes = 0;
  for (const auto& [at, pending] : group.transactions.pending) {
    most = std::max(most, pending.offsets.size());
    for (const PendingOffset& one : pending.offsets) bytes += sizeof one + one.metadata.size();
  }
  if (bytes >= max_pending_offset_bytes)
    return just_resolved ? WitnessPrecondition::later : WitnessPrecondition::resolve;
  if (!just_resolved) return most >= many_pending_offsets ? WitnessPrecondition::resolve : WitnessPrecondition::met;
  return most >= max_pending_offsets ? WitnessPrecondition::later : WitnessPrecondition::met;
}

void wait_for_copy(StepContext& step, Group& group, RequestId request) {
  group.transactions.waiting.push_back(request);
  group.wake_transactions(step);
}

Timeout own_session_timeout(const Settings& settings) {
  return std::chrono::duration_cast<Timeout>(
      std::min(std::max<std::chrono::milliseconds>(settings.min_session_timeout, std::chrono::seconds{6}),
               settings.max_session_timeout));
}

void begin_expiry_reset(StepContext& step, Group& group) {
  group.mirror.resetting_expiry = true;
  group.change_ownership(step, [&](auto& ownership) {
    ownership.own_member_until = step.wall_clock + step.settings.initial_rebalance_delay +
                                 step.settings.min_session_timeout + expiry_reset_slack;
  });
}

void end_expiry_reset(StepContext& step, Group& group, std::optional<Timestamp> next_due) {
  group.mirror.resetting_expiry = false;
  group.move.vacated = step.now;
  if (group.local()) {
    storage::OwnershipRecord ownership = group.ownership;
    ownership.expiry_reset_due = next_due;
    if (next_due != Timestamp{}) ownership.own_member_until = {};
    group.write_ownership(step, ownership);
  }
  group.wake_transactions(step);
}

std::optional<SentWitness> begin_witness(StepContext& step, Group& group, const TxnOffsetCommitRequest& request,
                                         Version version, TxnOffsetCommitResponse& response) {
  if (const Error error = admit(step, group, request, version, response); error != Error::none) {
    fail_undecided(response, error);
    return std::nullopt;
  }
  if (!check_sizes(step, group, request, BatchSize::Expiry::by_retention, response)) return std::nullopt;
  const auto entries = last_entries(request, response);
  if (!has_room_for(group, entries)) fail_undecided(response, too_large);
  if (!handle_foreign_entries(step, group, request, response)) fail_undecided(response, Error::illegal_generation);
  if (!has_undecided(response)) return std::nullopt;

  // Starting from the clock keeps a number from being used again after a crash that lost its mark.
  group.transactions.last_witness = std::max(group.transactions.last_witness + 1, epoch_ms(step.wall_clock) * 1000);
  const Witness witness{epoch_ms(group.ownership.adopted), group.transactions.last_witness, request.producer};
  SentWitness sent{witness.number, {request.transactional_id, request.group, request.producer, request.producer_epoch}};

  auto& topics = sent.request.topics;
  for (const auto& [topic, one] : entries) {
    if (topics.empty() || topics.back().name != topic->name) topics.push_back({topic->name, topic->id});
    topics.back().partitions.push_back({one->index, one->offset, one->leader_epoch,
                                        witness.wrap(metadata_in(*one), step.settings.max_metadata_length)});
  }
  sent.needs_durable_adoption = group.transactions.pending.empty();
  ++group.transactions.witnesses_in_flight;
  return sent;
}

void end_witness(Group& group) { --group.transactions.witnesses_in_flight; }

void mark_pending(StepContext& step, Group& group, const TxnOffsetCommitRequest& request, Version version,
                  int64_t number, TxnOffsetCommitResponse& response) {
  // A member that was fenced meanwhile has a successor, which may have read the partition as stable already.
  if (const Error error = admit(step, group, request, version, response); error != Error::none)
    return fail_undecided(response, error);

  for (const auto& [topic, one] : last_entries(request, response)) {
    const Pending* before = find_pending(group, topic->name, one->index);
    Pending pending = before != nullptr ? *before : Pending{};
    std::erase_if(pending.offsets, [&](const PendingOffset& twice) { return twice.number == number; });
    pending.offsets.push_back({.number = number,
                               .producer = request.producer,
                               .offset = one->offset,
                               .leader_epoch = one->leader_epoch,
                               .metadata = one->metadata.value_or(""),
                               .topic_id = topic->id,
                               .commit_time = step.wall_clock});
    std::ranges::sort(pending.offsets, {}, &PendingOffset::number);
    group.write_pending(step, {topic->name, one->index}, pending);
  }
}

Offsets PendingQuery::wanted() const {
  Offsets topics;
  for (const auto& [at, pending] : partitions) {
    if (topics.empty() || topics.back().name != at.first) topics.push_back({at.first});
    topics.back().partitions.push_back({at.second});
  }
  return topics;
}

PendingQuery pending_query(const Group& group) {
  PendingQuery query{group.ownership.adopted};
  for (const auto& [at, pending] : group.transactions.pending) {
    if (!pending.offsets.empty()) query.partitions.emplace(at, pending);
  }
  return query;
}

bool resolve(StepContext& step, Group& group, const PendingQuery& query, const Offsets& answer, Stability stability) {
  if (!group.local() || group.ownership.adopted != query.adoption) return false;
  bool usable = true;
  for (const auto& topic : answer) {
    for (const UpstreamOffset& theirs : topic.partitions) {
      const auto asked = query.partitions.find({topic.name, theirs.index});
      if (theirs.error != Error::none || asked == query.partitions.end() ||
          !group.transactions.pending.contains(asked->first))
        continue;
      usable &= resolve_one(step, group, asked->first, asked->second, theirs, stability);
    }
  }
  return usable;
}

void inherit_pending(StepContext& step, Group& group, const TopicPartition& partition, const Uuid& topic_id) {
  group.write_pending(step, partition, {.offsets = {{.topic_id = topic_id, .commit_time = step.wall_clock}}});
}

void supersede(StepContext& step, Group& group, const TopicPartition& partition, Supersede how) {
  const Pending* before = find_pending(group, partition.first, partition.second);
  if (before == nullptr) return;
  Pending pending = *before;
  for (PendingOffset& pending_offset : pending.offsets) {
    pending_offset.superseded = true;
    pending_offset.discarded |= how == Supersede::by_removal;
  }
  group.write_pending(step, partition, pending);
}

bool has_pending_offsets(const Group& group) {
  return std::ranges::any_of(group.transactions.pending, [](const auto& one) { return !one.second.offsets.empty(); });
}

bool has_pending_offsets(const Group& group, const std::string& topic, int32_t partition) {
  const Pending* pending = find_pending(group, topic, partition);
  return pending != nullptr && !pending->offsets.empty();
}

bool has_inherited_pending_offsets(const Group& group) {
  return std::ranges::any_of(group.transactions.pending, [](const auto& one) { return is_inherited(one.second); });
}

bool has_inherited_pending_offsets(const Group& group, const std::string& topic, int32_t partition) {
  const Pending* pending = find_pending(group, topic, partition);
  return pending != nullptr && is_inherited(*pending);
}

bool is_unknown_witness(const Group& group, const std::string& topic, const UpstreamOffset& witness) {
  const Pending* pending = find_pending(group, topic, witness.index);
  return pending == nullptr || (pending->offsets.empty() && witness_of(witness)->number > pending->last_seen);
}

bool is_unstable(const Group& group, const std::string& topic, int32_t partition) {
  const Pending* pending = find_pending(group, topic, partition);
  return pending != nullptr && !std::ranges::all_of(pending->offsets, &PendingOffset::discarded);
}

bool was_accepted(const Group& group, const std::string& topic, const UpstreamOffset& witness) {
  const Offset* ours = OffsetTable::find(group.offsets.of(topic), witness.index);
  if (ours != nullptr && ours->offset == witness.offset) return true;
  const Pending* pending = find_pending(group, topic, witness.index);
  return pending != nullptr && std::ranges::any_of(pending->offsets, [&](const PendingOffset& one) {
           return one.offset == witness.offset && !one.discarded;
         });
}

bool is_own_witness(Timestamp adoption, const UpstreamOffset& theirs) {
  const std::optional<Witness> witness = witness_of(theirs);
  return witness && witness->adoption == epoch_ms(adoption);
}

}  // namespace dogear::groups
