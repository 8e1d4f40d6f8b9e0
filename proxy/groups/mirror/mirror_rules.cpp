#include "proxy/groups/mirror/mirror_rules.h"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/groups/mirror/earlier_writes.h"
#include "proxy/groups/offsets/removal.h"
#include "proxy/groups/transactions/transactions.h"

namespace dogear::groups {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

using Copy = UpstreamCopy::Partition;
using Theirs = OffsetFetchResponse::Partition;

constexpr auto retry_time = 2s;

// After a crash, what was sent is already with the broker. After a failover the sender may be alive.
constexpr auto late_write_time_after_crash = 2s;

// A request that found the group local may be about to create it.
constexpr auto idle_time = 10s;

std::chrono::milliseconds rewrite_interval(const StepContext& step) {
  return std::min<std::chrono::milliseconds>(1h, step.settings.offsets_retention / 4);
}

bool rewrite_due(const StepContext& step, const Group& group) {
  return step.wall_clock >= group.ownership.rewritten + rewrite_interval(step);
}

enum class Write {
  nothing,
  changes,
  settled,  // also what the cluster has already, unless a consumer there may be committing it just now
  all,
};

// What a pass takes out of the record of the cluster's copy.
struct Replaced {
  WriteHashes seen;
  WriteHashes sent;
};

// Compares one topic's offsets on the two sides.
class TopicPlanner {
 public:
  TopicPlanner(const StepContext& step, const Group& group, const std::string& name, const TopicStates& topics,
               const MirrorMode& mode)
      : step_(step), group_(group), name_(name) {
    const auto id = topics.find(name);
    hidden_ = id == topics.end();
    const TopicState state = hidden_ ? TopicState{} : id->second;
    const Recreation recreation(group, name, state);
    for (const Offset& offset : group.offsets.of(name)) {
      Sides& sides = partitions_[offset.partition];
      sides.unwanted = !is_mirrored(offset.offset);
      sides.imported = is_imported(offset, group.upstream_copy.find(name, offset.partition))
                           ? std::optional{offset.commit_time}
                           : std::nullopt;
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
      partitions_[copy.index].before = copy;
    }
  }

  void see(const Theirs& theirs) {
    if (is_mirrored(theirs.offset)) partitions_[theirs.index].theirs = &theirs;
  }

  bool skips_offsets() const { return unknown_; }

  bool lost_an_offset() const {
    return std::ranges::any_of(partitions_, [](const auto& one) {
      return one.second.ours != nullptr && one.second.before.seen != Copy::none && one.second.theirs == nullptr;
    });
  }

  // Gives what the cluster may hold once the plan is under way.
  UpstreamCopy::Partitions plan(Write write, MirrorPlan& plan, Replaced& replaced) const {
    OffsetFetchResponse::Topic writes{name_};
    OffsetFetchResponse::Topic deletes{name_};
    UpstreamCopy::Partitions copies;
    for (const auto& [index, sides] : partitions_) {
      if (has_pending_offsets(group_, name_, index)) {
        if (const std::optional<Copy> copy = copy_during_transaction(index, sides.theirs)) copies.push_back(*copy);
        continue;
      }
      Copy copy{.index = index, .removed = sides.removed, .imported = sides.imported};
      if (sides.theirs != nullptr) copy.seen = sides.theirs->offset;
      // Its consumer has just moved to dogear, and its last commit on the cluster may have come after the reading.
      if (!copy.imported && sides.before.imported > Timestamp{} && sides.ours != nullptr) copy.imported = Timestamp{};
      if (sides.before.seen != Copy::none && sides.before.seen != copy.seen)
        replaced.seen.push_back(hash_of_write(name_, index, sides.before.seen));
      if (sides.before.sent != Copy::none) replaced.sent.push_back(hash_of_write(name_, index, sides.before.sent));
      if (sides.ours != nullptr && is_to_be_written(sides, write)) {
        copy.sent = sides.ours->offset;
        writes.partitions.push_back({index, copy.sent, sides.ours->leader_epoch, std::string(sides.ours->metadata())});
      }
      const bool stale = (sides.theirs != nullptr || hidden_) &&
                         (sides.removed || is_left_over(sides) || (write != Write::nothing && sides.unwanted));
      if (stale && !group_.ownership.deleted_here) deletes.partitions.push_back({index});
      if (copy.seen != Copy::none || copy.sent != Copy::none || copy.imported || (hidden_ && copy.removed))
        copies.push_back(copy);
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
    Copy before;
    std::optional<Timestamp> imported;

    bool agree() const {
      return theirs != nullptr && theirs->offset == ours->offset && theirs->leader_epoch == ours->leader_epoch &&
             theirs->metadata.value_or("") == ours->metadata();
    }
  };

  bool is_to_be_written(const Sides& sides, Write write) const {
    if (write == Write::nothing || write == Write::all) return write == Write::all;
    // A consumer that is still on the cluster could commit between the read and this write.
    if (sides.imported && sides.theirs != nullptr && sides.theirs->offset == sides.ours->offset)
      return write == Write::settled && step_.wall_clock >= *sides.imported + rewrite_interval(step_);
    return write == Write::settled || !sides.agree();
  }

  // With no offset here, a witness is one that its producer committed though dogear had refused it. And a write of the
  // mirror's may have landed after the delete that followed it.
  bool is_left_over(const Sides& sides) const {
    if (sides.theirs == nullptr || OffsetTable::find(group_.offsets.of(name_), sides.theirs->index) != nullptr)
      return false;
    return is_own_witness(group_.ownership.adopted, *sides.theirs) ||
           is_earlier_write(step_, group_, name_, sides.theirs->index, sides.theirs->offset);
  }

  // Nothing is written. An offset that is no conflict is noted, or the next pass could call it one.
  std::optional<Copy> copy_during_transaction(int32_t index, const Theirs* theirs) const {
    const Copy* before = group_.upstream_copy.find(name_, index);
    std::optional<Copy> copy = before != nullptr ? std::optional{*before} : std::nullopt;
    if (theirs == nullptr || expects(before, theirs->offset) || is_own_witness(group_.ownership.adopted, *theirs))
      return copy;
    (copy ? *copy : copy.emplace(index)).seen = theirs->offset;
    return copy;
  }

  const StepContext& step_;
  const Group& group_;
  std::string name_;
  bool hidden_ = false;  // from dogear's own client, so the cluster may have offsets that it does not show
  bool unknown_ = false;
  std::map<int32_t, Sides> partitions_;
};

std::map<std::string, TopicPlanner> planners_for(const StepContext& step, const Group& group, UpstreamOffsets upstream,
                                                 const MirrorMode& mode) {
  std::map<std::string, TopicPlanner> planners;
  const auto planner = [&](const std::string& name) -> TopicPlanner& {
    return planners.try_emplace(name, step, group, name, upstream.topics, mode).first->second;
  };
  for (const auto& [name, offsets] : group.offsets.topics()) planner(name);
  for (const auto& [name, copy] : group.upstream_copy.topics()) planner(name);
  for (const auto& topic : upstream.offsets) {
    for (TopicPlanner& found = planner(topic.name); const Theirs& theirs : topic.partitions) found.see(theirs);
  }
  return planners;
}

void confirm_writes(StepContext& step, Group& group, const Offsets& writes) {
  WriteHashes overwritten;
  for (const auto& topic : writes) {
    group.update_copies(step, topic, [&](Copy& copy, const Theirs& /*written*/) {
      if (copy.seen != Copy::none && copy.seen != copy.sent)
        overwritten.push_back(hash_of_write(topic.name, copy.index, copy.seen));
      copy.seen = std::exchange(copy.sent, Copy::none);
    });
  }
  remember_overwritten(step, group, std::move(overwritten));
}

// A deleted group is remembered until nothing is left to do about it.
bool can_be_forgotten(const StepContext& step, const Group& group, const MirrorPlan& plan) {
  const bool gone = !group.membership && group.upstream_copy.empty() && plan.empty() && !plan.held_back;
  return gone && !group.ownership.owes_tombstone && group.move.phase == Move::Phase::none &&
         step.now >= group.move.last_used + idle_time;
}

bool is_copied_as(const Offset& offset, const Copy& copy) {
  return offset.partition == copy.index && offset.offset == copy.seen;
}

}  // namespace

bool needs_mirror(const Group& group) {
  const MirrorProgress& progress = group.mirror;
  return progress.offsets_changed || progress.writing || progress.removal_owed || progress.uncompared ||
         progress.slow || !progress.failure.empty() || group.move.handover_wanted || group.outage.away ||
         owes_tombstone(group) || has_pending_offsets(group);
}

MirrorDue mirror_due(const StepContext& step, const Group& group, const MirrorMode& mode, Instant soon) {
  if (!group.local() || step.now < group.mirror.not_before || group.mirror.uncompared) return MirrorDue::no;
  const bool stale = group.mirror.checked == Instant{} || step.now >= group.mirror.checked + check_interval;
  if (!group.ownership.conflict.empty()) return stale ? MirrorDue::check : MirrorDue::no;
  if (group.mirror.removal_owed) return MirrorDue::change;
  // Consumers that have all left may be on their way to the cluster.
  const bool all_left = group.mirror.by_member && !group.has_members();
  if (mode.write && group.mirror.offsets_changed)
    return group.mirror.held_until <= soon || all_left ? MirrorDue::change : MirrorDue::no;
  return stale || (mode.write && rewrite_due(step, group)) ? MirrorDue::check : MirrorDue::no;
}

MirrorPlan plan_mirror(StepContext& step, Group& group, UpstreamOffsets upstream, const MirrorMode& mode) {
  if (!group.local() || (group.move.phase == Move::Phase::releasing && !mode.resolve)) return {};
  if (group.transactions.witnesses_in_flight > 0 || group.mirror.resetting_expiry ||
      has_inherited_pending_offsets(group) || (group.mirror.uncompared && !mode.resolve))
    return {.held_back = true};
  step.caller.host = mode.caller;
  group.mirror.uncompared = false;  // a merge does as well
  group.mirror.checked = step.now;
  forget_earlier_writes(step, group);
  if (!mode.resolve) {
    check_offsets(step, group, upstream);
    if (!group.ownership.conflict.empty()) return {};
  } else if (std::vector<Difference> merged = merge(step, group, upstream, mode.keep); !merged.empty()) {
    group.mirror.merged = std::move(merged);
  }
  const bool in_transaction = has_pending_offsets(group);
  group.mirror.removal_owed &= in_transaction;
  group.mirror.offsets_changed &= in_transaction;
  if (group.mirror.offsets_changed) group.mirror.held_until = step.now + retry_time;

  MirrorPlan plan{.delete_group = group.ownership.deleted_here && !in_transaction, .held_back = in_transaction};
  const auto planners = planners_for(step, group, upstream, mode);
  const bool stale = rewrite_due(step, group) ||
                     std::ranges::any_of(planners, [](const auto& one) { return one.second.lost_an_offset(); });
  Write write = mode.rewrite || plan.delete_group ? Write::all : stale ? Write::settled : Write::changes;
  // Writing waits for the delete, unless the cluster refuses that.
  if (!mode.write || (plan.delete_group && !group.mirror.delete_refused)) write = Write::nothing;
  Replaced replaced;
  for (const auto& [name, planner] : planners) group.write_copy(step, name, planner.plan(write, plan, replaced));
  remember_overwritten(step, group, std::move(replaced.seen));
  if (std::exchange(group.mirror.write_unanswered, false)) remember_unanswered(step, group, std::move(replaced.sent));

  group.mirror.skips_unknown_topics =
      std::ranges::any_of(planners, [](const auto& one) { return one.second.skips_offsets(); });
  plan.rewrites_all = write >= Write::settled && !in_transaction;
  if (can_be_forgotten(step, group, plan)) {
    group.erase_pending(step);
    group.write_ownership(step, {});
  } else {
    group.change_ownership(step, [](auto& ownership) { ownership.import_unchecked = false; });
  }
  group.mirror.writing = !plan.empty();
  if (!plan.writes.empty()) group.mirror.copied = step.now;
  return plan;
}

void finish_mirror(StepContext& step, Group& group, const MirrorPlan& plan, const MirrorOutcome& outcome) {
  if (!group.local()) return;
  MirrorProgress& progress = group.mirror;
  progress.writing = false;
  group.wake_transactions(step);
  if (!outcome.of_rest) confirm_writes(step, group, plan.writes);
  if (plan.rewrites_all && !outcome.of_rest)
    group.change_ownership(step, [&](auto& ownership) { ownership.rewritten = step.wall_clock; });
  if (plan.delete_group) progress.delete_refused = outcome.of_group_delete.has_value();
  if (plan.delete_group && !outcome.of_group_delete && plan.writes.empty()) {
    group.erase_copies(step);
    group.change_ownership(step, [&](storage::OwnershipRecord& ownership) {
      ownership.deleted_here = ownership.inherited = false;
      ownership.expiry_reset_due.reset();
      if (group.membership) ownership.owes_tombstone.reset();
    });
  }
  // Another pass sees the deleted offsets gone, and writes what has waited.
  if (plan.delete_group || !plan.deletes.empty()) progress.removal_owed = true;

  const std::optional<MirrorFailure>& failure = outcome.of_rest ? outcome.of_rest : outcome.of_group_delete;
  progress.failure = failure ? failure->message : "";
  group.upstream_copy.pack();
  if (!failure) return;
  progress.note_change();
  const bool unknown = failure->error == Error::request_timed_out && !plan.empty();
  progress.not_before = step.now + (unknown ? late_write_time : retry_time);
  progress.write_unanswered |= unknown;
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
  group.change_ownership(step, [&](auto& ownership) { ownership.deleted_here = group.mirror.removal_owed = true; });
}

bool keep_refused_copy(StepContext& step, Group& group) {
  if (!std::exchange(group.mirror.delete_refused, false)) return false;
  group.change_ownership(step, [&](auto& ownership) { ownership.deleted_here = group.mirror.removal_owed = false; });
  return true;
}

bool has_whole_copy(const Group& group) {
  for (const auto& [topic, offsets] : group.offsets.topics()) {
    for (const Offset& offset : offsets) {
      const Copy* copy = group.upstream_copy.find(topic, offset.partition);
      // A delete that got no answer may have been carried out.
      const bool copied = copy != nullptr && copy->seen != Copy::none && !group.ownership.deleted_here;
      if (is_mirrored(offset.offset) && !copied) return false;
    }
  }
  return true;
}

bool has_current_copy(const Group& group) {
  return !group.ownership.deleted_here && std::ranges::all_of(group.offsets.topics(), [&](const auto& topic) {
    return std::ranges::equal(topic.second, group.upstream_copy.of(topic.first), is_copied_as);
  }) && std::ranges::all_of(group.upstream_copy.topics(), [&](const auto& topic) {
    return !group.offsets.of(topic.first).empty();
  });
}

void note_upstream_members(StepContext& step, Group& group, Instant asked) {
  if (!group.local() || group.mirror.resetting_expiry || asked < group.move.vacated) return;
  if (group.mirror.uncompared) return;  // the comparison will hand it back
  if (step.wall_clock < group.ownership.own_member_until) return;
  raise_conflict(step, group, "the group has members on the cluster");
  group.mirror.members_unheard |= !group.ownership.had_upstream_members;
  group.change_ownership(step, [](auto& ownership) { ownership.had_upstream_members = true; });
}

bool owes_tombstone(const Group& group) {
  return group.ownership.owes_tombstone && !group.ownership.deleted_here && !group.mirror.uncompared;
}

bool begin_tombstone(StepContext& step, Group& group) {
  if (!owes_tombstone(group) || group.mirror.writing || group.mirror.resetting_expiry) return false;
  const bool still_gone =
      !group.membership && group.ownership.conflict.empty() && group.move.phase == Move::Phase::none;
  group.change_ownership(step, [](auto& ownership) { ownership.owes_tombstone.reset(); });
  if (!still_gone) return false;
  begin_expiry_reset(step, group);
  recreate_copy(step, group);
  return true;
}

void end_tombstone(StepContext& step, Group& group) {
  end_expiry_reset(step, group, Timestamp{});
  step.effects.wake_mirror = true;
}

void resume_mirroring(const StepContext& step, Group& group) {
  group.mirror.removal_owed = group.ownership.deleted_here;
  bool was_writing = group.ownership.deleted_here;
  for (const auto& [topic, copies] : group.upstream_copy.topics()) {
    was_writing |=
        std::ranges::any_of(copies, [](const Copy& copy) { return copy.sent != Copy::none || copy.removed; });
  }
  for (const auto& [topic, offsets] : group.offsets.topics()) {
    was_writing |=
        std::ranges::any_of(offsets, [](const Offset& one) { return !is_mirrored(one.offset); });  // as a delete
    const auto copies = group.upstream_copy.of(topic);
    group.mirror.offsets_changed |= !std::ranges::equal(offsets, copies, is_copied_as);
  }
  group.upstream_copy.pack();
  group.mirror.write_unanswered = was_writing;
  if (was_writing)
    group.mirror.not_before = group.mirror.unconfirmed_write_until =
        step.now + (step.settings.replicated ? late_write_time : late_write_time_after_crash);
}

}  // namespace dogear::groups
