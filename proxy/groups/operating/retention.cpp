#include "proxy/groups/operating/retention.h"

#include <fnmatch.h>

#include <algorithm>

#include "storage/key_value.h"

namespace dogear::groups {

using namespace std::chrono_literals;
using std::chrono::milliseconds;
using storage::RetentionRecord;

void RetentionRules::apply(std::optional<std::string_view> value) {
  rules_ = value ? storage::decode_value<RetentionRecord>(*value).rules : std::vector<Rule>{};
}

bool RetentionRules::set(Turn& turn, const std::string& pattern, std::optional<int64_t> time) {
  const bool existed = std::erase_if(rules_, [&](const Rule& rule) { return rule.pattern == pattern; }) > 0;
  if (!existed && (!time || rules_.size() == most_rules)) return false;
  if (time) rules_.push_back({pattern, *time});
  std::ranges::sort(rules_, {}, [](const Rule& rule) {
    return std::pair{-std::ssize(rule.pattern), std::string_view(rule.pattern)};
  });
  rules_.empty() ? storage::add_tombstone<RetentionRecord>(turn.effects.change, {})
                 : storage::add_value(turn.effects.change, RetentionRecord{rules_}, {});
  return true;
}

Retention RetentionRules::of(const GroupId& group, const Settings& settings) const {
  auto rule = std::ranges::find(rules_, group.text, &Rule::pattern);
  if (rule == rules_.end()) {
    rule = std::ranges::find_if(
        rules_, [&](const Rule& one) { return fnmatch(one.pattern.c_str(), group.text.c_str(), 0) == 0; });
  }
  if (rule == rules_.end())
    return settings.knows_offsets_retention ? Retention{settings.offsets_retention} : Retention{};
  return {rule->milliseconds == Rule::for_ever ? std::nullopt : std::optional{milliseconds{rule->milliseconds}}, true};
}

milliseconds RetentionRules::check_interval(const Settings& settings) const {
  milliseconds interval = settings.retention_check_interval;
  for (const Rule& rule : rules_) {
    if (rule.milliseconds != Rule::for_ever)
      interval = std::min(interval, std::max(milliseconds{rule.milliseconds / 10}, 1000ms));
  }
  return interval;
}

}  // namespace dogear::groups
