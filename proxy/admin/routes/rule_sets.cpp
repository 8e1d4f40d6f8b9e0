#include "proxy/admin/routes/rule_sets.h"

#include <boost/json/value_to.hpp>

#include "proxy/admin/routes/instances.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace coordinator;
using groups::RetentionRules;

namespace {

RuleSet rule_set_from(const json::value& set) {
  std::vector<RetentionRules::Rule> rules;
  for (const json::value& rule : set.at("rules").as_array()) {
    const json::value& time = rule.at("retention_ms");
    rules.push_back({std::string(rule.at("pattern").as_string()),
                     time.is_null() ? RetentionRules::Rule::for_ever : time.to_number<int64_t>()});
  }
  return {{std::move(rules), set.at("version").to_number<int64_t>()},
          json::value_to<std::vector<int32_t>>(set.at("partitions"))};
}

}  // namespace

json::array rules_as_json(const RetentionRules& rules) {
  json::array rows;
  for (const RetentionRules::Rule& rule : rules.rules()) {
    rows.push_back(
        json::object{{"pattern", json_text(rule.pattern)},
                     {"retention_ms", rule.milliseconds < 0 ? json::value() : json::value(rule.milliseconds)}});
  }
  return rows;
}

json::object own_rule_sets(const Call& call) {
  json::array rows;
  for (const RuleSet& one : read_rule_sets(call.job)) {
    rows.push_back(json::object{{"version", one.rules.version()},
                                {"rules", rules_as_json(one.rules)},
                                {"partitions", json::array(one.partitions.begin(), one.partitions.end())}});
  }
  return {{"sets", std::move(rows)}};
}

std::vector<RuleSet> gather_rule_sets(const Services& services) {
  try {
    const json::object answer = gather_for_dogear(rule_sets_step, services, "");
    std::vector<RuleSet> sets;
    std::ranges::transform(answer.at("sets").as_array(), std::back_inserter(sets), rule_set_from);
    return sets;
  } catch (const Refusal& refusal) {
    if (refusal.kind != Refusal::not_found) throw;
    throw Refusal(Refusal::unavailable, "another instance runs an older release");
  }
}

}  // namespace dogear::admin
