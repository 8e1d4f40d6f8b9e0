#include "proxy/groups/mirror/differences.h"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/groups/membership/pause_and_fence.h"
#include "proxy/groups/mirror/earlier_writes.h"
#include "proxy/groups/transactions/transactions.h"

namespace dogear::groups {

using namespace protocol;
using UpstreamOffset = OffsetFetchResponse::Partition;

namespace {

// Which of `check_offsets`, `take_progress` and `merge` is comparing the two sides.
enum class Occasion { check, comparison, merge };

// One partition for which the cluster has an offset.
class BothSides {
 public:
  enum class Verdict {
    unchanged,  // on the cluster
    follow,     // dogear's offset was only a copy of the cluster's
    ignore,     // the cluster's is from before dogear's
    take,       // the cluster's wins, and the history keeps dogear's
    keep,       // dogear's wins, and the history keeps the cluster's
    conflict,
  };

  BothSides(const Group& group, const std::string& name, const Uuid& id, const UpstreamOffset& offset)
      : topic(&name),
        topic_id(id),
        theirs(&offset),
        ours(OffsetTable::find(group.offsets.of(name), offset.index)),
        copy_(group.upstream_copy.find(name, offset.index)),
        removed_(group.ownership.deleted_here || (copy_ != nullptr && copy_->removed)) {
    if (ours != nullptr && !ours->belongs_to(id)) ours = nullptr;
  }

  bool differ() const { return ours == nullptr || ours->offset != theirs->offset; }

  Verdict judge(const StepContext& step, const Group& group, Occasion occasion, std::optional<Side> choice = {}) const {
    using enum Verdict;
    if (choice == Side::cluster && differ()) return take;
    if (!is_foreign(step, group, occasion)) return unchanged;
    const bool ahead = ours == nullptr || theirs->offset > ours->offset;
    const bool wins = ahead || agreed() == ours->offset;
    const bool hidden_from_import =
        group.ownership.import_unchecked && !agreed() && (copy_ == nullptr || copy_->sent < 0);
    if (hidden_from_import && ours == nullptr) return removed_ ? ignore : follow;
    if (occasion == Occasion::comparison && ahead) return take;
    if (hidden_from_import) return ignore;
    if (follows(group)) return wins ? follow : ignore;
    const bool moved_forward = theirs->offset > agreed().value_or(-1);
    // Its consumer's last commit on the cluster, before it came to dogear.
    if (moved_forward && !ahead && copy_ != nullptr && copy_->imported) return ignore;
    if (occasion == Occasion::comparison && moved_forward) return keep;
    if (occasion != Occasion::merge) return conflict;
    // Where dogear has no offset, clients have been given the cluster's all along.
    return (choice == Side::dogear ? ours == nullptr && !removed_ : wins) ? take : keep;
  }

  std::optional<int64_t> agreed() const {
    return copy_ != nullptr && is_mirrored(copy_->seen) ? std::optional{copy_->seen} : std::nullopt;
  }

  const std::string* topic;
  Uuid topic_id;
  const UpstreamOffset* theirs;
  const Offset* ours;
  Verdict verdict = Verdict::unchanged;

 private:
  bool is_foreign(const StepContext& step, const Group& group, Occasion occasion) const {
    if (!differ() || expects(copy_, theirs->offset)) return false;
    // A folder that was restored from a backup knows nothing of the transactions since.
    if (is_own_witness(group.ownership.adopted, *theirs))
      return occasion == Occasion::comparison && is_unknown_witness(group, *topic, *theirs);
    return !has_inherited_pending_offsets(group, *topic, theirs->index) &&
           !is_earlier_write(step, group, *topic, theirs->index, theirs->offset);
  }

  bool follows(const Group& group) const {
    if (group.has_members() || has_pending_offsets(group, *topic, theirs->index)) return false;
    return ours != nullptr ? is_imported(*ours, copy_) : !removed_;
  }

  const UpstreamCopy::Partition* copy_;
  bool removed_;
};

using Verdict = BothSides::Verdict;
using Judged = std::vector<BothSides>;  // a topic's partitions are together

bool takes_theirs(const BothSides& one) { return one.verdict == Verdict::follow || one.verdict == Verdict::take; }

bool any(const Judged& judged, Verdict verdict) {
  return std::ranges::find(judged, verdict, &BothSides::verdict) != judged.end();
}

// Leaves out the partitions in which the sides agree.
Judged judge_all(const StepContext& step, const Group& group, UpstreamOffsets upstream, Occasion occasion,
                 std::optional<Side> keep = {}) {
  Judged judged;
  for (const auto& topic : upstream.offsets) {
    const auto state = upstream.topics.find(topic.name);
    const Uuid id = state != upstream.topics.end() ? state->second.id.value_or(Uuid{}) : Uuid{};
    for (const UpstreamOffset& theirs : topic.partitions) {
      BothSides both(group, topic.name, id, theirs);
      if (!is_mirrored(theirs.offset) || !both.differ()) continue;
      both.verdict = both.judge(step, group, occasion, keep);
      judged.push_back(both);
    }
  }
  return judged;
}

// Of the partitions that are `wanted`, the cluster's offsets by topic.
Offsets theirs_of(const Judged& judged, auto wanted) {
  Offsets offsets;
  for (const BothSides& one : judged) {
    if (!wanted(one)) continue;
    if (offsets.empty() || offsets.back().name != *one.topic) offsets.push_back({*one.topic, one.topic_id});
    offsets.back().partitions.push_back(*one.theirs);
  }
  return offsets;
}

// The group has been used since, so only the offsets that dogear had deleted are still to go.
void cancel_group_delete(StepContext& step, Group& group) {
  for (const auto& [topic, copies] : UpstreamCopy::Topics(group.upstream_copy.topics())) {
    UpstreamCopy::Partitions marked(copies.begin(), copies.end());
    for (auto& copy : marked) copy.removed = OffsetTable::find(group.offsets.of(topic), copy.index) == nullptr;
    group.write_copy(step, topic, std::move(marked));
  }
  group.change_ownership(step, [](auto& ownership) { ownership.deleted_here = false; });
}

// Afterwards the `ours` of each partition is no longer valid.
void carry_out(StepContext& step, Group& group, const Judged& judged, const std::string& by) {
  const auto with = [&](Verdict verdict) {
    return theirs_of(judged, [&](const BothSides& one) { return one.verdict == verdict; });
  };
  if (any(judged, Verdict::take)) remove_and_fence_all(step, group, "offsets were taken from the cluster");
  if (any(judged, Verdict::take) || any(judged, Verdict::keep)) {
    HistoryEntryBuilder event(History::Kind::merge, by);
    for (const auto& topic : with(Verdict::keep)) event.add_overruled(group.offsets, topic);
    group.history.before_change(step, group.id, group.offsets, History::Urgency::now);
    const HistoryScope history_scope(step, group, std::move(event));
    for (const auto& topic : with(Verdict::take)) group.import(step, topic, Follows::no);
  }
  for (const auto& topic : with(Verdict::follow)) group.import(step, topic, Follows::yes);
  note_seen(step, group, theirs_of(judged, [](const BothSides& one) {
              return one.verdict == Verdict::ignore || one.verdict == Verdict::keep;
            }));
  for (const BothSides& one : judged) {
    if (takes_theirs(one)) supersede(step, group, {*one.topic, one.theirs->index}, Supersede::by_commit);
    if (one.verdict == Verdict::ignore || one.verdict == Verdict::keep) group.mirror.note_change();
  }
  if (std::ranges::none_of(judged, takes_theirs)) return;
  if (group.classic() != nullptr) group.classic()->restart_retention(step);
  if (group.ownership.deleted_here) cancel_group_delete(step, group);
}

int64_t sum_of(const Offsets& offsets) {
  uint64_t sum = 0;
  for (const auto& topic : offsets) {
    for (const UpstreamOffset& one : topic.partitions) sum += static_cast<uint64_t>(one.offset) + 1;
  }
  return static_cast<int64_t>(sum);
}

void note_conflicts(StepContext& step, Group& group, const Judged& judged, const Offsets& upstream) {
  if (const auto first = std::ranges::find(judged, Verdict::conflict, &BothSides::verdict); first != judged.end()) {
    raise_conflict(step, group,
                   fmt::format("the cluster has offset {} for partition {} of topic {}, which dogear did not write",
                               first->theirs->offset, first->theirs->index, protocol::quoted(*first->topic)));
  }
  if (!group.ownership.conflict.empty())
    group.change_ownership(step, [&](auto& ownership) { ownership.conflict_sum = sum_of(upstream); });
}

void end_conflict(StepContext& step, Group& group) {
  group.change_ownership(step, [](storage::OwnershipRecord& ownership) {
    ownership.conflict.clear();
    ownership.conflict_sum.reset();
    ownership.had_upstream_members.reset();
  });
}

// Whether the cluster would have let its copy expire by now, had nobody else been committing the same offsets.
bool has_outlived_retention(const StepContext& step, const Group& group, const Offsets& upstream) {
  const Timestamp last_written = std::max(group.ownership.rewritten, group.ownership.adopted);
  return !upstream.empty() && step.settings.knows_offsets_retention &&
         step.wall_clock >= last_written + step.settings.offsets_retention;
}

// As after an adoption, the offsets' retention starts anew. Consumers that assign their own partitions may come back
// one by one, so theirs follow the cluster again.
void start_over(StepContext& step, Group& group, const Judged& judged) {
  std::set<std::pair<std::string_view, int32_t>> disputed;
  for (const BothSides& one : judged) {
    if (one.verdict == Verdict::conflict) disputed.emplace(*one.topic, one.theirs->index);
  }
  Offsets all;
  for (const auto& [name, offsets] : group.offsets.topics()) {
    for (const Offset& one : offsets) {
      if (disputed.contains({name, one.partition})) continue;
      if (all.empty() || all.back().name != name || all.back().id != one.topic_id())
        all.push_back({name, one.topic_id()});
      all.back().partitions.push_back({one.partition, one.offset, one.leader_epoch, std::string(one.metadata())});
    }
  }
  for (const auto& topic : all) group.renew(step, topic, group.was_joined() ? Follows::no : Follows::yes);
  if (group.classic() != nullptr) group.classic()->restart_retention(step);
  // Members may have come and gone.
  group.change_ownership(step, [](auto& ownership) { ownership.expiry_reset_due = Timestamp{}; });
}

std::optional<Side> choice_for(const StepContext& step, const Group& group, UpstreamOffsets upstream,
                               std::optional<Side> keep) {
  const bool in_conflict =
      !group.ownership.conflict.empty() || any(judge_all(step, group, upstream, Occasion::check), Verdict::conflict);
  return in_conflict ? keep : std::nullopt;
}

}  // namespace

CopyStamp stamp_of(const Group& group) {
  return {group.ownership.adopted, group.upstream_copy.version(), has_inherited_pending_offsets(group)};
}

void raise_conflict(StepContext& step, Group& group, std::string cause) {
  if (!group.ownership.conflict.empty()) return;
  step.effects.conflicts.push_back({group.id, cause});
  group.change_ownership(step, [&](storage::OwnershipRecord& ownership) {
    ownership.conflict = std::move(cause);
    ownership.expiry_reset_due = Timestamp{};  // members may have come and gone
  });
}

void check_offsets(StepContext& step, Group& group, UpstreamOffsets upstream) {
  const Judged judged = judge_all(step, group, upstream, Occasion::check);
  carry_out(step, group, judged, {});
  note_conflicts(step, group, judged, upstream.offsets);
}

void take_progress(StepContext& step, Group& group, UpstreamOffsets upstream) {
  const Judged judged = judge_all(step, group, upstream, Occasion::comparison);
  const bool carried_on = any(judged, Verdict::take) || any(judged, Verdict::keep);
  carry_out(step, group, judged, "the cluster, where the group carried on");
  if (carried_on) {
    group.note(step, fmt::format("it has carried on without dogear; {} offsets are taken from the cluster",
                                 std::ranges::count_if(judged, takes_theirs)));
  }
  if (carried_on || has_outlived_retention(step, group, upstream.offsets)) start_over(step, group, judged);
  if (!any(judged, Verdict::conflict)) end_conflict(step, group);
  note_conflicts(step, group, judged, upstream.offsets);
}

bool shows_consumers_commits(const StepContext& step, const Group& group, UpstreamOffsets upstream) {
  return std::ranges::any_of(judge_all(step, group, upstream, Occasion::check), [](const BothSides& one) {
    return one.verdict == Verdict::conflict && one.theirs->leader_epoch >= 0;
  });
}

bool has_moved_since_conflict(const Group& group, const Offsets& upstream) {
  return group.ownership.conflict_sum && *group.ownership.conflict_sum != sum_of(upstream);
}

std::vector<Difference> find_differences(const StepContext& step, const Group& group, UpstreamOffsets upstream,
                                         std::optional<Side> keep) {
  std::vector<Difference> differences;
  for (const BothSides& one :
       judge_all(step, group, upstream, Occasion::merge, choice_for(step, group, upstream, keep))) {
    differences.push_back({*one.topic, one.theirs->index,
                           one.ours != nullptr ? std::optional{one.ours->offset} : std::nullopt, one.theirs->offset,
                           one.agreed(), takes_theirs(one) ? Side::cluster : Side::dogear});
  }
  std::set<std::pair<std::string_view, int32_t>> there;
  for (const auto& topic : upstream.offsets) {
    for (const UpstreamOffset& one : topic.partitions) {
      if (is_mirrored(one.offset)) there.emplace(topic.name, one.index);
    }
  }
  for (const auto& [topic, offsets] : group.offsets.topics()) {
    for (const Offset& one : offsets) {
      if (is_mirrored(one.offset) && !there.contains({topic, one.partition}))
        differences.push_back({topic, one.partition, one.offset});
    }
  }
  std::ranges::sort(differences, {}, [](const Difference& one) { return std::tie(one.topic, one.partition); });
  return differences;
}

std::vector<Difference> merge(StepContext& step, Group& group, UpstreamOffsets upstream, std::optional<Side> keep) {
  const Judged judged = judge_all(step, group, upstream, Occasion::merge, choice_for(step, group, upstream, keep));
  const bool in_conflict =
      !group.ownership.conflict.empty() || any(judged, Verdict::take) || any(judged, Verdict::keep);
  auto differences = in_conflict ? find_differences(step, group, upstream, keep) : std::vector<Difference>{};
  carry_out(step, group, judged, step.caller.text());
  end_conflict(step, group);
  return differences;
}

void note_seen(StepContext& step, Group& group, const Offsets& upstream) {
  for (const auto& topic : upstream) {
    group.update_copies(step, topic, [](auto& copy, const UpstreamOffset& theirs) {
      copy.seen = is_mirrored(theirs.offset) ? theirs.offset : UpstreamCopy::Partition::none;
    });
  }
}

void record_unwritten(StepContext& step, Group& group) {
  group.history.before_change(step, group.id, group.offsets, History::Urgency::now);
  HistoryEntryBuilder event(History::Kind::merge, step.caller.text());
  for (const auto& [topic, offsets] : group.offsets.topics()) {
    std::map<Uuid, std::vector<storage::PartitionOffset>> left;
    for (const Offset& one : offsets) {
      const auto* copy = group.upstream_copy.find(topic, one.partition);
      const int64_t seen = copy != nullptr ? copy->seen : UpstreamCopy::Partition::none;
      if (is_mirrored(one.offset) && one.offset != seen) left[one.topic_id()].push_back({one.partition, -1, seen});
    }
    for (const auto& [id, partitions] : left)
      event.add(group.offsets, storage::OffsetsCommitted{.topic = topic, .topic_id = id, .partitions = partitions});
  }
  if (!event.empty()) group.history.add(step, group.id, event.take());
}

bool is_followed(const StepContext& step, const Group& group, const std::string& topic, const UpstreamOffset& theirs) {
  const BothSides both(group, topic, {}, theirs);
  // The mirror may have taken it in since the fetch began.
  return is_mirrored(theirs.offset) && (!both.differ() || both.judge(step, group, Occasion::check) == Verdict::follow);
}

}  // namespace dogear::groups
