#pragma once

#include <chrono>
#include <optional>

#include "proxy/groups/common/step_context.h"

namespace dogear::groups {

// How long a group's offsets are kept.
struct Retention {
  std::optional<std::chrono::milliseconds> time;  // null is for ever
  bool by_rule = false;                           // which also overrides the time that an old client's commit asks for
};

// Operators' rules, which take the place of the brokers' offsets.retention.minutes.
class RetentionRules {
 public:
  using Rule = storage::RetentionRecord::Rule;

  static constexpr size_t max_rules = 1000;

  RetentionRules() = default;
  RetentionRules(std::vector<Rule> rules, int64_t version);

  // What every partition should have, given what they do have, of which there is at least one. The highest version
  // wins. Where several have it and differ, each pattern gets whichever keeps offsets longer. That cannot be told
  // while the brokers' retention is unknown, and it then throws std::runtime_error.
  static RetentionRules reconcile(const std::vector<RetentionRules>& all, const Settings& settings);

  void apply(std::optional<std::string_view> value);

  // In milliseconds; null removes the pattern's rule. False if that changes nothing, or there is no room.
  bool set(StepContext& step, const std::string& pattern, std::optional<int64_t> time);

  void write(StepContext& step) const;

  // A rule that is the group's id wins, then the longest pattern.
  Retention of(const GroupId& group, const Settings& settings) const;

  // How often offsets must be looked at.
  std::chrono::milliseconds check_interval(const Settings& settings) const;

  const std::vector<Rule>& rules() const { return rules_; }
  int64_t version() const { return version_; }

  friend bool operator==(const RetentionRules&, const RetentionRules&) = default;

 private:
  void sort();

  std::vector<Rule> rules_;  // the longest first
  int64_t version_ = 0;
};

}  // namespace dogear::groups
