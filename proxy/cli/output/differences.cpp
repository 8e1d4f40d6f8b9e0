#include "proxy/cli/output/differences.h"

#include <fmt/core.h>

#include "proxy/cli/output/cells.h"
#include "proxy/cli/output/table.h"

namespace dogear::cli {

namespace json = boost::json;

void show_differences(const json::object& answer, const char* kept_title) {
  const json::value* differences = answer.if_contains("differences");
  if (differences == nullptr || differences->as_array().empty()) return;
  const auto cost = [](const json::value& choice) {
    if (choice.is_null()) return cell(choice);
    const char* verb = choice.at("skips") == 0 ? "repeats" : "skips";
    return fmt::format("{} {}", verb, cell(choice.at(verb)));
  };
  std::vector<Row> rows{
      {"TOPIC", "PARTITION", "AGREED", "DOGEAR", "CLUSTER", "KEEP-DOGEAR", "KEEP-CLUSTER", kept_title}};
  for (const json::value& one : differences->as_array()) {
    rows.push_back({cell(one.at("topic")), cell(one.at("partition")), cell(one.at("agreed")), cell(one.at("dogear")),
                    cell(one.at("cluster")), cost(one.at("keep_dogear")), cost(one.at("keep_cluster")),
                    cell(one.at("kept"))});
  }
  fmt::print("\n");
  print_table(rows);
  fmt::print("\n");
}

}  // namespace dogear::cli
