#pragma once

#include "proxy/groups/common/guard_rails.h"
#include "proxy/groups/common/step_context.h"
#include "proxy/groups/offsets/retention.h"

namespace dogear::groups {

using storage::Policy;

struct PolicyChange {
  enum class Kind {
    set,  // the settings that `policy` has; the pattern's others stay
    remove,
    remove_retention,
  };

  Kind kind = Kind::set;
  Policy policy;
};

// Operators' settings for groups, by pattern. For each setting, the policy that is the group's id wins, and then the
// one with the longest pattern.
class Policies {
 public:
  using Setting = std::optional<int64_t> Policy::*;

  static constexpr std::array all_settings{&Policy::retention_ms, &Policy::calm_ms, &Policy::new_partitions,
                                           &Policy::start, &Policy::foreign_commits};
  static constexpr size_t max_policies = 1000;

  Policies() = default;
  Policies(std::vector<Policy> policies, int64_t version);

  // Each log partition stores its own copy of the policies. Given at least one copy, this returns what all should have.
  // The highest version wins. If several copies have it and differ, each pattern gets the retention that keeps offsets
  // longer, and the higher value of each other setting. Throws std::runtime_error if that depends on the brokers'
  // retention, and that is unknown.
  static Policies reconcile(const std::vector<Policies>& all, const Settings& settings);

  void apply(std::optional<std::string_view> value);

  // False if there is nothing to remove, or no room.
  bool change(StepContext& step, const PolicyChange& change);

  void write(StepContext& step) const;

  // The policy from which the group has that setting, if any.
  const Policy* find(const GroupId& group, Setting setting) const;
  Retention retention_of(const GroupId& group, const Settings& settings) const;
  std::chrono::milliseconds grace_of(const GroupId& group) const;
  GuardRails guard_rails_of(const GroupId& group) const;

  // How often offsets must be looked at.
  std::chrono::milliseconds expiry_interval(const Settings& settings) const;

  const std::vector<Policy>& all() const { return policies_; }
  int64_t version() const { return version_; }

  friend bool operator==(const Policies&, const Policies&) = default;

 private:
  int64_t value_of(const GroupId& group, Setting setting) const;  // `off` without a policy
  void tidy();

  std::vector<Policy> policies_;  // the longest first
  int64_t version_ = 0;
};

}  // namespace dogear::groups
