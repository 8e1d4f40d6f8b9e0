// Commands that list, describe, delete and move groups.
#include <fmt/format.h>

#include "proxy/cli/client/api_client.h"
#include "proxy/cli/commands/command.h"
#include "proxy/cli/commands/group_names.h"
#include "proxy/cli/output/cells.h"
#include "proxy/cli/output/differences.h"
#include "proxy/cli/output/table.h"

namespace dogear::cli {
namespace {

namespace json = boost::json;

std::string remark(const json::value& group) {
  if (!group.at("conflict").is_null()) return "CONFLICT: " + cell(group.at("conflict"));
  if (!group.at("mirror_error").is_null()) return "mirror failing: " + cell(group.at("mirror_error"));
  if (is_set(group, "paused")) return "paused";
  if (is_set(group, "partly_paused")) return "partly paused";
  if (is_set(group, "has_drains")) return "has drains";
  if (is_set(group, "ready_to_adopt")) return "ready to adopt";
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
    topics.push_back(cell(one.at("topic")) + (one.at("partitions").is_null() ? "" : cell(one.at("partitions"))));
  return fmt::to_string(fmt::join(topics, " "));
}

std::string drain_cell(const json::value& drain) {
  const auto& [by, value] = *drain.as_object().begin();
  return fmt::format("--{} {}", by == "client_id" ? "client-id" : std::string_view(by), cell(value));
}

// The server leaves out the fields that would be empty.
void add_steering(json::object group, std::vector<Row>& facts) {
  for (const char* list : {"paused_partitions", "drains", "empty_seats"}) group.emplace(list, json::array());
  const json::object policy = group.contains("policy") ? group.at("policy").as_object() : json::object();
  if (policy.contains("calm_ms")) {
    const json::value& obstacle = group["steering_obstacle"];
    facts.push_back(
        {"Calm", fmt::format("{}, by policy {}{}", grace_cell(policy.at("calm_ms")), cell(policy.at("calm_pattern")),
                             obstacle.is_null() ? "" : "; without effect, since " + cell(obstacle))});
  }
  if (policy.contains("retention_ms")) {
    facts.push_back({"Retention", fmt::format("{}, by policy {}", retention_cell(policy.at("retention_ms")),
                                              cell(policy.at("retention_pattern")))});
  }
  for (const auto& [name, title] :
       {std::pair{"new_partitions", "New partitions"}, {"start", "Start"}, {"foreign_commits", "Foreign commits"}}) {
    if (const json::value* setting = policy.if_contains(name))
      facts.push_back({title, fmt::format("{}, by policy {}", word_or_time_cell(*setting),
                                          cell(policy.at(std::string(name) + "_pattern")))});
  }
  if (const json::value& paused = group.at("paused_partitions"); !paused.as_array().empty())
    facts.push_back({"Paused", assignment_cell(paused)});
  for (const json::value& drain : group.at("drains").as_array()) facts.push_back({"Drained", drain_cell(drain)});
  for (const json::value& seat : group.at("empty_seats").as_array()) {
    facts.push_back(
        {"Empty seat", fmt::format("{}, left by client {}; a rebalance in {}", assignment_cell(seat.at("assignment")),
                                   cell(seat.at("client_id")), duration_cell(seat.at("remaining_ms")))});
  }
}

std::string holdings_cell(const json::value& member) {
  std::string text = assignment_cell(member.at("assignment"));
  const auto add = [&](const std::string& note) { text += fmt::format("{}({})", text.empty() ? "" : " ", note); };
  if (member.as_object().contains("drained")) add("drained");
  if (is_set(member, "waiting")) add("waits for a seat");
  if (const json::value* releasing = member.as_object().if_contains("releasing"))
    add("has yet to let go of " + assignment_cell(*releasing));
  return text;
}

void show_group(const json::object& group) {
  std::vector<Row> facts{{"Group", cell(group.at("group"))},
                         {"Owner", cell(group.at("owner"))},
                         {"Type", cell(group.at("type"))},
                         {"State", cell(group.at("state"))}};
  if (const std::string protocol = cell(group.at("protocol")); !protocol.empty())
    facts.push_back({"Protocol", protocol});
  if (group.contains("instance")) facts.push_back({"Instance", cell(group.at("instance"))});
  if (const std::string note = remark(group); !note.empty()) facts.push_back({"Note", note});
  if (group.at("owner") == "upstream" && group.at("all_members_through_dogear") == true) {
    facts.push_back({"Note", "all members come through dogear; 'dogear groups adopt' finishes the move"});
  }
  add_steering(group, facts);
  print_table(facts);

  std::vector<Row> members{{"MEMBER", "CLIENT", "HOST", "THROUGH-DOGEAR", "ASSIGNMENT"}};
  for (const json::value& one : group.at("members").as_array()) {
    members.push_back({cell(one.at("id")), cell(one.at("client_id")), cell(one.at("host")),
                       cell(one.at("through_dogear")), holdings_cell(one)});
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
  if (group.at("conflict").is_null()) return;
  show_differences(group, "DEFAULT");
  if (!group.contains("differences")) fmt::print("\nThe cluster's side cannot be read just now.\n");
  fmt::print("'dogear groups adopt' or 'release' ends the conflict, and --keep dogear|cluster chooses the side.\n");
}

void show_move(const json::object& move, bool dry_run) {
  show_result(move);
  show_differences(move, dry_run ? "WOULD-KEEP" : "KEPT");
  if (!dry_run && move.contains("differences"))
    fmt::print("The offsets that lost are in the group's history, and 'dogear offsets undo' brings them back.\n");
}

void move_group(const ApiClient& api, const Arguments& given, const std::string& verb) {
  if (given.has("--all") == given.has("GROUP")) throw std::invalid_argument(verb + " needs either a GROUP or --all");
  const bool dry_run = given.has("--dry-run");
  const std::optional<std::string> keep = given.find("--keep");
  if (keep && keep != "dogear" && keep != "cluster") throw std::invalid_argument("--keep takes dogear or cluster");
  if (verb == "adopt" && given.has("--all") && (dry_run || keep))
    throw std::invalid_argument(
        "adopt --all changes no offset and ends no conflict, so --keep and --dry-run need a GROUP");
  const std::string path = given.has("--all") ? verb + "-all" : group_path(given.at("GROUP")) + "/" + verb;
  const std::string query = fmt::format("?force={}{}", given.has("--force"), keep ? "&keep=" + *keep : "");
  api.ask({dry_run ? "GET" : "POST", path + (dry_run ? "-plan" : "") + query, {}, /*may_take_long=*/true},
          [&](const json::object& answer) {
            for (const char* list : {"released", "still_local"}) {
              if (!answer.contains(list)) continue;
              for (const json::value& one : answer.at(list).as_array()) show_move(one.as_object(), dry_run);
            }
            show_move(answer, dry_run);
            if (dry_run) fmt::print("Nothing was changed.\n");
          });
}

void list(const ApiClient& api, const Arguments& given) {
  if (!given.has("--names")) return api.ask({"GET", "groups"}, show_groups);
  if (api.flags().json) throw std::invalid_argument("list takes either --names or --json");
  for (const std::string& name : group_names(api)) {
    if (printable(name) == name) fmt::print("{}\n", name);
  }
}

void adopt(const ApiClient& api, const Arguments& given) { move_group(api, given, "adopt"); }
void release(const ApiClient& api, const Arguments& given) { move_group(api, given, "release"); }

void describe(const ApiClient& api, const Arguments& given) {
  api.ask({"GET", group_path(given.at("GROUP"))}, show_group);
}

void delete_group(const ApiClient& api, const Arguments& given) {
  api.ask({"DELETE", group_path(given.at("GROUP"))}, show_result);
}

}  // namespace

std::vector<Command> group_commands() {
  const Parameter keep{"--keep", "The side to keep in a conflict [the one that changed, or is ahead if both did]",
                       "dogear|cluster"};
  const Parameter dry_run{"--dry-run", "Only show both sides, and what would be kept"};
  return {
      {"list",
       "List groups and their owners",
       list,
       {{"--names", "Only their ids, one to a line, without those that cannot be printed"}}},
      {"describe", "Show a group's members and offsets", describe, {required_group()}},
      {"delete", "Delete a group that has no members", delete_group, {required_group()}},
      {"adopt",
       "Move a group to dogear, or end its conflict",
       adopt,
       {optional_group(),
        {"--all", "Undo 'release': adopt every group again as it is used"},
        {"--force", "Even if members connect to the cluster directly"},
        keep,
        dry_run}},
      {"release",
       "Move a group to the cluster, and keep it there",
       release,
       {optional_group(),
        {"--all", "Release every group, and adopt no more"},
        {"--force", "Even if its latest offsets cannot be written to the cluster"},
        keep,
        dry_run}},
  };
}

}  // namespace dogear::cli
