// The command that shows the records at a committed offset, and moves the group past them.
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "proxy/cli/commands/plans.h"
#include "proxy/cli/commands/topic_choice.h"
#include "proxy/cli/output/cells.h"
#include "proxy/cli/output/table.h"

namespace dogear::cli {
namespace {

namespace json = boost::json;

std::string bytes_cell(const json::value& row, const std::string& name) {
  constexpr size_t shown_hex_digits = 64;
  if (row.at(name).is_null()) return "(null)";
  const auto size = row.at(name + "_size").to_number<size_t>();
  if (const json::value& hex = row.at(name + "_hex"); !hex.is_null()) {
    return fmt::format("0x{:.{}}{}", cell(hex), shown_hex_digits,
                       2 * size > shown_hex_digits ? fmt::format("... ({} bytes)", size) : "");
  }
  const std::string text = cell(row.at(name));
  return text.size() < size ? fmt::format("{}... ({} bytes)", text, size) : text;
}

std::string headers_cell(const json::array& headers) {
  constexpr size_t width = 120;
  std::string text;
  size_t shown = 0;
  for (; shown < headers.size() && text.size() < width; ++shown) {
    text += fmt::format("{}{}={}", shown == 0 ? "" : ", ", cell(headers[shown].at("key")),
                        bytes_cell(headers[shown], "value"));
  }
  if (shown < headers.size()) text += fmt::format(", and {} more", headers.size() - shown);
  return headers.empty() ? "-" : text;
}

void show_records(const json::object& plan) {
  std::vector<Row> rows{{"SKIP", "OFFSET", "TIME", "KEY", "HEADERS", "VALUE"}};
  size_t shown = 0;
  for (const json::value& record : plan.at("records").as_array()) {
    shown += record.at("skipped") == true ? 1 : 0;
    rows.push_back({cell(record.at("skipped")), cell(record.at("offset")), time_cell(record.at("time_ms")),
                    bytes_cell(record, "key"), headers_cell(record.at("headers").as_array()),
                    bytes_cell(record, "value")});
  }
  const json::value* hidden = plan.if_contains("contents_hidden");
  const bool is_hidden = hidden != nullptr && *hidden == true;
  for (Row& row : rows) row.resize(is_hidden ? 3 : row.size());
  print_table(rows);
  if (is_hidden) fmt::print("Seeing their contents needs the role admin, or the topic in record_topics.\n");
  if (const auto count = plan.at("count").to_number<size_t>(); count > shown)
    fmt::print("{} more in the middle are not shown.\n", count - shown);
  if (const json::value& topic = plan.at("dead_letter_topic"); !topic.is_null()) {
    fmt::print("\nThe skipped records {} copied to topic {}.\n", plan.at("executed") == true ? "were" : "would be",
               printable(cell(topic)));
  }
  fmt::print("\n");
}

void skip(const ApiClient& api, const Arguments& given) {
  const json::array topics = chosen_topics(given);
  const json::value* partitions = topics.front().as_object().if_contains("partitions");
  if (partitions == nullptr || partitions->as_array().size() != 1)
    throw std::invalid_argument("skip takes one partition, such as --topic orders:3");
  json::object body{{"topic", topics.front().at("topic")},
                    {"partition", partitions->at(0)},
                    {"uncommitted", given.has("--uncommitted")},
                    {"evict", given.has("--evict")},
                    {"execute", given.has("--execute")}};
  if (given.has("--count")) body["count"] = given.number("--count");
  if (given.has("--from")) body["from"] = given.number("--from");
  if (given.has("--dead-letter")) body["dead_letter_topic"] = given.at("--dead-letter");
  api.ask({"POST", group_path(given.at("GROUP")) + "/skip", json::serialize(body), /*may_take_long=*/true},
          [&](const json::object& plan) {
            show_records(plan);
            show_plans(json::array(1, plan), api);
          });
}

}  // namespace

Command skip_command() {
  return {"skip",
          "Show the records at a partition's committed offset, and move the group past them",
          skip,
          {required_group(),
           {"--topic", "The partition", "T:P", Parameter::Count::required},
           {"--count", "How many records [1]", "N"},
           {"--from", "Refuse unless the first of them is at this offset", "OFFSET"},
           {"--dead-letter", "Copy them to this topic first", "TOPIC"},
           {"--uncommitted", "Show and count aborted records too, as a read_uncommitted consumer gets them"},
           evict_parameter(),
           {"--execute", "Do it; without this, only the records and the plan are printed"}}};
}

}  // namespace dogear::cli
