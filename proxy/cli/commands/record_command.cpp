// The command with which a test reads what has happened to a group.
#include <fmt/format.h>

#include "proxy/cli/client/api_client.h"
#include "proxy/cli/commands/command.h"
#include "proxy/cli/output/cells.h"
#include "proxy/cli/output/table.h"

namespace dogear::cli {
namespace {

namespace json = boost::json;

void show_record(const json::object& answer) {
  std::vector<Row> rows{{"NUMBER", "TIME", "KIND", "CLIENT", "OUTCOME", "WHAT"}};
  for (const json::value& entry : answer.at("entries").as_array()) {
    std::vector<std::string> what;
    for (const json::value& one : entry.at("offsets").as_array()) {
      what.push_back(fmt::format("{}:{}:{}", cell(one.at("topic")), cell(one.at("partition")), cell(one.at("offset"))));
    }
    if (const json::value* partitions = entry.as_object().if_contains("partitions")) {
      for (const json::value& one : partitions->as_array())
        what.push_back(cell(one.at("topic")) + ":" + cell(one.at("partition")));
    }
    if (entry.at("kind") == "fault") what.push_back("in " + cell(entry.at("api")) + ", by rule");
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

}  // namespace

Command record_command() {
  return {"record",
          "Show a group's commits and events in order, for a test",
          record,
          {required_group(), {"--after", "Only entries after this one", "NUMBER"}, {"--clear", "Forget them instead"}}};
}

}  // namespace dogear::cli
