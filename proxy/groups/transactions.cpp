#include "proxy/groups/transactions.h"

#include <algorithm>

#include "proxy/groups/commit_outcomes.h"
#include "proxy/groups/commit_rights.h"

namespace dogear::groups {

using namespace protocol;
using Pending = storage::PendingOffsetsRecord;
using Candidate = Pending::Candidate;
using UpstreamOffset = OffsetFetchResponse::Partition;

namespace {

// For one partition. The timer resolves them long before either, unless dogear's own client cannot read the group.
constexpr size_t many_candidates = 16;
constexpr size_t most_candidates = 1000;

// For one group, since a commit writes all the candidates of its partitions again.
constexpr size_t most_candidate_bytes = size_t{64} << 20;

// On top of the time that the broker takes to give up on a member that was left behind.
constexpr std::chrono::seconds cure_slack{20};

int64_t count(Timestamp time) { return time.time_since_epoch().count(); }

const Pending* find_pending(const Group& group, const std::string& topic, int32_t partition) {
  if (group.pending.empty()) return nullptr;
  const auto found = group.pending.find({topic, partition});
  return found == group.pending.end() ? nullptr : &found->second;
}

bool has_room_for(const Group& group, const CommitEntries<TxnOffsetCommitRequest>& entries) {
  return has_room_for_records(group, std::ranges::count_if(entries, [&](const auto& one) {
                                return find_pending(group, one.topic->name, one.partition->index) == nullptr;
                              }));
}

// One that was marked after the question was sent may not have landed before it was answered.
bool was_asked_about(const Candidate& candidate, const Pending& asked) {
  return std::ranges::find(asked.candidates, candidate.number, &Candidate::number) != asked.candidates.end();
}

void take_in(Turn& turn, Group& group, const TopicPartition& at, const Candidate& value) {
  const Recording recording(turn, group, Event(History::Kind::rewind, "a transaction"));
  const storage::PartitionOffset offset{at.second, value.leader_epoch, value.offset, value.metadata};
  group.write(turn,
              storage::OffsetsCommitted{group.id.text, at.first, value.topic_id, value.commit_time, {}, {&offset, 1}});
  group.mirror.offsets_changed = true;
}

Candidate with_value(Candidate candidate, const UpstreamOffset& theirs) {
  if (candidate.offset != theirs.offset || candidate.number == Candidate::inherited)
    candidate.metadata = client_metadata_of(theirs);
  candidate.offset = theirs.offset;
  candidate.leader_epoch = theirs.leader_epoch;
  return candidate;
}

// The cluster shows a witness that it did not show before, so that one's transaction has committed.
void take_witness(Turn& turn, Group& group, const TopicPartition& at, Pending& pending, const Candidate& candidate,
                  const UpstreamOffset& theirs) {
  turn.effects.transaction_ends.push_back({group.id, at.first, at.second, theirs.offset, true});
  if (!candidate.superseded) take_in(turn, group, at, with_value(candidate, theirs));
  // A producer's transactions end in order.
  std::erase_if(pending.candidates, [producer = candidate.producer, ended = candidate.number](const Candidate& one) {
    return one.producer == producer && one.number <= ended;
  });
}

// A witness without a candidate lost its answer and landed late, hiding one that has ended: most likely the producer's
// own retry. It takes that one's place, as it would on the cluster.
const Candidate* hidden_by(const Witness& witness, const Pending& pending, const Pending& asked) {
  const Candidate* other = nullptr;
  for (const Candidate& one : pending.candidates) {
    if (!was_asked_about(one, asked)) continue;
    if (one.producer == witness.producer && one.number > witness.number) return &one;
    if (!one.superseded) other = &one;
  }
  return other;
}

void take_inherited(Turn& turn, Group& group, const TopicPartition& at, const Pending& pending,
                    const UpstreamOffset& theirs) {
  const auto inherited = std::ranges::find(pending.candidates, Candidate::inherited, &Candidate::number);
  if (inherited == pending.candidates.end() || theirs.offset < 0) return;
  if (!inherited->superseded) take_in(turn, group, at, with_value(*inherited, theirs));
  group.update_copies(turn, at.first, {&at.second, 1}, [&](auto& copy) { copy.seen = theirs.offset; });
}

bool resolve_one(Turn& turn, Group& group, const TopicPartition& at, const Pending& asked, const UpstreamOffset& theirs,
                 Stability stability) {
  Pending pending = group.pending.at(at);
  const bool own = is_own_witness(group.ownership.adopted, theirs);
  const Witness witness = own ? *witness_of(theirs) : Witness{};
  if (pending.last_seen != asked.last_seen && pending.last_seen != witness.number) return false;

  if (own && witness.number != pending.last_seen) {
    const auto exact = std::ranges::find(pending.candidates, witness.number, &Candidate::number);
    const Candidate* candidate = exact != pending.candidates.end() ? &*exact : nullptr;
    if (candidate == nullptr && stability != Stability::required) return true;
    if (candidate == nullptr) candidate = hidden_by(witness, pending, asked);
    if (candidate != nullptr) take_witness(turn, group, at, pending, *candidate, theirs);
    pending.last_seen = witness.number;
  }
  if (stability == Stability::required) {
    if (!own) take_inherited(turn, group, at, pending, theirs);
    std::erase_if(pending.candidates, [&](const Candidate& one) {
      const bool ended = was_asked_about(one, asked);
      if (ended && one.number != Candidate::inherited)
        turn.effects.transaction_ends.push_back({group.id, at.first, at.second, one.offset});
      return ended;
    });
  }
  group.write_pending(turn, at, pending);
  return true;
}

}  // namespace

Gate witness_gate(const Turn& turn, const Group& group, bool just_resolved) {
  if (group.mirror.writing || group.mirror.curing) return Gate::wait;
  if (turn.now < group.mirror.straggler_until) return Gate::later;
  const bool may_expire = group.ownership.needs_cure_at && turn.wall_clock >= *group.ownership.needs_cure_at;
  if (may_expire && group.ownership.conflict.empty()) return Gate::cure;
  size_t most = 0;
  size_t bytes = 0;
  for (const auto& [at, pending] : group.pending) {
    most = std::max(most, pending.candidates.size());
    for (const Candidate& one : pending.candidates) bytes += sizeof one + one.metadata.size();
  }
  if (bytes >= most_candidate_bytes) return just_resolved ? Gate::later : Gate::resolve;
  if (!just_resolved) return most >= many_candidates ? Gate::resolve : Gate::open;
  return most >= most_candidates ? Gate::later : Gate::open;
}

void wait_for_gate(Turn& turn, Group& group, RequestId request) {
  group.move.waiting_for_gate.push_back(request);
  group.open_gate(turn);
}

void begin_cure(Turn& turn, Group& group) {
  group.mirror.curing = true;
  storage::OwnershipRecord ownership = group.ownership;
  ownership.own_member_until =
      turn.wall_clock + turn.settings.initial_rebalance_delay + turn.settings.min_session_timeout + cure_slack;
  group.write_ownership(turn, ownership);
}

void end_cure(Turn& turn, Group& group, std::optional<Timestamp> cured_until) {
  group.mirror.curing = false;
  group.move.vacated = turn.now;
  if (group.local()) {
    storage::OwnershipRecord ownership = group.ownership;
    ownership.needs_cure_at = cured_until;
    if (cured_until != Timestamp{}) ownership.own_member_until = {};
    group.write_ownership(turn, ownership);
  }
  group.open_gate(turn);
}

std::optional<SentWitness> begin_witness(Turn& turn, Group& group, const TxnOffsetCommitRequest& request,
                                         Version version, TxnOffsetCommitResponse& response) {
  if (const Error error = admit(turn, group, request, version, response); error != Error::none) {
    fail_undecided(response, error);
    return std::nullopt;
  }
  if (!check_sizes(turn, group, request, BatchSize::Expiry::by_retention, response)) return std::nullopt;
  const auto entries = last_entries(request, response);
  if (!has_room_for(group, entries)) fail_undecided(response, too_large);
  if (!has_undecided(response)) return std::nullopt;

  // Starting from the clock keeps a number from being used again after a crash that lost its mark.
  group.last_witness = std::max(group.last_witness + 1, count(turn.wall_clock) * 1000);
  const Witness witness{count(group.ownership.adopted), group.last_witness, request.producer};
  SentWitness sent{witness.number, {request.transactional_id, request.group, request.producer, request.producer_epoch}};

  auto& topics = sent.request.topics;
  for (const auto& [topic, one] : entries) {
    if (topics.empty() || topics.back().name != topic->name) topics.push_back({topic->name, topic->id});
    topics.back().partitions.push_back({one->index, one->offset, one->leader_epoch,
                                        witness.wrap(metadata_in(*one), turn.settings.max_metadata_length)});
  }
  sent.first_of_adoption = group.pending.empty();
  ++group.move.witnesses;
  return sent;
}

void end_witness(Group& group) { --group.move.witnesses; }

void mark_pending(Turn& turn, Group& group, const TxnOffsetCommitRequest& request, Version version, int64_t number,
                  TxnOffsetCommitResponse& response) {
  // A member that was fenced meanwhile has a successor, which may have read the partition as stable already.
  if (const Error error = admit(turn, group, request, version, response); error != Error::none)
    return fail_undecided(response, error);

  for (const auto& [topic, one] : last_entries(request, response)) {
    const Pending* before = find_pending(group, topic->name, one->index);
    Pending pending = before != nullptr ? *before : Pending{};
    std::erase_if(pending.candidates, [&](const Candidate& twice) { return twice.number == number; });
    pending.candidates.push_back({.number = number,
                                  .producer = request.producer,
                                  .offset = one->offset,
                                  .leader_epoch = one->leader_epoch,
                                  .metadata = one->metadata.value_or(""),
                                  .topic_id = topic->id,
                                  .commit_time = turn.wall_clock});
    std::ranges::sort(pending.candidates, {}, &Candidate::number);
    group.write_pending(turn, {topic->name, one->index}, pending);
  }
}

Offsets Inquiry::wanted() const {
  Offsets topics;
  for (const auto& [at, pending] : partitions) {
    if (topics.empty() || topics.back().name != at.first) topics.push_back({at.first});
    topics.back().partitions.push_back({at.second});
  }
  return topics;
}

Inquiry inquire(const Group& group) {
  Inquiry inquiry{group.ownership.adopted};
  for (const auto& [at, pending] : group.pending) {
    if (!pending.candidates.empty()) inquiry.partitions.emplace(at, pending);
  }
  return inquiry;
}

bool resolve(Turn& turn, Group& group, const Inquiry& inquiry, const Offsets& answer, Stability stability) {
  if (!group.local() || group.ownership.adopted != inquiry.adoption) return false;
  bool usable = true;
  for (const auto& topic : answer) {
    for (const UpstreamOffset& theirs : topic.partitions) {
      const auto asked = inquiry.partitions.find({topic.name, theirs.index});
      if (theirs.error != Error::none || asked == inquiry.partitions.end() || !group.pending.contains(asked->first))
        continue;
      usable &= resolve_one(turn, group, asked->first, asked->second, theirs, stability);
    }
  }
  return usable;
}

void inherit_pending(Turn& turn, Group& group, const TopicPartition& partition, const Uuid& topic_id) {
  group.write_pending(turn, partition, {.candidates = {{.topic_id = topic_id, .commit_time = turn.wall_clock}}});
}

void supersede(Turn& turn, Group& group, const TopicPartition& partition, Supersede how) {
  const Pending* before = find_pending(group, partition.first, partition.second);
  if (before == nullptr) return;
  Pending pending = *before;
  for (Candidate& candidate : pending.candidates) {
    candidate.superseded = true;
    candidate.discarded |= how == Supersede::by_removal;
  }
  group.write_pending(turn, partition, pending);
}

bool has_candidates(const Group& group) {
  return std::ranges::any_of(group.pending, [](const auto& one) { return !one.second.candidates.empty(); });
}

bool has_candidates(const Group& group, const std::string& topic, int32_t partition) {
  const Pending* pending = find_pending(group, topic, partition);
  return pending != nullptr && !pending->candidates.empty();
}

bool has_inherited_candidates(const Group& group) {
  return std::ranges::any_of(group.pending, [](const auto& one) {
    return !one.second.candidates.empty() && one.second.candidates.front().number == Candidate::inherited;
  });
}

bool is_unstable(const Group& group, const std::string& topic, int32_t partition) {
  const Pending* pending = find_pending(group, topic, partition);
  return pending != nullptr && !std::ranges::all_of(pending->candidates, &Candidate::discarded);
}

bool is_own_witness(Timestamp adoption, const UpstreamOffset& theirs) {
  const std::optional<Witness> witness = witness_of(theirs);
  return witness && witness->adoption == count(adoption);
}

}  // namespace dogear::groups
