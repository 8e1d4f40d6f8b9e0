// The command with which a test waits for a group or a fault rule.
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/cli/client/api_client.h"
#include "proxy/cli/commands/command.h"
#include "proxy/cli/output/cells.h"
#include "proxy/config/time_text.h"

namespace dogear::cli {

using namespace config;

namespace {

namespace json = boost::json;

void read_position(const std::string& text, json::object& body) {
  const std::vector<std::string> parts = absl::StrSplit(text, ':');
  int32_t partition = 0;
  int64_t offset = 0;
  if (parts.size() != 3 || !absl::SimpleAtoi(parts[1], &partition) || !absl::SimpleAtoi(parts[2], &offset)) {
    throw std::invalid_argument(fmt::format("--committed: {} is not TOPIC:PARTITION:OFFSET", protocol::quoted(text)));
  }
  body["topic"] = parts[0];
  body["partition"] = partition;
  body["offset"] = offset;
}

void wait(const ApiClient& api, const Arguments& given) {
  const std::array conditions{given.has("--members"), given.has("--committed"), given.has("--no-lag"),
                              given.has("--rule")};
  if (std::ranges::count(conditions, true) != 1)
    throw std::invalid_argument("wait needs one of --members, --committed, --no-lag and --rule");
  if (given.has("GROUP") == given.has("--rule")) throw std::invalid_argument("wait needs either a GROUP or --rule");
  if (given.has("--hits") && !given.has("--rule")) throw std::invalid_argument("--hits goes with --rule");
  if (given.has("--topic") && !given.has("--no-lag")) throw std::invalid_argument("--topic goes with --no-lag");
  json::object body;
  if (given.has("--timeout")) body["timeout_ms"] = parse_duration(given.at("--timeout")).count();
  if (given.has("--members")) body["members"] = given.number("--members");
  if (given.has("--committed")) read_position(given.at("--committed"), body);
  if (given.has("--no-lag")) body["no_lag"] = true;
  if (given.has("--topic")) body["topic"] = given.at("--topic");
  if (given.has("--rule")) body["id"] = given.at("--rule");
  if (given.has("--hits")) body["hits"] = given.number("--hits");
  api.ask({"POST", (given.has("--rule") ? "faults" : group_path(given.at("GROUP"))) + "/wait", json::serialize(body)},
          show_result);
}

}  // namespace

Command wait_command() {
  return {"wait",
          "Wait for a group or a fault rule, in place of a sleep",
          wait,
          {optional_group(),
           {"--members", "Until it is stable with this many members", "N"},
           {"--committed", "Until it has committed this offset, or a later one", "TOPIC:PARTITION:OFFSET"},
           {"--no-lag", "Until it has committed the ends of its topics"},
           {"--topic", "Of this topic alone", "TOPIC"},
           {"--rule", "Until this rule has fired", "ID"},
           {"--hits", "This many times [1]", "N"},
           {"--timeout", "Then fail, and say what the state was [30s]", "DURATION"}}};
}

}  // namespace dogear::cli
