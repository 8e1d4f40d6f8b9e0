#include "proxy/cli/operator_commands.h"

#include <filesystem>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/chrono.h>
#include <fmt/format.h>

#include "proxy/admin/http.h"
#include "proxy/admin/url.h"
#include "proxy/cli/config.h"
#include "proxy/cli/table.h"

namespace dogear::cli {

namespace json = boost::json;

namespace {

std::string cell(const json::value& value) {
  if (value.is_null()) return "-";
  if (value.is_bool()) return value.get_bool() ? "yes" : "no";
  return value.is_string() ? std::string(value.get_string()) : json::serialize(value);
}

std::string time_cell(const json::value& milliseconds) {
  if (milliseconds.is_null()) return "-";
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(milliseconds.to_number<std::time_t>() / 1000));
}

// Calls the API. With --json the answer is printed as it came; otherwise `show` prints it.
void ask(const OperatorFlags& flags, std::string method, const std::string& path, void (*show)(const json::object&)) {
  std::string_view address = flags.http;
  std::optional<relay::TlsContext> tls;
  if (address.starts_with("https://") || !flags.ca.empty())
    tls = relay::TlsContext::client(flags.ca, {}, /*verify_name=*/true);
  if (address.starts_with("http://") || address.starts_with("https://")) address.remove_prefix(address.find("//") + 2);
  if (address.ends_with('/')) address.remove_suffix(1);
  const auto endpoint = relay::Endpoint::parse(address);

  admin::HttpRequest request{std::move(method), "/v1/" + path};
  if (const std::string token = read_http_token(flags.token_file); !token.empty())
    request.headers["authorization"] = "Bearer " + token;
  const admin::HttpResponse response = admin::http_call(endpoint, tls, request);
  json::error_code not_json;
  const json::value body = json::parse(response.body, not_json);
  if (!body.is_object()) throw std::runtime_error(fmt::format("what answers at {} is not dogear", endpoint.text()));

  const json::object& answer = body.get_object();
  if (flags.json) fmt::print("{}", response.body);
  if (!flags.json && (response.status == 200 || answer.contains("still_local"))) show(answer);
  if (response.status == 200) return;
  throw std::runtime_error(answer.contains("error") ? cell(answer.at("error"))
                                                    : fmt::format("HTTP {}", response.status));
}

std::string group_path(const OperatorFlags& flags) {
  return "groups/" + admin::percent_encode(flags.group.value_or(""));
}

void show_result(const json::object& answer) {
  for (const char* list : {"released", "still_local"}) {
    if (!answer.contains(list)) continue;
    for (const json::value& one : answer.at(list).as_array()) show_result(one.as_object());
  }
  if (!answer.contains("result")) return;
  const std::string subject = answer.contains("group") ? printable(cell(answer.at("group"))) + ": " : "";
  fmt::print("{}{}\n", subject, printable(cell(answer.at("result"))));
}

void move_group(const OperatorFlags& flags, const std::string& verb) {
  if (flags.all == flags.group.has_value()) throw std::invalid_argument(verb + " needs either a GROUP or --all");
  const std::string path = flags.all ? verb + "-all" : group_path(flags) + "/" + verb;
  ask(flags, "POST", path + (flags.force ? "?force=true" : ""), show_result);
}

std::string remark(const json::value& group) {
  if (!group.at("conflict").is_null()) return "CONFLICT: " + cell(group.at("conflict"));
  if (!group.at("mirror_error").is_null()) return "mirror failing: " + cell(group.at("mirror_error"));
  return group.at("pinned").as_bool() ? "released" : "";
}

void show_groups(const json::object& answer) {
  std::vector<Row> rows{{"GROUP", "OWNER", "TYPE", "STATE", "MEMBERS", "NOTE"}};
  for (const json::value& one : answer.at("groups").as_array()) {
    rows.push_back({cell(one.at("group")), cell(one.at("owner")), cell(one.at("type")), cell(one.at("state")),
                    cell(one.at("member_count")), remark(one)});
  }
  print_table(rows);
  if (const json::value& error = answer.at("upstream_error"); !error.is_null()) {
    fmt::print(stderr, "dogear: the cluster's own groups are missing: {}\n", printable(cell(error)));
  }
}

std::string assignment_cell(const json::value& assignment) {
  if (assignment.is_null()) return "-";
  std::vector<std::string> topics;
  for (const json::value& one : assignment.as_array())
    topics.push_back(cell(one.at("topic")) + cell(one.at("partitions")));
  return fmt::to_string(fmt::join(topics, " "));
}

void show_group(const json::object& group) {
  std::vector<Row> facts{{"Group", cell(group.at("group"))},
                         {"Owner", cell(group.at("owner"))},
                         {"Type", cell(group.at("type"))},
                         {"State", cell(group.at("state"))}};
  if (const std::string protocol = cell(group.at("protocol")); !protocol.empty())
    facts.push_back({"Protocol", protocol});
  if (const std::string note = remark(group); !note.empty()) facts.push_back({"Note", note});
  if (group.at("owner") == "upstream" && group.at("all_members_through_dogear") == true) {
    facts.push_back({"Note", "all members come through dogear; 'dogear groups adopt' finishes the move"});
  }
  print_table(facts);

  std::vector<Row> members{{"MEMBER", "CLIENT", "HOST", "THROUGH-DOGEAR", "ASSIGNMENT"}};
  for (const json::value& one : group.at("members").as_array()) {
    members.push_back({cell(one.at("id")), cell(one.at("client_id")), cell(one.at("host")),
                       cell(one.at("through_dogear")), assignment_cell(one.at("assignment"))});
  }
  std::vector<Row> offsets{{"TOPIC", "PARTITION", "OFFSET", "COMMITTED", "METADATA"}};
  for (const json::value& one : group.at("offsets").as_array()) {
    offsets.push_back({cell(one.at("topic")), cell(one.at("partition")), cell(one.at("offset")),
                       time_cell(one.at("commit_time_ms")), cell(one.at("metadata"))});
  }
  for (const auto& table : {members, offsets}) {
    if (table.size() == 1) continue;
    fmt::print("\n");
    print_table(table);
  }
}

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

}  // namespace

void show_status(const OperatorFlags& flags) {
  ask(flags, "GET", "status", [](const json::object& status) {
    std::vector<Row> rows;
    add_fields(status, "", rows);
    print_table(rows);
    if (status.at("log").at("storage") == "local") return;
    rows = {{"INSTANCE", "PARTITIONS", "GROUPS", "LOG"}};
    for (const json::value& one : status.at("instances").as_array()) {
      rows.push_back(
          {cell(one.at("address")), cell(one.at("partitions")), cell(one.at("local_groups")), cell(one.at("health"))});
    }
    fmt::print("\n");
    print_table(rows);
  });
}

void list_groups(const OperatorFlags& flags) { ask(flags, "GET", "groups", show_groups); }
void describe_group(const OperatorFlags& flags) { ask(flags, "GET", group_path(flags), show_group); }
void delete_group(const OperatorFlags& flags) { ask(flags, "DELETE", group_path(flags), show_result); }
void adopt_group(const OperatorFlags& flags) { move_group(flags, "adopt"); }
void release_group(const OperatorFlags& flags) { move_group(flags, "release"); }

void back_up(const OperatorFlags& flags) {
  const std::string directory = std::filesystem::absolute(flags.directory);
  ask(flags, "POST", "backup?directory=" + admin::percent_encode(directory), show_result);
}

}  // namespace dogear::cli
