// Commands with which a test waits, reads what has happened, and saves and restores offsets.
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "protocol/text.h"
#include "proxy/admin/url.h"
#include "proxy/cli/api_client.h"
#include "proxy/cli/cells.h"
#include "proxy/cli/command.h"
#include "proxy/cli/table.h"
#include "proxy/cli/time_text.h"

namespace dogear::cli {
namespace {

namespace json = boost::json;

void read_position(const std::string& text, json::object& body) {
  const std::vector<std::string> parts = absl::StrSplit(text, ':');
  int32_t partition = 0;
  int64_t offset = 0;
  if (parts.size() != 3 || !absl::SimpleAtoi(parts[1], &partition) || !absl::SimpleAtoi(parts[2], &offset)) {
    throw std::invalid_argument(fmt::format("--committed: {} is not TOPIC:PARTITION:OFFSET", protocol::quoted(text)));
  }
  body["topic"] = parts[0];
  body["partition"] = partition;
  body["offset"] = offset;
}

void wait(const ApiClient& api, const Arguments& given) {
  const std::array conditions{given.has("--members"), given.has("--committed"), given.has("--no-lag"),
                              given.has("--rule")};
  if (std::ranges::count(conditions, true) != 1)
    throw std::invalid_argument("wait needs one of --members, --committed, --no-lag and --rule");
  if (given.has("GROUP") == given.has("--rule")) throw std::invalid_argument("wait needs either a GROUP or --rule");
  if (given.has("--hits") && !given.has("--rule")) throw std::invalid_argument("--hits goes with --rule");
  if (given.has("--topic") && !given.has("--no-lag")) throw std::invalid_argument("--topic goes with --no-lag");
  json::object body;
  if (given.has("--timeout")) body["timeout_ms"] = parse_duration(given.at("--timeout")).count();
  if (given.has("--members")) body["members"] = given.number("--members");
  if (given.has("--committed")) read_position(given.at("--committed"), body);
  if (given.has("--no-lag")) body["no_lag"] = true;
  if (given.has("--topic")) body["topic"] = given.at("--topic");
  if (given.has("--rule")) body["id"] = given.at("--rule");
  if (given.has("--hits")) body["hits"] = given.number("--hits");
  api.ask({"POST", (given.has("--rule") ? "faults" : group_path(given.at("GROUP"))) + "/wait", json::serialize(body)},
          show_result);
}

void show_record(const json::object& answer) {
  std::vector<Row> rows{{"NUMBER", "TIME", "KIND", "CLIENT", "OUTCOME", "WHAT"}};
  for (const json::value& entry : answer.at("entries").as_array()) {
    std::vector<std::string> what;
    for (const json::value& one : entry.at("offsets").as_array()) {
      what.push_back(fmt::format("{}:{}:{}", cell(one.at("topic")), cell(one.at("partition")), cell(one.at("offset"))));
    }
    if (entry.at("kind") == "fault") what.push_back(cell(entry.at("api")) + ", by rule");
    if (!entry.at("text").is_null()) what.push_back(cell(entry.at("text")));
    rows.push_back({cell(entry.at("number")), time_cell(entry.at("time_ms")), cell(entry.at("kind")),
                    cell(entry.at("client_id")), cell(entry.at("outcome")), fmt::to_string(fmt::join(what, " "))});
  }
  print_table(rows);
}

void record(const ApiClient& api, const Arguments& given) {
  const std::string path = group_path(given.at("GROUP")) + "/record";
  if (given.has("--clear")) return api.ask({"DELETE", path}, show_result);
  api.ask({"GET", path + (given.has("--after") ? fmt::format("?after={}", given.number("--after")) : "")}, show_record);
}

std::string name_query(const Arguments& given) { return "?name=" + admin::percent_encode(given.at("NAME")); }

void save(const ApiClient& api, const Arguments& given) {
  api.ask({"POST", "snapshots" + name_query(given) +
                       (given.has("--group") ? "&group=" + admin::percent_encode(given.at("--group")) : "")},
          show_result);
}

void restore(const ApiClient& api, const Arguments& given) {
  api.ask({"POST", "snapshots/restore" + name_query(given)}, show_result);
}
void remove(const ApiClient& api, const Arguments& given) {
  api.ask({"DELETE", "snapshots" + name_query(given)}, show_result);
}

void list_snapshots(const ApiClient& api, const Arguments&) {
  api.ask({"GET", "snapshots"}, [](const json::object& answer) {
    std::vector<Row> rows{{"NAME", "GROUP", "SAVED", "OFFSETS"}};
    for (const json::value& one : answer.at("snapshots").as_array()) {
      rows.push_back(
          {cell(one.at("name")), cell(one.at("group")), time_cell(one.at("time_ms")), cell(one.at("offsets"))});
    }
    print_table(rows);
  });
}

}  // namespace

Command wait_command() {
  return {"wait",
          "Wait for a group or a fault rule, in place of a sleep",
          wait,
          {optional_group(),
           {"--members", "Until it is stable with this many members", "N"},
           {"--committed", "Until it has committed this offset, or a later one", "TOPIC:PARTITION:OFFSET"},
           {"--no-lag", "Until it has committed the ends of its topics"},
           {"--topic", "Of this topic alone", "TOPIC"},
           {"--rule", "Until this rule has fired", "ID"},
           {"--hits", "This many times [1]", "N"},
           {"--timeout", "Then fail, and say what the state was [30s]", "DURATION"}}};
}

Command record_command() {
  return {"record",
          "Show a group's commits and events in order, for a test",
          record,
          {required_group(), {"--after", "Only entries after this one", "NUMBER"}, {"--clear", "Forget them instead"}}};
}

std::vector<Command> snapshot_commands() {
  const Parameter name{"NAME", "The snapshot's name", "", Parameter::Count::required};
  return {
      {"save", "Save the local groups' offsets, in memory", save, {name, {"--group", "Only this group's", "GROUP"}}},
      {"restore", "Put them back exactly, making any members rejoin", restore, {name}},
      {"list", "List the snapshots", list_snapshots},
      {"delete", "Forget a snapshot", remove, {name}},
  };
}

}  // namespace dogear::cli
