// Commands about dogear as a whole.
#include <filesystem>

#include <fmt/core.h>

#include "proxy/admin/http/url.h"
#include "proxy/cli/client/api_client.h"
#include "proxy/cli/commands/command.h"
#include "proxy/cli/output/cells.h"
#include "proxy/cli/output/table.h"

namespace dogear::cli {
namespace {

namespace json = boost::json;

void add_fields(const json::object& object, const std::string& prefix, std::vector<Row>& rows) {
  for (const auto& [key, value] : object) {
    const std::string name = prefix + std::string(key);
    if (value.is_object()) {
      add_fields(value.get_object(), name + ".", rows);
    } else if (name.ends_with("_ms")) {
      rows.push_back({name.substr(0, name.size() - 3), time_cell(value)});
    } else if (!value.is_array()) {
      rows.push_back({name, cell(value)});
    }
  }
}

void show_status(const json::object& status) {
  std::vector<Row> rows;
  add_fields(status, "", rows);
  print_table(rows);
  if (status.at("log").at("storage") != "replicated") return;
  rows = {{"INSTANCE", "PARTITIONS", "GROUPS", "LOG"}};
  for (const json::value& one : status.at("instances").as_array()) {
    rows.push_back(
        {cell(one.at("address")), cell(one.at("partitions")), cell(one.at("local_groups")), cell(one.at("health"))});
  }
  fmt::print("\n");
  print_table(rows);
}

void status(const ApiClient& api, const Arguments&) { api.ask({"GET", "status"}, show_status); }

void back_up(const ApiClient& api, const Arguments& given) {
  const std::string directory = std::filesystem::absolute(given.at("DIR"));
  api.ask({"POST", "backup?directory=" + admin::percent_encode(directory)}, show_result);
}

void advertise(const ApiClient& api, const Arguments& given) {
  api.ask({"POST", "advertise?address=" + admin::percent_encode(given.at("ADDRESS"))}, show_result);
}

}  // namespace

std::vector<Command> server_commands() {
  return {
      {"status", "Show the state of the mirror and the log, and count conflicts", status},
      {"backup",
       "Copy a running dogear's data to a new folder on its machine",
       back_up,
       {{"DIR", "The new folder", "", Parameter::Count::required}}},
      {"advertise",
       "Tell a dogear with --single-port how clients reach it",
       advertise,
       {{"ADDRESS", "HOST:PORT", "", Parameter::Count::required}}},
      audit_command(),
  };
}

}  // namespace dogear::cli
