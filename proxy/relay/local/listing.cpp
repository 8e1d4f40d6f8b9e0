// DescribeGroups, ConsumerGroupDescribe and ListGroups, which merge dogear's groups with the broker's.
#include <algorithm>

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include "proxy/groups/member_requests.h"
#include "proxy/relay/local/handlers.h"

namespace dogear::relay {

using namespace protocol;
using groups::Group;
using groups::Turn;

namespace {

using Described = DescribeGroupsResponse::Group;
using Listed = ListGroupsResponse::Group;

// The last version that gives a missing group's authorized operations.
constexpr Version describe_probe_version = 5;

// Null for a group that is the cluster's.
auto describe_if_local(Local& local, const GroupId& id, auto describe) {
  const size_t mark = local.reads();
  auto row = local.run(id, [&](Turn& turn, Group& group) {
    return group.local() ? std::optional{describe(turn, group)} : std::nullopt;
  });
  if (row && local.shards.log_stopped()) {
    local.forget_reads_since(mark);
    *row = {.error = try_again, .id = id};
  }
  return row;
}

// The broker's row for a local group says whether the client may see it, and what else it may do.
Described merge(Described local, const Described& upstream, bool with_operations) {
  const bool needs_coordinator = with_operations && upstream.error == Error::not_coordinator;
  const Error error = needs_coordinator ? try_again : Access::verdict(upstream.error, Operation::describe, local.id);
  if (error != Error::none) return {.error = error, .id = std::move(local.id)};
  if (local.error == Error::none) local.operations = upstream.operations;
  return local;
}

// A client that may not see one of the group's topics is shown nothing of the group.
Task<groups::ConsumerDescription> as_client_may_see(Local& local, groups::ConsumerDescription group,
                                                    bool with_operations) {
  std::vector<std::string> names;
  for (const auto& member : group.members) {
    for (const auto& topic : member.assignment.topics) names.push_back(topic.name);
    for (const auto& topic : member.target.topics) names.push_back(topic.name);
  }
  for (const Topic& topic : co_await local.topics.find(groups::as_set(std::move(names)))) {
    if (topic.error == Error::topic_authorization_failed)
      co_return {topic.error, "The group has a topic that the client may not describe.", group.id};
    if (topic.error == try_again) co_return {.error = try_again, .id = group.id};
  }
  if (!with_operations) co_return group;
  const auto rights = co_await local.probes.call(DescribeGroupsRequest{{group.id}, true}, describe_probe_version);
  if (rights.groups.size() != 1 || rights.groups.front().error != Error::none)
    co_return {.error = try_again, .id = group.id};
  group.operations = rights.groups.front().operations;
  co_return group;
}

// Keeps the rows of the groups that this broker would list for this client, had they been its own.
Task<> keep_those_listed_here(Local& local, std::vector<Listed>& rows) {
  constexpr size_t batch_size = 1000;
  if (rows.empty()) co_return;
  const DescribeClusterResponse cluster = co_await local.probes.call(DescribeClusterRequest{});
  const bool sees_all = cluster.error == Error::none && allows(cluster.operations, Operation::describe);
  const auto first = std::ranges::min_element(cluster.brokers, {}, &BrokerAddress::id);
  const BrokerId fallback = first != cluster.brokers.end() ? first->id : Brokers::unknown;
  const BrokerId here = local.probes.upstream.broker() != Brokers::unknown ? local.probes.upstream.broker() : fallback;

  absl::flat_hash_set<std::string> listed;
  for (size_t start = 0; start < rows.size(); start += batch_size) {
    FindCoordinatorRequest request;
    for (size_t i = start; i < std::min(start + batch_size, rows.size()); ++i) request.groups.push_back(rows[i].id);
    FindCoordinatorResponse response = co_await local.probes.call(request);
    for (auto& found : response.coordinators) {
      const bool visible = sees_all || found.error == Error::none || found.error == Error::coordinator_not_available;
      if (visible && (found.error == Error::none ? found.id : fallback) == here) listed.insert(std::move(found.key));
    }
  }
  std::erase_if(rows, [&](const Listed& row) { return !listed.contains(row.id.text); });
}

}  // namespace

Task<> serve(Local& local, DescribeGroupsRequest request) {
  DescribeGroupsRequest theirs{.with_operations = request.with_operations};
  DescribeGroupsRequest ours = theirs;
  absl::flat_hash_map<GroupId, Described> described;
  for (const GroupId& id : request.groups) {
    if (described.contains(id)) {  // a group can be large, and named a million times
      ours.groups.push_back(id);
      continue;
    }
    auto row =
        describe_if_local(local, id, [&](Turn&, Group& group) { return groups::describe(group, local.version()); });
    (row ? ours : theirs).groups.push_back(id);
    if (row) described[id] = std::move(*row);
  }

  DescribeGroupsResponse response;
  if (!theirs.groups.empty() || ours.groups.empty()) response = co_await local.probes.call(theirs, local.version());
  if (!ours.groups.empty()) {
    const DescribeGroupsResponse verdicts = co_await local.probes.call(ours, describe_probe_version);
    for (const Described& row : verdicts.groups) {
      const auto found = described.find(row.id);
      if (found == described.end()) continue;
      spend(local.reply_budget, encode(found->second, api(request.key).format(local.version())).size());
      response.groups.push_back(merge(found->second, row, request.with_operations));
    }
  }
  local.reply(response);
}

// The broker's row for a local group says whether the client may see it. The rest of that row is the mirror's copy.
Task<> serve(Local& local, ConsumerGroupDescribeRequest request) {
  ConsumerGroupDescribeResponse response = co_await local.probes.call(request, local.version());
  for (groups::ConsumerDescription& row : response.groups) {
    const bool allowed = row.error == Error::none || row.error == Error::not_coordinator ||
                         says_no_such_group(row.error, row.id) || row.error == Error::topic_authorization_failed;
    auto ours = describe_if_local(local, row.id, [&](Turn& turn, Group& group) {
      return allowed ? describe_consumers(turn, group) : groups::ConsumerDescription{};
    });
    if (!ours) continue;
    if (!allowed) {
      const bool clear = row.error == Error::group_authorization_failed || row.error == Error::unsupported_version ||
                         row.error == Error::invalid_group_id;
      if (!clear) row.error = try_again;
      continue;
    }
    spend(local.reply_budget, encode(*ours, api(request.key).format(local.version())).size());
    row = ours->error == Error::none ? co_await as_client_may_see(local, std::move(*ours), request.with_operations)
                                     : std::move(*ours);
  }
  local.reply(response);
}

Task<> serve(Local& local, ListGroupsRequest request) {
  ListGroupsResponse response = co_await local.probes.call(request, local.version());
  if (response.error != Error::none) co_return local.reply(response);

  std::vector<Listed> ours;
  absl::flat_hash_set<GroupId> ids;
  const shards::Sequences listed = local.errand.run_on_all([&](Turn&, Group& group) {
    if (group.local()) ids.insert(group.id);
    if (auto row = groups::list(group, request)) ours.push_back(std::move(*row));
  });
  // A listing has one error code for all groups, and the cluster's own must still be listed.
  if (!local.shards.log_stopped()) {
    for (const storage::Sequence sequence : listed) local.depend_on(sequence);
  }
  std::erase_if(response.groups, [&](const Listed& row) {
    return ids.contains(row.id) || local.shards.policy().isolated || !local.errand.covers(row.id);
  });
  co_await keep_those_listed_here(local, ours);
  std::ranges::move(ours, std::back_inserter(response.groups));
  local.reply(response);
}

}  // namespace dogear::relay
