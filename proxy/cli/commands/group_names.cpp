#include "proxy/cli/commands/group_names.h"

#include <algorithm>

#include "proxy/cli/client/api_client.h"
#include "proxy/cli/output/cells.h"
#include "proxy/cli/output/table.h"
#include "proxy/config/spelling.h"

namespace dogear::cli {

std::vector<std::string> group_names(const ApiClient& api) {
  std::vector<std::string> names;
  for (const boost::json::object answer = api.get("groups");
       const boost::json::value& one : answer.at("groups").as_array())
    names.push_back(cell(one.at("group")));
  return names;
}

std::string group_suggestion(const ApiClient& api, const std::string& typed) try {
  constexpr size_t longest_name = 300;
  std::vector<std::string> names = group_names(api);
  if (std::ranges::find(names, typed) != names.end()) return {};
  std::erase_if(names, [](const std::string& name) { return name.size() > longest_name; });
  return printable(config::suggestion(typed, names, ""));
} catch (const std::runtime_error&) {
  return {};  // it is only a hint
}

void run_suggesting_groups(const Command& command, const ApiClient& api, const Arguments& given) try {
  command.run(api, given);
} catch (const ApiRefusal& refusal) {
  // Undo works on deleted groups too, so for an unknown one it gives 409 (nothing to undo) and not 404.
  const bool is_unknown = refusal.status == 404 || (refusal.status == 409 && command.name == "undo");
  const std::string hint = is_unknown && given.values.contains("GROUP") && given.has("GROUP")
                               ? group_suggestion(api, given.at("GROUP"))
                               : "";
  if (hint.empty()) throw;
  throw ApiRefusal(refusal.status, std::string(refusal.what()) + "; " + hint);
}

}  // namespace dogear::cli
