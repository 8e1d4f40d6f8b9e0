// The routes that show and change the retention rules.
#include <spdlog/spdlog.h>

#include "protocol/text.h"
#include "proxy/admin/routes/body.h"
#include "proxy/admin/routes/rule_sets.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace coordinator;

namespace {

json::object list_retention(const Call& call) {
  const RetentionSettings settings = read_retention(call.job);
  return {{"default_ms", or_null(settings.without_rule)}, {"rules", rules_as_json(settings.rules)}};
}

// The answer has the first partition's rules. This adds the partitions that have others.
HttpResponse add_differences(const Call& call, json::object answer) {
  json::array differences;
  try {
    const std::vector<RuleSet> sets = gather_rule_sets(call.services);
    const auto first = std::ranges::find(sets, 0, [](const RuleSet& one) { return one.partitions.front(); });
    if (first == sets.end()) throw NotCoordinator();
    answer["rules"] = rules_as_json(first->rules);
    for (const RuleSet& one : sets) {
      if (one.rules.rules() == first->rules.rules()) continue;
      differences.push_back(json::object{{"partitions", json::array(one.partitions.begin(), one.partitions.end())},
                                         {"rules", rules_as_json(one.rules)}});
    }
    answer["comparison_error"] = nullptr;
  } catch (const std::runtime_error& error) {
    answer["comparison_error"] = json_text(error.what());
  }
  answer["differences"] = std::move(differences);
  return json_response(answer);
}

json::object set_rule(const Call& call) {
  const Fields body = Fields::of_body(call, {"pattern", "retention_ms"});
  const std::string pattern = body.text("pattern");
  if (!body.all().contains("retention_ms"))
    throw Refusal(Refusal::invalid, "retention_ms is missing; null keeps offsets for ever");
  const int64_t time =
      body.has("retention_ms") ? body.number("retention_ms", 1000, ages) : groups::RetentionRules::Rule::for_ever;
  set_retention(call.job, pattern, time);
  spdlog::info("by {}: the retention of {} is {}", protocol::quoted(call.request.caller), protocol::quoted(pattern),
               time < 0 ? "for ever" : fmt::format("{} ms", time));
  return {{"result", "the rule is set"}};
}

json::object remove_retention(const Call& call) {
  return {{"removed", set_retention(call.job, call.parameter("pattern"), std::nullopt)}};
}

HttpResponse finish_removal(const Call& /*call*/, json::object answer) {
  if (answer["removed"].to_number<int64_t>() == 0) throw Refusal(Refusal::not_found, "no rule has that pattern");
  return json_response({{"result", "the rule is removed"}});
}

using enum Route::Reach;

}  // namespace

std::span<const Route> retention_routes() {
  static constexpr auto routes = std::to_array<Route>({
      {"GET", "v1/retention", owner, list_retention, add_differences},  // of the empty group id
      {"POST", "v1/retention", everywhere, set_rule},
      {"DELETE", "v1/retention", everywhere, remove_retention, finish_removal},
      rule_sets_step,
  });
  return routes;
}

}  // namespace dogear::admin
