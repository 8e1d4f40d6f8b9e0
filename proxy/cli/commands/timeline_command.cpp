// The command that shows a group's rebalances.
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "proxy/cli/client/api_client.h"
#include "proxy/cli/commands/command.h"
#include "proxy/cli/output/cells.h"
#include "proxy/cli/output/table.h"

namespace dogear::cli {
namespace {

namespace json = boost::json;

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

int64_t sum_of(const json::array& entries, std::string_view field) {
  int64_t sum = 0;
  for (const json::value& one : entries) sum += one.at(field).to_number<int64_t>();
  return sum;
}

void show_summary(const json::array& rebalances, size_t changes) {
  std::map<std::string, size_t> causes;
  int64_t longest = 0;
  for (const json::value& one : rebalances) {
    longest = std::max(longest, one.at("duration_ms").to_number<int64_t>());
    if (const json::value& member = one.at("member"); !member.is_null())
      ++causes[fmt::format("client {} on {}", cell(member.at("client_id")), cell(member.at("host")))];
  }
  std::vector<Row> facts{
      {"Rebalances", fmt::format("{} since {}", rebalances.size(), time_cell(rebalances.front().at("began_ms")))},
      {"Time in them",
       fmt::format("{}, the longest {}", duration_cell(sum_of(rebalances, "duration_ms")), duration_cell(longest))},
      {"Partitions moved", std::to_string(sum_of(rebalances, "moved_count"))}};
  if (const auto most = std::ranges::max_element(causes, {}, [](const auto& one) { return one.second; });
      most != causes.end())
    facts.push_back({"Most caused by", fmt::format("{} ({})", most->first, most->second)});
  if (changes > 0) facts.push_back({"Other changes", std::to_string(changes)});
  print_table(facts);
}

void show_timeline(const json::object& answer) {
  const json::array& rebalances = answer.at("rebalances").as_array();
  std::multimap<int64_t, std::pair<const json::value*, bool>> by_time;
  for (const char* list : {"changes", "rebalances"}) {
    if (!answer.contains(list)) continue;
    for (const json::value& one : answer.at(list).as_array())
      by_time.insert({one.at("began_ms").to_number<int64_t>(), {&one, &answer.at(list).as_array() == &rebalances}});
  }
  for (const auto& [time, entry] : by_time) {
    show_rebalance(*entry.first, entry.second);
    fmt::print("\n");
  }
  // The summary comes last, so that it is still on the screen after a long list.
  rebalances.empty() ? fmt::print("No rebalances are recorded.\n")
                     : show_summary(rebalances, by_time.size() - rebalances.size());
}

void timeline(const ApiClient& api, const Arguments& given) {
  const int64_t since = since_ms(given);
  const auto is_over = [&](const json::value& one) {
    return one.at("began_ms").to_number<int64_t>() + one.at("duration_ms").to_number<int64_t>() < since;
  };
  api.ask_and_edit({"GET", group_path(given.at("GROUP")) + "/timeline"}, [&](json::object answer) {
    for (auto& [name, list] : answer) {
      if (json::array* entries = list.if_array())
        entries->erase(std::ranges::remove_if(*entries, is_over).begin(), entries->end());
    }
    api.flags().json ? fmt::print("{}\n", json::serialize(answer)) : show_timeline(answer);
  });
}

}  // namespace

Command timeline_command() {
  return {"timeline",
          "Show a group's recent rebalances, pauses and changes of seats, and sum them up",
          timeline,
          {required_group(), since_parameter()}};
}

}  // namespace dogear::cli
