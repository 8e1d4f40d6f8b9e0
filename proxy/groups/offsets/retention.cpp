#include "proxy/groups/offsets/retention.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "storage/records/key_value.h"

namespace dogear::groups {

using namespace std::chrono_literals;
using std::chrono::milliseconds;
using storage::RetentionRecord;

RetentionRules::RetentionRules(std::vector<Rule> rules, int64_t version) : rules_(std::move(rules)), version_(version) {
  sort();
}

RetentionRules RetentionRules::reconcile(const std::vector<RetentionRules>& all, const Settings& settings) {
  const int64_t version = std::ranges::max(all, {}, &RetentionRules::version).version();
  std::vector<RetentionRules> newest = all;
  std::erase_if(newest, [&](const RetentionRules& one) { return one.version() != version; });
  if (std::ranges::count(newest, newest.front()) == std::ssize(newest)) return newest.front();

  // Whether a rule keeps offsets for longer than having none depends on that.
  if (!settings.knows_offsets_retention)
    throw std::runtime_error("they differ, and the brokers' retention is unknown; set one of the rules again");

  // A rule stays unless another partition keeps a group that is named as its pattern for longer.
  std::map<std::string, Rule> kept;
  for (const RetentionRules& one : newest) {
    for (const Rule& rule : one.rules()) {
      const auto keeps_longer = [&](const RetentionRules& other) {
        return other.of(GroupId{rule.pattern}, settings).time.value_or(milliseconds::max()).count() > rule.milliseconds;
      };
      if (rule.milliseconds == Rule::for_ever || std::ranges::none_of(newest, keeps_longer)) kept[rule.pattern] = rule;
    }
  }
  std::vector<Rule> rules;
  rules.reserve(kept.size());
  for (auto& [pattern, rule] : kept) rules.push_back(std::move(rule));
  return {std::move(rules), version};
}

void RetentionRules::apply(std::optional<std::string_view> value) {
  RetentionRecord record = value ? storage::decode_value<RetentionRecord>(*value) : RetentionRecord{};
  *this = {std::move(record.rules), record.version.value_or(0)};
}

bool RetentionRules::set(StepContext& step, const std::string& pattern, std::optional<int64_t> time) {
  const bool existed = std::erase_if(rules_, [&](const Rule& rule) { return rule.pattern == pattern; }) > 0;
  if (!existed && (!time || rules_.size() >= max_rules)) return false;
  if (time) rules_.push_back({pattern, *time});
  sort();
  ++version_;
  write(step);
  return true;
}

// Even without rules it is a value, whose version outranks a partition that has missed the last removal.
void RetentionRules::write(StepContext& step) const {
  storage::add_value(step.effects.change, RetentionRecord{rules_, version_}, {});
}

void RetentionRules::sort() {
  std::ranges::sort(rules_, {}, [](const Rule& rule) {
    return std::pair{-std::ssize(rule.pattern), std::string_view(rule.pattern)};
  });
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
