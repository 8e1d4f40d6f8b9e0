#pragma once

#include <algorithm>
#include <set>

#include <absl/container/node_hash_map.h>
#include <boost/intrusive/list.hpp>

#include "proxy/groups/group.h"
#include "proxy/groups/policy/policies.h"
#include "proxy/groups/state/audit.h"

namespace dogear::groups {

// The groups of one log partition, and their timers.
class PartitionGroups {
 public:
  // Recovery: every stored record, then `start`. Throws protocol::Malformed.
  void replay(const storage::Record& record);
  // After a prompt failover no client can have gone on without dogear, so the groups need no comparison with the
  // cluster.
  enum class Start { after_outage, after_prompt_failover };
  void start(StepContext& step, Start kind = Start::after_outage);
  bool has_uncompared() const {
    return std::ranges::any_of(needing_mirror_, [](const Entry& entry) { return entry.group.mirror.uncompared; });
  }
  void restart_sessions(StepContext& step);

  // Gives `action` the group, which is blank if nothing is known of it.
  template <class Action>
  auto with(const GroupId& id, Action&& action) {
    const Visit visit{*this, entry(id)};
    return action(visit.entry.group);
  }

  // Oldest first. A hash table's order differs from run to run, and a simulation must repeat exactly.
  void each(auto action) { each_in(by_age_, action); }

  // The same for an action that changes nothing, which costs half as much.
  void look_at_each(auto action) const {
    for (const Entry& entry : by_age_) action(entry.group);
  }

  // These cost nothing for the other groups.
  void each_with_members(auto action) { each_in(with_members_, action); }
  void each_needing_mirror(auto action) { each_in(needing_mirror_, action); }

  // The local groups, beginning with the one that the mirror checked longest ago, for as long as `action` says true.
  void each_by_last_check(auto action) const {
    for (auto next = by_last_check_.begin(); next != by_last_check_.end() && action(next->group);) ++next;
  }

  // `tick` must be called no later than `wake`.
  Instant wake() const {
    return std::min({next_expiry_, next_thinning_, timers_.empty() ? never : timers_.begin()->first});
  }
  void tick(StepContext& step);

  // Ends every step: adds its events to the timelines and the audit, and counts what the history has grown by.
  void update_timelines(StepContext& step) {
    if (!step.effects.events.empty() || step.effects.history_bytes > 0) follow_effects(step);
    for (const storage::AuditRecord& entry : step.effects.audit) audit_.add(step, entry);
  }
  const Audit& audit() const { return audit_; }
  size_t history_bytes() const { return history_bytes_ + deleted_bytes_; }

  const Policies& policies() const { return policies_; }
  bool change_policy(StepContext& step, const PolicyChange& change);
  void replace_policies(StepContext& step, const Policies& policies);

  // With Settings::compares_policies, `tick` leaves expiry to whoever compares this partition's policies with the
  // others' after it has come due. `never` while it is not due.
  Instant expiry_due_since() const { return expiry_due_since_; }
  void expire_offsets(StepContext& step);

  // The batch numbers of imports that have not ended.
  const std::set<int64_t>& open_imports() const { return open_imports_; }
  void set_import_open(StepContext& step, int64_t batch, bool open);

  // One setting for all of dogear, which every partition keeps under the empty group id.
  bool adoptions_stopped() const { return adoptions_stopped_; }
  void stop_adoptions(StepContext& step, bool stopped);

 private:
  using Hook = boost::intrusive::list_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

  struct Entry {
    explicit Entry(const GroupId& id) : group(id) {}

    Hook by_age;
    Hook with_members;
    Hook needing_mirror;
    Hook by_last_check;
    Hook deleted;
    Instant checked;             // its place in by_last_check_
    size_t deleted_bytes = 0;    // its part of deleted_bytes_
    Instant timer = never;       // its place in timers_
    uint32_t policies_seen = 0;  // the value of policy_changes_ when the group was last matched with them
    Group group;
  };

  template <Hook Entry::* hook>
  using List = boost::intrusive::list<Entry, boost::intrusive::member_hook<Entry, Hook, hook>,
                                      boost::intrusive::constant_time_size<false>>;

  // Brackets each use of a group. It applies any new policies first. Afterwards it updates the group's timer and its
  // places in the lists, and drops the group if it is blank.
  struct Visit {
    PartitionGroups& owner;
    Entry& entry;

    Visit(PartitionGroups& all, Entry& one) : owner(all), entry(one) {
      if (one.policies_seen != all.policy_changes_ && one.group.local()) all.match_policies(one);
    }
    Visit(Visit&&) = delete;
    ~Visit() { owner.settle(entry); }
  };

  void each_in(auto& list, auto& action) {
    for (auto next = list.begin(); next != list.end();) {
      const Visit visit{*this, *next++};
      action(visit.entry.group);
    }
  }

  Entry& entry(const GroupId& id) {
    const auto [found, is_new] = groups_.try_emplace(id, id);
    if (is_new) by_age_.push_back(found->second);
    return found->second;
  }
  void apply(const storage::Stored<storage::AdoptionsStoppedRecord>& stored) {
    adoptions_stopped_ = stored.bytes.has_value();
  }
  void apply(const storage::Stored<storage::PoliciesRecord>& stored) {
    policies_.apply(stored.bytes);
    ++policy_changes_;
  }
  void apply(const storage::Stored<storage::OpenImportRecord, storage::BatchKey>& stored);
  void apply(const storage::Stored<storage::AuditRecord, storage::NumberKey>& stored) {
    audit_.apply(stored.key.number, stored.bytes);
  }
  void match_policies(Entry& entry) const;
  void follow_policies(const StepContext& step);
  void settle(Entry& entry);
  void follow_effects(StepContext& step);
  void count_if_deleted(Entry& entry);
  void forget_oldest_deleted(StepContext& step);
  void thin_history(StepContext& step);

  absl::node_hash_map<GroupId, Entry> groups_;
  List<&Entry::by_age> by_age_;
  List<&Entry::with_members> with_members_;
  List<&Entry::needing_mirror> needing_mirror_;
  List<&Entry::by_last_check> by_last_check_;
  List<&Entry::deleted> deleted_;  // groups that are gone, but for their history
  std::set<std::pair<Instant, GroupId>> timers_;
  Instant next_expiry_ = never;
  Instant expiry_due_since_ = never;
  bool adoptions_stopped_ = false;
  Policies policies_;
  uint32_t policy_changes_ = 0;
  std::set<int64_t> open_imports_;
  Audit audit_;

  Instant next_thinning_ = never;
  size_t history_bytes_ = 0;
  size_t deleted_bytes_ = 0;  // what the groups in `deleted_` take beyond `history_bytes_`
  int history_pressure_ = 0;  // rises while the history lacks room; see `depth_under`
};

}  // namespace dogear::groups
