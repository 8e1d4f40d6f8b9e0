// Commands for groups' policies. `dogear retention` handles only that one setting.
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "proxy/admin/http/url.h"
#include "proxy/cli/client/api_client.h"
#include "proxy/cli/commands/command.h"
#include "proxy/cli/output/cells.h"
#include "proxy/cli/output/table.h"
#include "proxy/config/time_text.h"

namespace dogear::cli {

using namespace config;

namespace {

namespace json = boost::json;

std::vector<Row> rule_rows(const json::value& rules) {
  std::vector<Row> rows{{"PATTERN", "RETENTION"}};
  for (const json::value& rule : rules.as_array())
    rows.push_back({cell(rule.at("pattern")), retention_cell(rule.at("retention_ms"))});
  return rows;
}

std::vector<Row> policy_rows(const json::value& policies) {
  std::vector<Row> rows{{"PATTERN", "CALM", "RETENTION", "NEW-PARTITIONS", "START", "FOREIGN-COMMITS"}};
  for (const json::value& policy : policies.as_array()) {
    const auto setting = [&](const char* name, std::string (*as_cell)(const json::value&)) {
      return policy.as_object().contains(name) ? as_cell(policy.at(name)) : "-";
    };
    rows.push_back({cell(policy.at("pattern")), setting("calm_ms", grace_cell), setting("retention_ms", retention_cell),
                    setting("new_partitions", cell), setting("start", word_or_time_cell),
                    setting("foreign_commits", cell)});
  }
  return rows;
}

void show_policies(const json::object& answer) {
  const bool all_settings = answer.contains("policies");
  const char* list = all_settings ? "policies" : "rules";
  const auto rows_of = all_settings ? policy_rows : rule_rows;
  const json::value& usual = answer.at(all_settings ? "default_retention_ms" : "default_ms");
  std::vector<Row> rows = rows_of(answer.at(list));
  rows.push_back(all_settings ? Row{"(default)", "off", retention_cell(usual), "off", "off", "off"}
                              : Row{"(default)", retention_cell(usual)});
  print_table(rows);
  if (usual.is_null()) {
    fmt::print(
        "\nThe brokers' offsets.retention.minutes cannot be read, so offsets expire only by {}. Allow dogear's own\n"
        "client DESCRIBE_CONFIGS on the cluster, or set offsets.retention.minutes under [coordinator].\n",
        list);
  }
  if (!answer.contains("differences")) return;  // an older server does not compare
  for (const json::value& other : answer.at("differences").as_array()) {
    fmt::print("\nThe {} differ in partitions {} of the log, until dogear has reconciled them:\n", list,
               json::serialize(other.at("partitions")));
    print_table(rows_of(other.at(list)));
  }
  if (const json::value& error = answer.at("comparison_error"); !error.is_null()) {
    fmt::print("\nThe {} may differ in other partitions of the log, which cannot be compared: {}\n", list,
               printable(cell(error)));
  }
}

json::value retention_in(const std::string& text) {
  return text == "forever" ? json::value() : json::value(parse_duration(text).count());
}

std::string word_among(const Arguments& given, const std::string& flag, const std::vector<std::string>& words) {
  if (std::ranges::find(words, given.at(flag)) != words.end()) return given.at(flag);
  throw std::invalid_argument(fmt::format("{} takes {}", flag, fmt::join(words, " or ")));
}

// Says how a time was understood, since a missing zone is an easy mistake.
json::value start_setting(const std::string& text) try {
  if (text == "earliest" || text == "latest" || text == "off") return json::string(text);
  const Moment now = std::chrono::floor<Milliseconds>(std::chrono::system_clock::now());
  const Moment time = parse_time(text, now);
  fmt::print(stderr, "The start is {}{}.\n", exact_time(time),
             time > now ? ", which is still to come; until then, groups start at the end" : "");
  return std::max<int64_t>(time.time_since_epoch().count(), 1);
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument(fmt::format("--start takes earliest, latest, off or a time: {}", error.what()));
}

void list_policies(const ApiClient& api, const Arguments&) { api.ask({"GET", "policies"}, show_policies); }
void list_retention(const ApiClient& api, const Arguments&) { api.ask({"GET", "retention"}, show_policies); }

void set_policy(const ApiClient& api, const Arguments& given) {
  json::object policy{{"pattern", given.at("PATTERN")}};
  if (const auto grace = given.find("--calm")) policy["calm_ms"] = grace == "off" ? 0 : parse_duration(*grace).count();
  if (const auto retention = given.find("--retention")) policy["retention_ms"] = retention_in(*retention);
  if (given.has("--new-partitions"))
    policy["new_partitions"] = word_among(given, "--new-partitions", {"earliest", "off"});
  if (const auto start = given.find("--start")) policy["start"] = start_setting(*start);
  if (given.has("--foreign-commits"))
    policy["foreign_commits"] = word_among(given, "--foreign-commits", {"record", "ignore", "off"});
  if (policy.size() == 1)
    throw std::invalid_argument("policy set needs --calm, --retention, --new-partitions, --start or --foreign-commits");
  api.ask({"POST", "policies", json::serialize(policy)}, show_result);
}

void set_rule(const ApiClient& api, const Arguments& given) {
  const json::object rule{{"pattern", given.at("PATTERN")}, {"retention_ms", retention_in(given.at("DURATION"))}};
  api.ask({"POST", "retention", json::serialize(rule)}, show_result);
}

void remove_policy(const ApiClient& api, const Arguments& given) {
  api.ask({"DELETE", "policies?pattern=" + admin::percent_encode(given.at("PATTERN"))}, show_result);
}

void remove_retention(const ApiClient& api, const Arguments& given) {
  api.ask({"DELETE", "retention?pattern=" + admin::percent_encode(given.at("PATTERN"))}, show_result);
}

Parameter group_pattern() {
  return {"PATTERN", "A group's id, or a shell pattern such as 'batch-*'", "", Parameter::Count::required};
}

}  // namespace

std::vector<Command> policy_commands() {
  return {
      {"list", "List the policies and the defaults", list_policies},
      {"set",
       "Add or change settings; for each, a group's own id wins, then the longest pattern",
       set_policy,
       {group_pattern(),
        {"--calm", "How long a member's partitions wait for its replacement, without a rebalance: 1s to 1h, or 'off'",
         "GRACE"},
        {"--retention", "How long an idle group keeps its offsets: 12h, 30d, or 'forever'", "DURATION"},
        {"--new-partitions", "Where it starts on a partition that is added to a topic that it reads", "earliest|off"},
        {"--start", "Where it starts without an offset, whatever auto.offset.reset says", "earliest|latest|off|TIME"},
        {"--foreign-commits", "What to do with a member's commit for a partition that it does not own",
         "record|ignore|off"}}},
      {"remove", "Remove all settings of a pattern", remove_policy, {group_pattern()}},
  };
}

std::vector<Command> retention_commands() {
  const Parameter duration{"DURATION", "Such as 12h, 30d or P30D, or 'forever'", "", Parameter::Count::required};
  return {
      {"list", "List the rules and the default", list_retention},
      {"set",
       "Add or change a rule; a group's own id wins, then the longest pattern",
       set_rule,
       {group_pattern(), duration}},
      {"remove", "Remove a rule", remove_retention, {group_pattern()}},
  };
}

}  // namespace dogear::cli
