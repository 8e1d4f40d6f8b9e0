#include "proxy/admin/group_reports.h"

#include <algorithm>
#include <deque>
#include <variant>

#include "protocol/messages/consumer_protocol.h"
#include "proxy/admin/group_calls.h"
#include "proxy/admin/local_offsets.h"
#include "proxy/groups/member_requests.h"
#include "proxy/groups/transactions.h"

namespace dogear::admin {

namespace json = boost::json;
using groups::Group;
using groups::Turn;
using Refusal = shards::Moves::Refusal;

namespace {

json::object summary(const GroupId& id, std::string_view owner, std::string_view state, std::string_view type) {
  return {{"group", json_text(id.text)},
          {"owner", owner},
          {"state", state},
          {"type", type},
          {"pinned", false},
          {"paused", false},
          {"conflict", nullptr},
          {"mirror_error", nullptr},
          {"member_count", nullptr}};
}

// Copied under the partition's lock, and formatted after it.
struct LocalFacts {
  explicit LocalFacts(const Group& group)
      : id(group.id),
        state(group.membership ? group.membership->state_name() : "Dead"),
        type(group.membership ? group.membership->type_name() : "classic"),
        conflict(group.ownership.conflict),
        mirror_error(group.mirror.failure),
        members(group.membership ? group.membership->size() : 0),
        paused(group.control.paused) {}

  GroupId id;
  std::string state;
  std::string type;
  std::string conflict;
  std::string mirror_error;
  size_t members;
  bool paused;
};

json::object local_summary(const LocalFacts& group) {
  json::object row = summary(group.id, "local", group.state, group.type);
  row["paused"] = group.paused;
  row["conflict"] = json_text_or_null(group.conflict);
  row["mirror_error"] = json_text_or_null(group.mirror_error);
  row["member_count"] = group.members;
  return row;
}

bool worth_showing(const Group& group) { return group.membership || !group.ownership.conflict.empty(); }

// Null unless it is a consumer's, and well formed.
json::value assignment_of(std::string_view protocol_type, const Bytes& assignment) {
  if (protocol_type != protocol::consumer_protocol_type) return nullptr;
  json::array topics;
  if (assignment.data.empty()) return topics;
  try {
    const auto assigned = protocol::decode<protocol::AssignedPartitions>(assignment.data, {});
    for (const auto& topic : assigned.topics) {
      topics.push_back(json::object{{"topic", json_text(topic.name)},
                                    {"partitions", json::array(topic.partitions.begin(), topic.partitions.end())}});
    }
  } catch (const protocol::Malformed&) {
    return nullptr;
  }
  return topics;
}

// `group` is the cluster's description or dogear's. `through_dogear` takes a member's id.
void add_members(json::object& report, const auto& group, auto through_dogear) {
  json::array members;
  bool all = true;
  for (const auto& member : group.members) {
    all &= through_dogear(member.id);
    members.push_back(json::object{{"id", json_text(member.id.text)},
                                   {"client_id", json_text(member.client_id)},
                                   {"host", json_text(member.client_host)},
                                   {"through_dogear", through_dogear(member.id)},
                                   {"assignment", assignment_of(group.protocol_type, member.assignment)}});
  }
  report["protocol_type"] = json_text(group.protocol_type);
  report["protocol"] = json_text(group.protocol);
  report["member_count"] = members.size();
  report["all_members_through_dogear"] = members.empty() ? json::value() : json::value(all);
  report["members"] = std::move(members);
}

json::object offset_row(std::string_view topic, int32_t partition, int64_t offset, int32_t epoch,
                        std::string_view metadata) {
  return {{"topic", json_text(topic)},       {"partition", partition},    {"offset", offset},  {"leader_epoch", epoch},
          {"metadata", json_text(metadata)}, {"commit_time_ms", nullptr}, {"pending", nullptr}};
}

struct LocalDetails {
  LocalDetails(const Turn& turn, const Group& group) : facts(group), topics(copy_offsets(group)) {
    if (const groups::ConsumerGroup* consumers = group.consumers()) {
      members = consumers->describe(turn.settings);
    } else {
      members = groups::describe(group, 0);
    }
    for (CopiedTopic& topic : topics) {
      for (CopiedOffset& one : topic.offsets) one.pending = is_unstable(group, topic.name, one.partition);
    }
  }

  LocalFacts facts;
  std::vector<CopiedTopic> topics;
  std::variant<protocol::DescribeGroupsResponse::Group, groups::ConsumerDescription> members;
};

json::object describe_local(const LocalDetails& group) {
  json::object report = local_summary(group.facts);
  const auto always = [](const MemberId&) { return true; };
  if (const auto* described = std::get_if<groups::ConsumerDescription>(&group.members)) {
    add_members(report, cluster::DescribedGroup{{}, "consumer", described->assignor, shards::members_of(*described)},
                always);
  } else {
    add_members(report, std::get<protocol::DescribeGroupsResponse::Group>(group.members), always);
  }
  json::array offsets;
  for (const CopiedTopic& topic : group.topics) {
    for (const CopiedOffset& one : topic.offsets) {
      json::object row = offset_row(topic.name, one.partition, one.offset, one.leader_epoch, one.metadata);
      row["pending"] = one.pending;
      row["commit_time_ms"] = json_number(one.commit_time);
      offsets.push_back(std::move(row));
    }
  }
  report["offsets"] = std::move(offsets);
  return report;
}

json::array upstream_offsets(cluster::Offsets offsets) {
  std::ranges::sort(offsets, {}, [](const auto& topic) { return topic.name; });
  groups::strip_witnesses(offsets);
  json::array rows;
  for (auto& topic : offsets) {
    std::ranges::sort(topic.partitions, {}, [](const auto& one) { return one.index; });
    for (const auto& one : topic.partitions) {
      rows.push_back(offset_row(topic.name, one.index, one.offset, one.leader_epoch, one.metadata.value_or("")));
    }
  }
  return rows;
}

}  // namespace

HttpResponse sorted_by_group(const Call& /*call*/, json::object answer) {
  std::ranges::sort(answer["groups"].as_array(), {},
                    [](const json::value& row) { return std::string_view(row.at("group").as_string()); });
  return json_response(answer);
}

json::object list_groups(const Call& call) {
  const auto upstream = call.services.shards.policy().isolated ? std::vector<cluster::DescribedGroup>{}
                                                               : cluster::describe_all_groups(call.services.client);
  std::map<GroupId, json::object> rows;
  for (const auto& one : upstream.value_or(std::vector<cluster::DescribedGroup>{})) {
    if (!call.errand.covers(one.id)) continue;
    rows[one.id] = summary(one.id, "upstream", one.state, one.type);
    if (one.type == "classic") rows[one.id]["member_count"] = one.members.size();
  }
  std::deque<LocalFacts> shown;
  std::deque<GroupId> hidden;
  std::deque<GroupId> pinned;
  call.services.shards.wait_until_durable(call.errand.run_on_all([&](Turn&, Group& group) {
    if (worth_showing(group)) {
      shown.emplace_back(group);
    } else if (group.local()) {
      hidden.push_back(group.id);
    }
    if (group.ownership.pinned_upstream) pinned.push_back(group.id);
  }));
  for (const GroupId& id : hidden) rows.erase(id);
  for (const LocalFacts& group : shown) rows[group.id] = local_summary(group);
  for (const GroupId& id : pinned) {
    if (const auto row = rows.find(id); row != rows.end()) row->second["pinned"] = true;
  }

  json::array groups;
  for (auto& [id, row] : rows) groups.push_back(std::move(row));
  return {{"groups", std::move(groups)},
          {"upstream_error", upstream ? json::value() : json_text(upstream.error().message)}};
}

json::object describe_group(const Call& call) {
  const GroupId& id = call.group;
  cluster::Client& client = call.services.client;

  const auto unavailable = [&](const cluster::Failure& failure) {
    return refusal(id, {Refusal::Kind::unavailable, "cannot ask the cluster: " + failure.message});
  };

  std::optional<LocalDetails> details;
  const bool local = call.errand.run_durably(id, [&](Turn& turn, Group& group) {
    if (worth_showing(group)) details.emplace(turn, group);
    return group.local();
  });

  if (details) return describe_local(*details);
  if (local || !shards::can_be_local(id)) throw no_such_group(id);

  auto described = cluster::describe_group(client, id);
  if (!described) throw unavailable(described.error());
  if (!*described) throw no_such_group(id);
  auto offsets = std::move(cluster::read_offsets(client, {&id, 1}).front());
  if (!offsets) throw unavailable(offsets.error());
  const auto held = call.errand.run(id, [&](Turn&, Group& group) {
    shards::add_sighted_members(group, **described);
    return std::pair{group.ownership.pinned_upstream, group.move.visitors};
  });
  json::object report = summary(id, "upstream", (*described)->state, (*described)->type);
  report["pinned"] = held.value.first;
  add_members(report, **described, [&](const MemberId& member) { return held.value.second.contains(member); });
  if ((*described)->has_members() && (*described)->members.empty()) report["member_count"] = nullptr;
  report["offsets"] = upstream_offsets(std::move(*offsets));
  return report;
}

}  // namespace dogear::admin
