#include "proxy/groups/partition/partition_groups.h"

#include "proxy/groups/membership/member_requests.h"
#include "proxy/groups/membership/pause_and_fence.h"
#include "proxy/groups/mirror/mirror_rules.h"
#include "proxy/groups/offsets/removal.h"
#include "proxy/groups/ownership/comparison.h"
#include "proxy/groups/ownership/ownership.h"
#include "proxy/groups/starts/start_rules.h"
#include "proxy/groups/steering/seats.h"
#include "proxy/groups/steering/upkeep.h"
#include "storage/records/key_value.h"

namespace dogear::groups {

using namespace storage;
using namespace std::chrono_literals;

namespace {

constexpr auto thinning_interval = 1min;
constexpr size_t max_rebalances = 100;  // of one group

// A shortage of room makes the history first coarser, and then shorter.
constexpr int coarsest = 5;
constexpr int max_pressure = 40;

Instant wake_of(const Group& group) {
  if (!group.membership || group.outage.away) return never;
  return group.outage.timers_suspended_until != Instant{} ? group.outage.timers_suspended_until : next_tick(group);
}

void keep_listed(auto& list, auto& hook, auto& entry, bool wanted) {
  if (wanted != hook.is_linked()) wanted ? list.push_back(entry) : hook.unlink();
}

History::Depth depth_under(int pressure, const Settings& settings) {
  return {24.0 / (1 << std::min(pressure, coarsest)),
          settings.history_age / (int64_t{1} << std::max(pressure - coarsest, 0))};
}

// A partition that is only being taken back for a seek stays its member's.
void add_change(StepContext& step, Group& group, const GroupEvent& event) {
  if (!group.membership) return;
  std::optional<MemberAssignment> now = event.member ? group.membership->assignment_of(event.member->id) : std::nullopt;
  if (now && group.steering)
    now->topics = PartitionSet(std::move(now->topics)).with(group.steering->releasing(now->member.id)).named();
  group.timeline.add_change(step, event, std::move(now), group.membership->size());
}

}  // namespace

void PartitionGroups::replay(const Record& record) {
  if (scope_of(record) == Scope::group)
    return with(GroupId{group_of(record)}, [&](Group& found) { found.apply(record); });
  visit_record(std::get<KeyValue>(record), [this]<class Type>(Type /*type*/, const auto& stored) {
    if constexpr (Type::scope != Scope::group) apply(stored);
  });
}

void PartitionGroups::apply(const Stored<OpenImportRecord, BatchKey>& stored) {
  if (stored.bytes) {
    open_imports_.insert(stored.key.batch);
  } else {
    open_imports_.erase(stored.key.batch);
  }
}

void PartitionGroups::start(StepContext& step, Start kind) {
  each([&](Group& group) {
    if (group.classic() != nullptr && (!group.restarted_members.empty() || !group.amended_members.empty())) {
      group.classic()->apply(group.amended_members);
      group.classic()->read_subscriptions();
    }
    group.restarted_members.clear();
    group.amended_members.clear();
    if (group.steering && group.steering->empty()) group.steering.reset();
    follow_orders(step, group);
    start_sessions(step, group);
    if (group.membership) group.timeline.begin_with(*group.membership);
    group.history.resume(group.offsets, step.wall_clock);
    history_bytes_ += group.history.bytes() + group.timeline.bytes();
    resume_control(step, group);
    resume_mirroring(step, group);
    expect_comparison(step, group);
    if (kind == Start::after_prompt_failover) group.mirror.uncompared = false;
    step.effects.adopted_groups += int{group.local()};
  });
  next_expiry_ = step.now + policies_.expiry_interval(step.settings);
  next_thinning_ = step.now + thinning_interval;
}

void PartitionGroups::restart_sessions(StepContext& step) {
  each([&](Group& group) { start_sessions(step, group); });
}

void PartitionGroups::tick(StepContext& step) {
  while (!timers_.empty() && timers_.begin()->first <= step.now) {
    with(GroupId{timers_.begin()->second}, [&](Group& group) { groups::tick(step, group); });
  }
  if (next_thinning_ <= step.now) thin_history(step);
  if (next_expiry_ > step.now) return;
  next_expiry_ = step.now + policies_.expiry_interval(step.settings);
  expiry_due_since_ = std::min(expiry_due_since_, step.now);
  if (!step.settings.compares_policies) expire_offsets(step);
  each([&](Group& group) {
    forget_fenced(step, group);
    tidy_steering(step, group);
    tidy_starts(step, group);
    forget_relayed_members(step, group);
    if (step.settings.isolated) forget_if_unused(step, group);
  });
}

void PartitionGroups::expire_offsets(StepContext& step) {
  expiry_due_since_ = never;
  each([&](Group& group) { expire(step, group, policies_.retention_of(group.id, step.settings)); });
}

void PartitionGroups::follow_effects(StepContext& step) {
  const std::vector<GroupEvent>& events = step.effects.events;
  for (size_t i = 0; i < events.size(); ++i) {
    with(events[i].group, [&](Group& group) {
      if (events[i].role == GroupEvent::Role::steering) {
        add_change(step, group, events[i]);
      } else {
        group.timeline.follow(step, events[i]);
      }
      if (i + 1 < events.size() && events[i + 1].group == group.id) return;
      group.timeline.finish_if_settled(step, group.id, group.membership);
      drop_old_seats(step, group);
      fence_former_owners(step, group);
    });
  }
  history_bytes_ += std::exchange(step.effects.history_bytes, 0);
  if (history_bytes() > step.settings.history_bytes) next_thinning_ = std::min(next_thinning_, step.now + 1s);
}

void PartitionGroups::count_if_deleted(Entry& entry) {
  constexpr size_t scattered_bytes = 256;  // in tables, and in its parts
  const Group& group = entry.group;
  const bool deleted = !group.membership && (!group.history.entries().empty() || !group.timeline.empty());
  if (!deleted && !entry.deleted.is_linked()) return;
  keep_listed(deleted_, entry.deleted, entry, deleted);
  deleted_bytes_ -= entry.deleted_bytes;
  entry.deleted_bytes =
      deleted ? sizeof(Entry) + scattered_bytes + 2 * group.id.text.size() + group.history.spared_bytes() : 0;
  deleted_bytes_ += entry.deleted_bytes;
}

// Deleted groups get half of the room. The one that was deleted last is kept whatever its size, so that it can be
// brought back.
void PartitionGroups::forget_oldest_deleted(StepContext& step) {
  std::vector<std::tuple<Timestamp, size_t, GroupId>> all;
  size_t sum = 0;
  for (const Entry& entry : deleted_) {
    const Group& group = entry.group;
    sum += std::get<size_t>(all.emplace_back(
        group.history.changed(), entry.deleted_bytes + group.history.bytes() + group.timeline.bytes(), group.id));
  }
  std::ranges::sort(all);
  for (size_t i = 0; i + 1 < all.size() && sum > step.settings.history_bytes / 2; ++i) {
    sum -= std::get<size_t>(all[i]);
    with(std::get<GroupId>(all[i]), [&](Group& group) {
      group.history.erase_all(step, group.id);
      group.timeline.trim(step, group.id, step.wall_clock, 0);
    });
  }
}

void PartitionGroups::thin_history(StepContext& step) {
  next_thinning_ = step.now + thinning_interval;
  const size_t room = step.settings.history_bytes;
  if (history_bytes() < room / 2) history_pressure_ = std::max(history_pressure_ - 1, 0);
  if (history_bytes() > room - room / 8) forget_oldest_deleted(step);
  for (;; ++history_pressure_) {
    const History::Depth depth = depth_under(history_pressure_, step.settings);
    history_bytes_ = step.effects.history_bytes = 0;
    each([&](Group& group) {
      group.history.thin(step, group.id, depth);
      group.timeline.trim(step, group.id, step.wall_clock - depth.age,
                          std::max<size_t>(max_rebalances >> std::min(history_pressure_, coarsest), 1));
      history_bytes_ += group.history.bytes() + group.timeline.bytes();
    });
    if (history_bytes() <= room - room / 8 || history_pressure_ == max_pressure) return;
  }
}

bool PartitionGroups::change_policy(StepContext& step, const PolicyChange& change) {
  if (!policies_.change(step, change)) return false;
  follow_policies(step);
  return true;
}

void PartitionGroups::replace_policies(StepContext& step, const Policies& policies) {
  policies_ = policies;
  policies_.write(step);
  follow_policies(step);
}

// A visit matches a group anew, and sets its timer. Idle groups can wait for their next one.
void PartitionGroups::follow_policies(const StepContext& step) {
  ++policy_changes_;
  each_with_members([](Group&) {});
  next_expiry_ = std::min(next_expiry_, step.now + policies_.expiry_interval(step.settings));
}

void PartitionGroups::match_policies(Entry& entry) const {
  entry.policies_seen = policy_changes_;
  Group& group = entry.group;
  const std::chrono::milliseconds before = std::exchange(group.grace, policies_.grace_of(group.id));
  group.guard_rails = policies_.guard_rails_of(group.id);
  if (group.steering) group.steering->shift_deadlines(group.grace - before);
}

void PartitionGroups::set_import_open(StepContext& step, int64_t batch, bool open) {
  const std::string key = encode_key<OpenImportRecord>({}, batch);
  const std::string value = encode_value(OpenImportRecord{step.wall_clock});
  const Record record = open ? KeyValue{key, value} : KeyValue{key};
  step.effects.change.add(record);
  replay(record);
}

void PartitionGroups::stop_adoptions(StepContext& step, bool stopped) {
  if (stopped == adoptions_stopped_) return;
  const std::string key = encode_key<AdoptionsStoppedRecord>({});
  const std::string value = encode_value(AdoptionsStoppedRecord{step.wall_clock});
  const Record record = stopped ? KeyValue{key, value} : KeyValue{key};
  step.effects.change.add(record);
  replay(record);
}

void PartitionGroups::settle(Entry& entry) {
  const Group& group = entry.group;
  if (const Instant wanted = wake_of(group); wanted != entry.timer) {
    timers_.erase({entry.timer, group.id});
    entry.timer = wanted;
    if (wanted != never) timers_.emplace(wanted, group.id);
  }
  keep_listed(with_members_, entry.with_members, entry, group.has_members());
  keep_listed(needing_mirror_, entry.needing_mirror, entry, needs_mirror(group));
  if (group.local() != entry.by_last_check.is_linked() || group.mirror.checked != entry.checked) {
    entry.by_last_check.unlink();
    entry.checked = group.mirror.checked;
    if (group.local()) entry.checked == Instant{} ? by_last_check_.push_front(entry) : by_last_check_.push_back(entry);
  }
  count_if_deleted(entry);
  if (group.blank()) groups_.erase(groups_.find(group.id));
}

}  // namespace dogear::groups
