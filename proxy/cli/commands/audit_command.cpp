// The command that shows who has done what.
#include <fmt/core.h>

#include "proxy/admin/http/url.h"
#include "proxy/cli/client/api_client.h"
#include "proxy/cli/commands/command.h"
#include "proxy/cli/output/cells.h"
#include "proxy/cli/output/table.h"

namespace dogear::cli {
namespace {

namespace json = boost::json;

std::string verified_cell(const json::value& entry) {
  return entry.at("via").is_null() ? "-" : fmt::format("{} {}", cell(entry.at("via")), cell(entry.at("user")));
}

void show_audit(const json::object& answer) {
  std::vector<Row> rows{{"TIME", "ACTION", "GROUP", "VERIFIED", "ONLY CLAIMED", "HOST", "DETAIL"}};
  for (const json::value& one : answer.at("entries").as_array()) {
    rows.push_back({time_cell(one.at("time_ms")), cell(one.at("action")), cell(one.at("group")), verified_cell(one),
                    cell(one.at("claimed")), cell(one.at("host")), cell(one.at("detail"))});
  }
  print_table(rows);
  if (answer.at("left_out") != 0)
    fmt::print("\n{} older ones are left out; see --limit.\n", cell(answer.at("left_out")));
}

void audit(const ApiClient& api, const Arguments& given) {
  std::string path = fmt::format("audit?since_ms={}", since_ms(given));
  for (const std::string name : {"group", "user", "limit"}) {
    if (const auto value = given.find("--" + name)) path += fmt::format("&{}={}", name, admin::percent_encode(*value));
  }
  api.ask({"GET", path}, show_audit);
}

}  // namespace

Command audit_command() {
  return {"audit",
          "Show who has reset, paused, deleted or changed anything, in all groups",
          audit,
          {{"--group", "Only for this group", "GROUP"},
           {"--user", "Only by this token or verified user", "NAME"},
           since_parameter(),
           {"--limit", "The newest so many [1000]", "N"}}};
}

}  // namespace dogear::cli
