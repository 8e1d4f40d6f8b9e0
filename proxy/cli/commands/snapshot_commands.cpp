// Commands with which tests save offsets, and put them back.
#include "proxy/admin/http/url.h"
#include "proxy/cli/client/api_client.h"
#include "proxy/cli/commands/command.h"
#include "proxy/cli/output/cells.h"
#include "proxy/cli/output/table.h"

namespace dogear::cli {
namespace {

namespace json = boost::json;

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
