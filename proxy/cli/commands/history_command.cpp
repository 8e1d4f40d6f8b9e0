// The command that shows where a group's offsets have been.
#include <fmt/format.h>

#include "proxy/cli/client/api_client.h"
#include "proxy/cli/commands/command.h"
#include "proxy/cli/output/cells.h"
#include "proxy/cli/output/table.h"
#include "proxy/config/time_text.h"

namespace dogear::cli {

using namespace config;

namespace {

namespace json = boost::json;

// To the millisecond, so that it can be given to "offsets restore".
std::string exact_time_cell(const json::value& time) {
  return exact_time(Moment(Milliseconds(time.to_number<int64_t>())));
}

void show_history(const json::object& answer) {
  std::vector<Row> rows{{"NUMBER", "TIME", "KIND", "TOPIC", "PARTITION", "BEFORE", "OFFSET", "BY", "NOTE"}};
  for (const json::value& entry : answer.at("entries").as_array()) {
    const std::string number = cell(entry.at("number"));
    const std::string time = exact_time_cell(entry.at("time_ms"));
    const std::string kind =
        cell(entry.at("kind")) + (entry.at("undoes").is_null() ? "" : " of " + cell(entry.at("undoes")));
    const json::array& offsets = entry.at("offsets").as_array();
    const json::value* note = entry.as_object().if_contains("note");
    const std::string remark = note != nullptr && !note->is_null() ? cell(*note) : "";
    if (offsets.empty()) rows.push_back({number, time, kind, "-", "-", "-", "-", cell(entry.at("by")), remark});
    for (const json::value& one : offsets) {
      rows.push_back({number, time, kind, cell(one.at("topic")), cell(one.at("partition")), cell(one.at("before")),
                      cell(one.at("offset")), cell(entry.at("by")), remark});
    }
  }
  print_table(rows);
  fmt::print("\n");
  if (!answer.at("since_ms").is_null())
    fmt::print("'offsets restore' can go back to {}.\n", exact_time_cell(answer.at("since_ms")));
  const json::value& undoable = answer.at("undoable");
  fmt::print("'offsets undo' {}.\n",
             undoable.is_null() ? "has nothing to reverse" : "would reverse number " + cell(undoable));
}

void history(const ApiClient& api, const Arguments& given) {
  const char* query = given.has("--samples") ? "" : "?samples=false";
  api.ask({"GET", group_path(given.at("GROUP")) + "/history" + query}, show_history);
}

}  // namespace

Command history_command() {
  return {"history",
          "Show what has changed a group's offsets other than its progress, and its pauses, drains and odd commits",
          history,
          {required_group(), {"--samples", "Also where its offsets were in between"}}};
}

}  // namespace dogear::cli
