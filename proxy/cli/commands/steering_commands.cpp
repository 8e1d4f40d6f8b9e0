// Commands that pause a group or its partitions, and drain its members.
#include <boost/json/serialize.hpp>

#include "proxy/cli/client/api_client.h"
#include "proxy/cli/commands/topic_choice.h"
#include "proxy/cli/output/cells.h"

namespace dogear::cli {
namespace {

namespace json = boost::json;

void pause_or_resume(const ApiClient& api, const Arguments& given, const std::string& verb) {
  const std::string path = group_path(given.at("GROUP")) + "/" + verb;
  if (!given.has("--topic")) return api.ask({"POST", path}, show_result);
  api.ask({"POST", path + "-partitions", json::serialize(json::object{{"topics", chosen_topics(given)}})}, show_result);
}

void pause_group(const ApiClient& api, const Arguments& given) { pause_or_resume(api, given, "pause"); }
void resume_group(const ApiClient& api, const Arguments& given) { pause_or_resume(api, given, "resume"); }

json::object chosen_members(const Arguments& given) {
  json::object body;
  for (const auto& [option, field] :
       {std::pair{"--client-id", "client_id"}, {"--member", "member"}, {"--host", "host"}}) {
    if (given.has(option)) body[field] = given.at(option);
  }
  if (body.size() > 1) throw std::invalid_argument("give only one of --client-id, --member and --host");
  return body;
}

void drain(const ApiClient& api, const Arguments& given) {
  json::object body = chosen_members(given);
  if (body.empty()) throw std::invalid_argument("drain needs --client-id, --member or --host");
  body["force"] = given.has("--force");
  api.ask({"POST", group_path(given.at("GROUP")) + "/drain", json::serialize(body)}, show_result);
}

void undrain(const ApiClient& api, const Arguments& given) {
  api.ask({"POST", group_path(given.at("GROUP")) + "/undrain", json::serialize(chosen_members(given))}, show_result);
}

}  // namespace

std::vector<Command> steering_commands() {
  const Parameter client_id{"--client-id", "The members whose client id fits this shell pattern", "PATTERN"};
  const Parameter member{"--member", "The member with this id or instance id", "ID"};
  const Parameter host{"--host", "The members whose address fits this shell pattern", "PATTERN"};
  return {
      {"pause",
       "Hold a group, or some of its partitions, without stopping its processes",
       pause_group,
       {required_group(), topics_parameter()}},
      {"resume",
       "Let all that is paused, or some partitions, be read again",
       resume_group,
       {required_group(), topics_parameter()}},
      {"drain",
       "Give some members' partitions to the others, and leave them running",
       drain,
       {required_group(), client_id, member, host, {"--force", "Even if no member is left to read"}}},
      {"undrain", "End one drain, or all", undrain, {required_group(), client_id, member, host}},
  };
}

}  // namespace dogear::cli
