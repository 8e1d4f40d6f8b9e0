// The command that shows how far groups are behind.
#include <fnmatch.h>
#include <unistd.h>

#include <set>
#include <thread>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "protocol/text.h"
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
  if (const json::value* left = group.if_contains("retention_left_ms"); left != nullptr && !left->is_null())
    facts.push_back({"Retention", "may delete unread records in " + duration_cell(*left)});
  if (!group.at("expires_ms").is_null()) facts.push_back({"Expires", time_cell(group.at("expires_ms"))});
  for (const std::string& remark : remarks(group)) facts.push_back({"Note", remark});
  print_table(facts);

  std::vector<Row> rows{{"TOPIC", "PARTITION", "OFFSET", "END", "LAG", "AGE", "CATCH-UP", "STATUS", "CLIENT", "HOST"}};
  for (const json::value& one : group.at("partitions").as_array()) {
    rows.push_back({cell(one.at("topic")), cell(one.at("partition")), cell(one.at("offset")), cell(one.at("end")),
                    cell(one.at("lag")), duration_cell(one.at("age_ms")), duration_cell(one.at("catch_up_ms")),
                    is_set(one, "paused") ? "paused" : cell(one.at("status")), cell(one.at("client_id")),
                    cell(one.at("host"))});
  }
  if (rows.size() > 1) {
    fmt::print("\n");
    print_table(rows);
  }
  warn_if_stale(group);
}

// Which groups to show, or which of one group's partitions.
class LagFilter {
 public:
  explicit LagFilter(const Arguments& given) : pattern_(given.find("--match")), topics_(given.values.at("--topic")) {
    const std::set<std::string> known{"OK", "WARN", "REWIND", "STALL", "STOP"};
    for (const std::string& list : given.values.at("--status")) {
      for (const absl::string_view word : absl::StrSplit(list, ',')) {
        if (!known.contains(*statuses_.insert(absl::AsciiStrToUpper(word)).first))
          throw std::invalid_argument(
              fmt::format("--status: {} is not OK, WARN, REWIND, STALL or STOP", protocol::quoted(std::string(word))));
      }
    }
    if (std::ranges::any_of(topics_, [](const std::string& one) { return one.contains(':'); }))
      throw std::invalid_argument("here --topic takes a whole topic, without partitions");
    if (pattern_ && given.has("GROUP")) throw std::invalid_argument("lag takes either a GROUP or --match");
  }

  void apply(json::object& answer) const {
    json::array& rows = answer.at(answer.contains("groups") ? "groups" : "partitions").as_array();
    rows.erase(std::ranges::remove_if(rows, [&](const json::value& row) { return !keeps(row.as_object()); }).begin(),
               rows.end());
  }

 private:
  static bool matches(const std::string& pattern, const json::value& name) {
    return pattern == cell(name) || fnmatch(pattern.c_str(), cell(name).c_str(), 0) == 0;
  }

  bool keeps(const json::object& row) const {
    const auto is_chosen = [&](const json::value& topic) {
      return std::ranges::any_of(topics_, [&](const std::string& one) { return matches(one, topic); });
    };
    return (!pattern_ || matches(*pattern_, row.at("group"))) &&
           (statuses_.empty() || statuses_.contains(cell(row.at("status")))) &&
           (topics_.empty() || (row.contains("topic") ? is_chosen(row.at("topic"))
                                                      : std::ranges::any_of(row.at("topics").as_array(), is_chosen)));
  }

  std::optional<std::string> pattern_;
  std::vector<std::string> topics_;
  std::set<std::string> statuses_;
};

// Runs until it is interrupted. Only a failure of the first call ends it, so it outlasts dogear's restarts.
[[noreturn]] void watch_lag(const ApiClient& api, const std::string& path, Milliseconds interval,
                            const std::function<void(json::object)>& show) {
  const auto begin_frame = [&] {
    if (api.flags().json) return;
    const Moment now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
    fmt::print("{}{}, every {}\n\n", isatty(STDOUT_FILENO) != 0 ? "\033[H\033[2J" : "\n",
               time_cell(now.time_since_epoch().count()), exact_duration(interval));
  };
  for (bool is_first = true;; is_first = false) {
    try {
      json::object answer = api.get(path);
      begin_frame();
      show(std::move(answer));
    } catch (const std::runtime_error& error) {
      if (is_first) throw;
      begin_frame();
      fmt::print(stderr, "dogear: {}\n", printable(error.what()));
    }
    if (std::fflush(stdout) != 0) throw std::runtime_error("the output has been closed");
    std::this_thread::sleep_for(interval);
  }
}

void lag(const ApiClient& api, const Arguments& given) {
  const LagFilter filter(given);
  const std::string path = given.has("GROUP") ? group_path(given.at("GROUP")) + "/lag" : "lag";
  const auto show = [&](json::object answer) {
    filter.apply(answer);
    if (api.flags().json) return fmt::print("{}\n", json::serialize(answer));
    given.has("GROUP") ? show_group_lag(answer) : show_all_lag(answer);
  };
  if (!given.has("--watch") && !given.has("--interval")) return api.ask_and_edit({"GET", path}, show);
  const Milliseconds interval = parse_duration(given.find("--interval").value_or("2s"));
  if (interval < Milliseconds{100}) throw std::invalid_argument("--interval must be at least 100ms");
  watch_lag(api, path, interval, show);
}

}  // namespace

Command lag_command() {
  using enum Parameter::Count;
  return {"lag",
          "Show every group's lag and status, or one group's by partition",
          lag,
          {optional_group(),
           {"--match", "Only the groups that fit this shell pattern", "PATTERN"},
           {"--topic", "Only the groups that read this topic, or a group's partitions of it; may be repeated",
            "PATTERN", repeated},
           {"--status", "Only those with this status; may be a list, such as STALL,STOP", "OK|WARN|REWIND|STALL|STOP",
            repeated},
           {"--watch", "Show it again and again, until interrupted"},
           {"--interval", "How often to do that [2s]", "DURATION"}}};
}

}  // namespace dogear::cli
