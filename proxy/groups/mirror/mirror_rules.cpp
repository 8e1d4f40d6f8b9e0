#include "proxy/groups/mirror/mirror_rules.h"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/groups/offsets/removal.h"
#include "proxy/groups/transactions/transactions.h"

namespace dogear::groups {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

using Copy = UpstreamCopy::Partition;
using Theirs = OffsetFetchResponse::Partition;

constexpr auto retry_time = 2s;

// A request that got no answer may still be in a broker's queue, and must not overtake the next.
constexpr auto late_write_time = 10s;

// After a crash, what was sent is already with the broker. After a failover the sender may be alive.
constexpr auto late_write_time_after_crash = 2s;

// A request that found the group local may be about to create it.
constexpr auto idle_time = 10s;

bool rewrite_due(const StepContext& step, const Group& group) {
  const auto interval = std::min<std::chrono::milliseconds>(1h, step.settings.offsets_retention / 4);
  return step.wall_clock >= group.ownership.rewritten + interval;
}

void raise_conflict(StepContext& step, Group& group, std::string cause) {
  if (!group.ownership.conflict.empty()) return;
  step.effects.conflicts.push_back({group.id, cause});
  storage::OwnershipRecord ownership = group.ownership;
  ownership.conflict = std::move(cause);
  ownership.expiry_reset_due = Timestamp{};  // members may have come and gone
  group.write_ownership(step, ownership);
}

bool expects(const Copy* copy, int64_t offset) {
  return copy != nullptr && (copy->seen == offset || copy->sent == offset);
}

// Deals with the cluster's offsets that dogear neither imported nor wrote. False if they make a conflict.
bool account_for(StepContext& step, Group& group, const OffsetFetchResponse::Topic& topic, const TopicStates& topics,
                 bool resolve) {
  OffsetFetchResponse::Topic taken{topic.name};
  for (const Theirs& theirs : topic.partitions) {
    const Copy* copy = group.upstream_copy.find(topic.name, theirs.index);
    if (theirs.offset < 0 || expects(copy, theirs.offset) || is_own_witness(group.ownership.adopted, theirs)) continue;

    const bool never_seen = copy == nullptr || (copy->seen == Copy::none && copy->sent == Copy::none);
    const bool missed_by_import = never_seen && group.ownership.import_unchecked;
    if (!missed_by_import && !resolve) {
      raise_conflict(step, group,
                     fmt::format("the cluster has offset {} for partition {} of topic {}, which dogear did not write",
                                 theirs.offset, theirs.index, protocol::quoted(topic.name)));
      return false;
    }
    // The side that committed wins. If both did, dogear's does.
    const Offset* ours = OffsetTable::find(group.offsets.of(topic.name), theirs.index);
    const bool removed = group.ownership.deleted_here || (copy != nullptr && copy->removed);
    if (ours != nullptr ? expects(copy, ours->offset) : !removed || !missed_by_import)
      taken.partitions.push_back(theirs);
  }
  if (const auto id = topics.find(topic.name); id != topics.end()) taken.id = id->second.id.value_or(Uuid{});
  group.import(step, taken);
  return true;
}

// Compares one topic's offsets on the two sides.
class TopicPlanner {
 public:
  TopicPlanner(const Group& group, const std::string& name, const TopicStates& topics, MirrorMode mode)
      : group_(group), name_(name) {
    const auto id = topics.find(name);
    hidden_ = id == topics.end();
    const TopicState state = hidden_ ? TopicState{} : id->second;
    const Recreation recreation(group, name, state);
    for (const Offset& offset : group.offsets.of(name)) {
      Sides& sides = partitions_[offset.partition];
      // librdkafka sends no negative offset, and to a consumer it means the same as none.
      sides.unwanted = offset.offset < 0;
      // If the topic is gone, the cluster removes its own copy. Whether it is, is for `remove_orphans` to say.
      if (sides.unwanted) continue;
      if (hidden_ || state.has(offset) || (mode.unknown_topics && !recreation.predates(offset))) {
        sides.ours = &offset;
      } else {
        unknown_ = true;
      }
    }
    for (const Copy& copy : group.upstream_copy.of(name)) {
      const bool committed_since = partitions_.contains(copy.index);
      partitions_[copy.index].removed = copy.removed && !committed_since;
      partitions_[copy.index].was_there = copy.seen != Copy::none;
    }
  }

  void see(const Theirs& theirs) {
    if (theirs.offset >= 0) partitions_[theirs.index].theirs = &theirs;
  }

  bool skips_offsets() const { return unknown_; }

  bool lost_an_offset() const {
    return std::ranges::any_of(partitions_, [](const auto& one) {
      return one.second.ours != nullptr && one.second.was_there && one.second.theirs == nullptr;
    });
  }

  // Gives what the cluster may hold once the plan is under way.
  UpstreamCopy::Partitions plan(bool write, bool rewrite, MirrorPlan& plan) const {
    OffsetFetchResponse::Topic writes{name_};
    OffsetFetchResponse::Topic deletes{name_};
    UpstreamCopy::Partitions copies;
    for (const auto& [index, sides] : partitions_) {
      if (has_pending_offsets(group_, name_, index)) {
        if (const std::optional<Copy> copy = copy_during_transaction(index, sides.theirs)) copies.push_back(*copy);
        continue;
      }
      Copy copy{.index = index, .removed = sides.removed};
      if (sides.theirs != nullptr) copy.seen = sides.theirs->offset;
      if (write && sides.ours != nullptr && (rewrite || !sides.agree())) {
        copy.sent = sides.ours->offset;
        writes.partitions.push_back({index, copy.sent, sides.ours->leader_epoch, std::string(sides.ours->metadata())});
      }
      // With no offset here, a witness is one that its producer committed though dogear had refused it.
      const bool refused =
          sides.ours == nullptr && sides.theirs != nullptr && is_own_witness(group_.ownership.adopted, *sides.theirs);
      const bool stale =
          (sides.theirs != nullptr || hidden_) && (sides.removed || refused || (write && sides.unwanted));
      if (stale && !group_.ownership.deleted_here) deletes.partitions.push_back({index});
      if (copy.seen != Copy::none || copy.sent != Copy::none || (hidden_ && copy.removed)) copies.push_back(copy);
    }
    if (!writes.partitions.empty()) plan.writes.push_back(std::move(writes));
    if (!deletes.partitions.empty()) plan.deletes.push_back(std::move(deletes));
    return copies;
  }

 private:
  struct Sides {
    const Offset* ours = nullptr;
    const Theirs* theirs = nullptr;
    bool unwanted = false;  // dogear has an offset that the cluster should not
    bool removed = false;
    bool was_there = false;

    bool agree() const {
      return theirs != nullptr && theirs->offset == ours->offset && theirs->leader_epoch == ours->leader_epoch &&
             theirs->metadata.value_or("") == ours->metadata();
    }
  };

  // Nothing is written. An offset that `account_for` has let pass is noted, or the next pass would call it a conflict.
  std::optional<Copy> copy_during_transaction(int32_t index, const Theirs* theirs) const {
    const Copy* before = group_.upstream_copy.find(name_, index);
    std::optional<Copy> copy = before != nullptr ? std::optional{*before} : std::nullopt;
    if (theirs == nullptr || expects(before, theirs->offset) || is_own_witness(group_.ownership.adopted, *theirs))
      return copy;
    (copy ? *copy : copy.emplace(index)).seen = theirs->offset;
    return copy;
  }

  const Group& group_;
  std::string name_;
  bool hidden_ = false;  // from dogear's own client, so the cluster may have offsets that it does not show
  bool unknown_ = false;
  std::map<int32_t, Sides> partitions_;
};

std::map<std::string, TopicPlanner> compare(const Group& group, const Offsets& upstream, const TopicStates& topics,
                                            MirrorMode mode) {
  std::map<std::string, TopicPlanner> planners;
  const auto planner = [&](const std::string& name) -> TopicPlanner& {
    return planners.try_emplace(name, group, name, topics, mode).first->second;
  };
  for (const auto& [name, offsets] : group.offsets.topics()) planner(name);
  for (const auto& [name, copy] : group.upstream_copy.topics()) planner(name);
  for (const auto& topic : upstream) {
    for (TopicPlanner& found = planner(topic.name); const Theirs& theirs : topic.partitions) found.see(theirs);
  }
  return planners;
}

void confirm_writes(StepContext& step, Group& group, const Offsets& writes) {
  for (const auto& topic : writes) {
    const auto before = group.upstream_copy.of(topic.name);
    UpstreamCopy::Partitions copies(before.begin(), before.end());
    for (Copy& copy : copies) {
      const auto written = std::ranges::binary_search(topic.partitions, copy.index, {}, &Theirs::index);
      if (written) copy.seen = std::exchange(copy.sent, Copy::none);
    }
    group.write_copy(step, topic.name, std::move(copies));
  }
}

}  // namespace

MirrorDue mirror_due(const StepContext& step, const Group& group, MirrorMode mode,
                     std::chrono::milliseconds check_interval) {
  if (!group.local() || !group.ownership.conflict.empty() || step.now < group.mirror.not_before) return MirrorDue::no;
  if (group.mirror.removal_owed || (mode.write && group.mirror.offsets_changed)) return MirrorDue::change;
  const bool stale = group.mirror.checked == Instant{} || step.now >= group.mirror.checked + check_interval;
  return stale || (mode.write && rewrite_due(step, group)) ? MirrorDue::check : MirrorDue::no;
}

MirrorPlan plan_mirror(StepContext& step, Group& group, const Offsets& upstream, const TopicStates& topics,
                       MirrorMode mode) {
  if (!group.local() || (!group.ownership.conflict.empty() && !mode.resolve)) return {};
  if (group.move.phase == Move::Phase::releasing && !mode.resolve) return {};
  if (group.transactions.witnesses_in_flight > 0 || group.mirror.resetting_expiry ||
      has_inherited_pending_offsets(group))
    return {.held_back = true};
  const bool in_transaction = has_pending_offsets(group);
  group.mirror.checked = step.now;
  group.mirror.removal_owed &= in_transaction;
  group.mirror.offsets_changed &= !mode.write || in_transaction;
  for (const auto& topic : upstream) {
    if (!account_for(step, group, topic, topics, mode.resolve)) return {};
  }

  storage::OwnershipRecord ownership = group.ownership;
  MirrorPlan plan{.delete_group = ownership.deleted_here && !in_transaction, .held_back = in_transaction};
  const auto planners = compare(group, upstream, topics, mode);
  // Writing waits for the delete, unless the cluster refuses that.
  const bool write = mode.write && (!plan.delete_group || group.mirror.delete_refused);
  const bool rewrite = mode.rewrite || plan.delete_group || rewrite_due(step, group) ||
                       std::ranges::any_of(planners, [](const auto& one) { return one.second.lost_an_offset(); });
  for (const auto& [name, planner] : planners) group.write_copy(step, name, planner.plan(write, rewrite, plan));

  group.mirror.skips_unknown_topics =
      std::ranges::any_of(planners, [](const auto& one) { return one.second.skips_offsets(); });
  plan.rewrites_all = write && rewrite && !in_transaction;
  ownership.import_unchecked = false;
  ownership.conflict.clear();
  const bool gone = !group.membership && group.upstream_copy.empty() && plan.empty() && !plan.held_back;
  const bool idle = group.move.phase == Move::Phase::none && step.now >= group.move.last_used + idle_time;
  if (gone && idle) group.erase_pending(step);
  group.write_ownership(step, gone && idle ? storage::OwnershipRecord{} : ownership);
  group.mirror.writing = !plan.empty();
  return plan;
}

void finish_mirror(StepContext& step, Group& group, const MirrorPlan& plan, const MirrorOutcome& outcome) {
  if (!group.local()) return;
  MirrorProgress& progress = group.mirror;
  progress.writing = false;
  group.wake_transactions(step);
  if (!outcome.of_rest) confirm_writes(step, group, plan.writes);
  if (plan.rewrites_all && !outcome.of_rest) {
    storage::OwnershipRecord ownership = group.ownership;
    ownership.rewritten = step.wall_clock;
    group.write_ownership(step, ownership);
  }
  if (plan.delete_group) progress.delete_refused = outcome.of_group_delete.has_value();
  if (plan.delete_group && !outcome.of_group_delete && plan.writes.empty()) {
    group.erase_copies(step);
    storage::OwnershipRecord ownership = group.ownership;
    ownership.deleted_here = ownership.inherited = false;
    ownership.expiry_reset_due.reset();
    group.write_ownership(step, ownership);
  }
  // Another pass sees the deleted offsets gone, and writes what has waited.
  if (plan.delete_group || !plan.deletes.empty()) progress.removal_owed = true;

  const std::optional<MirrorFailure>& failure = outcome.of_rest ? outcome.of_rest : outcome.of_group_delete;
  progress.failure = failure ? failure->message : "";
  if (!failure) return;
  progress.offsets_changed = true;
  const bool unknown = failure->error == Error::request_timed_out && !plan.empty();
  progress.not_before = step.now + (unknown ? late_write_time : retry_time);
  progress.unconfirmed_write_until = unknown ? progress.not_before : progress.unconfirmed_write_until;
  // Only a group with members refuses a commit without a generation, or a delete.
  if (failure->error == Error::unknown_member_id || failure->error == Error::non_empty_group ||
      failure->error == Error::group_subscribed_to_topic) {
    note_upstream_members(step, group, step.now);
  }
}

bool needs_new_copy(const Group& group) {
  if (group.mirror.skips_unknown_topics && !group.move.handover_wanted) return false;  // they would not be written anew
  const bool may_be_consumer_group =
      group.move.handover_wanted && (group.ownership.inherited || !group.transactions.pending.empty());
  return may_be_consumer_group || (group.ownership.expiry_reset_due && !group.offsets.empty());
}

void recreate_copy(StepContext& step, Group& group) {
  storage::OwnershipRecord ownership = group.ownership;
  ownership.deleted_here = group.mirror.removal_owed = true;
  group.write_ownership(step, ownership);
}

bool keep_refused_copy(StepContext& step, Group& group) {
  if (!std::exchange(group.mirror.delete_refused, false)) return false;
  storage::OwnershipRecord ownership = group.ownership;
  ownership.deleted_here = group.mirror.removal_owed = false;
  group.write_ownership(step, ownership);
  return true;
}

bool has_whole_copy(const Group& group) {
  for (const auto& [topic, offsets] : group.offsets.topics()) {
    for (const Offset& offset : offsets) {
      const Copy* copy = group.upstream_copy.find(topic, offset.partition);
      // A delete that got no answer may have been carried out.
      const bool copied = copy != nullptr && copy->seen != Copy::none && !group.ownership.deleted_here;
      if (offset.offset >= 0 && !copied) return false;
    }
  }
  return true;
}

void note_upstream_members(StepContext& step, Group& group, Instant asked) {
  if (!group.local() || group.mirror.resetting_expiry || asked < group.move.vacated) return;
  if (step.wall_clock < group.ownership.own_member_until) return;
  raise_conflict(step, group, "the group has members on the cluster");
}

void resume_mirroring(const StepContext& step, Group& group) {
  group.mirror.removal_owed = group.ownership.deleted_here;
  bool was_writing = group.ownership.deleted_here;
  for (const auto& [topic, copies] : group.upstream_copy.topics()) {
    was_writing |=
        std::ranges::any_of(copies, [](const Copy& copy) { return copy.sent != Copy::none || copy.removed; });
  }
  for (const auto& [topic, offsets] : group.offsets.topics()) {
    was_writing |= std::ranges::any_of(offsets, [](const Offset& one) { return one.offset < 0; });  // as a delete
    const auto copies = group.upstream_copy.of(topic);
    group.mirror.offsets_changed |= !std::ranges::equal(offsets, copies, {}, &Offset::offset, &Copy::seen);
  }
  if (was_writing)
    group.mirror.not_before = group.mirror.unconfirmed_write_until =
        step.now + (step.settings.replicated ? late_write_time : late_write_time_after_crash);
}

}  // namespace dogear::groups
