// Commands for how long groups keep their offsets.
#include <boost/json/serialize.hpp>
#include <fmt/core.h>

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

std::string retention_cell(const json::value& milliseconds) {
  return milliseconds.is_null() ? "forever" : exact_duration(Milliseconds(milliseconds.to_number<int64_t>()));
}

std::vector<Row> rule_rows(const json::value& rules) {
  std::vector<Row> rows{{"PATTERN", "RETENTION"}};
  for (const json::value& rule : rules.as_array())
    rows.push_back({cell(rule.at("pattern")), retention_cell(rule.at("retention_ms"))});
  return rows;
}

void show_retention(const json::object& answer) {
  std::vector<Row> rows = rule_rows(answer.at("rules"));
  rows.push_back({"(default)", retention_cell(answer.at("default_ms"))});
  print_table(rows);
  if (answer.at("default_ms").is_null()) {
    fmt::print(
        "\nThe brokers' offsets.retention.minutes cannot be read, so offsets expire only by rules. Allow dogear's own\n"
        "client DESCRIBE_CONFIGS on the cluster, or set offsets.retention.minutes under [coordinator].\n");
  }
  if (!answer.contains("differences")) return;  // an older server does not compare
  for (const json::value& other : answer.at("differences").as_array()) {
    fmt::print("\nThe rules differ in partitions {} of the log, until dogear has reconciled them:\n",
               json::serialize(other.at("partitions")));
    print_table(rule_rows(other.at("rules")));
  }
  if (const json::value& error = answer.at("comparison_error"); !error.is_null()) {
    fmt::print("\nThe rules may differ in other partitions of the log, which cannot be compared: {}\n",
               printable(cell(error)));
  }
}

void list_retention(const ApiClient& api, const Arguments&) { api.ask({"GET", "retention"}, show_retention); }

void set_rule(const ApiClient& api, const Arguments& given) {
  json::object rule{{"pattern", given.at("PATTERN")}, {"retention_ms", nullptr}};
  if (given.at("DURATION") != "forever") rule["retention_ms"] = parse_duration(given.at("DURATION")).count();
  api.ask({"POST", "retention", json::serialize(rule)}, show_result);
}

void remove_retention(const ApiClient& api, const Arguments& given) {
  api.ask({"DELETE", "retention?pattern=" + admin::percent_encode(given.at("PATTERN"))}, show_result);
}

}  // namespace

std::vector<Command> retention_commands() {
  using enum Parameter::Count;
  const Parameter pattern{"PATTERN", "A group's id, or a shell pattern such as 'batch-*'", "", required};
  const Parameter duration{"DURATION", "Such as 12h, 30d or P30D, or 'forever'", "", required};
  return {
      {"list", "List the rules and the default", list_retention},
      {"set", "Add or change a rule; a group's own id wins, then the longest pattern", set_rule, {pattern, duration}},
      {"remove", "Remove a rule", remove_retention, {pattern}},
  };
}

}  // namespace dogear::cli
