// Commands that show how groups are getting on: their lag, their rebalances, and where their offsets have been.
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

std::vector<std::string> remarks(const json::value& group) {
  std::vector<std::string> all;
  if (group.at("paused") == true) all.emplace_back("paused");
  if (const json::value* paused = group.as_object().if_contains("paused_partitions"); paused != nullptr && *paused != 0)
    all.push_back("paused partitions: " + cell(*paused));
  if (!group.at("conflict").is_null()) all.push_back("CONFLICT: " + cell(group.at("conflict")));
  for (const json::value& warning : group.at("warnings").as_array()) all.push_back(cell(warning.at("text")));
  return all;
}

void warn_if_stale(const json::object& answer) {
  if (const json::value* error = answer.if_contains("error"); error != nullptr && !error->is_null())
    fmt::print(stderr, "dogear: lag may be missing or out of date: {}\n", printable(cell(*error)));
}

void show_all_lag(const json::object& answer) {
  std::vector<Row> rows{{"GROUP", "OWNER", "STATE", "MEMBERS", "STATUS", "LAG", "AGE", "CATCH-UP", "NOTE"}};
  for (const json::value& one : answer.at("groups").as_array()) {
    rows.push_back({cell(one.at("group")), cell(one.at("owner")), cell(one.at("state")), cell(one.at("member_count")),
                    cell(one.at("status")), cell(one.at("lag")), duration_cell(one.at("age_ms")),
                    duration_cell(one.at("catch_up_ms")), fmt::to_string(fmt::join(remarks(one), "; "))});
  }
  print_table(rows);
  warn_if_stale(answer);
}

void show_group_lag(const json::object& group) {
  std::vector<Row> facts{
      {"Group", cell(group.at("group"))},         {"State", cell(group.at("state"))},
      {"Status", cell(group.at("status"))},       {"Lag", cell(group.at("lag"))},
      {"Age", duration_cell(group.at("age_ms"))}, {"Catch-up", duration_cell(group.at("catch_up_ms"))}};
  if (!group.at("expires_ms").is_null()) facts.push_back({"Expires", time_cell(group.at("expires_ms"))});
  for (const std::string& remark : remarks(group)) facts.push_back({"Note", remark});
  print_table(facts);

  std::vector<Row> rows{{"TOPIC", "PARTITION", "OFFSET", "END", "LAG", "AGE", "CATCH-UP", "STATUS", "CLIENT", "HOST"}};
  for (const json::value& one : group.at("partitions").as_array()) {
    const json::value* paused = one.as_object().if_contains("paused");
    rows.push_back({cell(one.at("topic")), cell(one.at("partition")), cell(one.at("offset")), cell(one.at("end")),
                    cell(one.at("lag")), duration_cell(one.at("age_ms")), duration_cell(one.at("catch_up_ms")),
                    paused != nullptr && *paused == true ? "paused" : cell(one.at("status")), cell(one.at("client_id")),
                    cell(one.at("host"))});
  }
  if (rows.size() > 1) {
    fmt::print("\n");
    print_table(rows);
  }
  warn_if_stale(group);
}

std::string who(const json::value& member) {
  return fmt::format("{} (client {} on {})", cell(member.at("id")), cell(member.at("client_id")),
                     cell(member.at("host")));
}

void show_rebalance(const json::value& one, bool is_rebalance) {
  const std::string took = duration_cell(one.at("duration_ms"));
  std::vector<Row> facts{{"Began", time_cell(one.at("began_ms"))},
                         {"Took", one.at("finished") == true ? took : took + ", not finished"},
                         {"Cause", cell(one.at("cause"))}};
  if (!is_rebalance) facts = {{"At", time_cell(one.at("began_ms"))}, {"Change", cell(one.at("cause"))}};
  if (!one.at("member").is_null()) facts.push_back({"Member", who(one.at("member"))});
  for (const json::value& member : one.at("waited_for").as_array()) facts.push_back({"Waited for", who(member)});
  if (is_rebalance) facts.push_back({"Members after", cell(one.at("members"))});
  const json::array& moved = one.at("moved").as_array();
  for (const json::value& move : moved) {
    facts.push_back({"Moved", fmt::format("{}:{} {} -> {}", cell(move.at("topic")), cell(move.at("partition")),
                                          move.at("from").is_null() ? "nobody" : cell(move.at("from")),
                                          move.at("to").is_null() ? "nobody" : cell(move.at("to")))});
  }
  if (const auto count = one.at("moved_count").to_number<size_t>(); count > moved.size())
    facts.push_back({"Moved", fmt::format("and {} more", count - moved.size())});
  print_table(facts);
}

void show_timeline(const json::object& answer) {
  const json::array& rebalances = answer.at("rebalances").as_array();
  if (rebalances.empty()) fmt::print("No rebalances are recorded.\n");
  std::multimap<int64_t, std::pair<const json::value*, bool>> by_time;
  for (const char* list : {"changes", "rebalances"}) {
    if (!answer.contains(list)) continue;
    for (const json::value& one : answer.at(list).as_array())
      by_time.insert({one.at("began_ms").to_number<int64_t>(), {&one, &answer.at(list).as_array() == &rebalances}});
  }
  for (bool is_first = !rebalances.empty(); const auto& [time, entry] : by_time) {
    if (!std::exchange(is_first, false)) fmt::print("\n");
    show_rebalance(*entry.first, entry.second);
  }
}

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

void lag(const ApiClient& api, const Arguments& given) {
  if (!given.has("GROUP")) return api.ask({"GET", "lag"}, show_all_lag);
  api.ask({"GET", group_path(given.at("GROUP")) + "/lag"}, show_group_lag);
}

void timeline(const ApiClient& api, const Arguments& given) {
  api.ask({"GET", group_path(given.at("GROUP")) + "/timeline"}, show_timeline);
}

void history(const ApiClient& api, const Arguments& given) {
  const char* query = given.has("--samples") ? "" : "?samples=false";
  api.ask({"GET", group_path(given.at("GROUP")) + "/history" + query}, show_history);
}

}  // namespace

std::vector<Command> progress_commands() {
  return {
      {"lag", "Show every group's lag and status, or one group's by partition", lag, {optional_group()}},
      {"timeline", "Show a group's recent rebalances, pauses and changes of seats", timeline, {required_group()}},
      {"history",
       "Show a group's resets, skips, deletes, merges, expiries, rewinds, pauses, drains and ignored commits",
       history,
       {required_group(), {"--samples", "Also where its offsets were in between"}}},
  };
}

}  // namespace dogear::cli
