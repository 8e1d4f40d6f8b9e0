// DescribeGroups, ConsumerGroupDescribe and ListGroups, which merge dogear's groups with the broker's.
#include <algorithm>

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include "proxy/groups/membership.h"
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

// The broker's row for a local group says whether the client may see it, and what else it may do.
Described merge(Described local, const Described& upstream, bool with_operations) {
  const bool needs_coordinator = with_operations && upstream.error == Error::not_coordinator;
  const Error error = needs_coordinator ? try_again : Access::verdict(upstream.error, Operation::describe, local.id);
  if (error != Error::none) return {.error = error, .id = std::move(local.id)};
  if (local.error == Error::none) local.operations = upstream.operations;
  return local;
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
    local.run(id, [&](Turn&, Group& group) {
      if (group.local()) described[id] = groups::describe(group, local.version());
      (group.local() ? ours : theirs).groups.push_back(id);
    });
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

// The cluster's copy of a local group may be a KIP-848 group, which is not what the client should be shown.
Task<> serve(Local& local, ConsumerGroupDescribeRequest request) {
  ConsumerGroupDescribeResponse response = co_await local.probes.call(request, local.version());
  for (auto& row : response.groups) {
    if (row.error != Error::none && row.error != Error::not_coordinator) continue;
    if (!local.run(row.id, [](Turn&, Group& group) { return group.local(); })) continue;
    row = {Error::group_id_not_found, fmt::format("Group {} is not a consumer group.", row.id.text.substr(0, 1000)),
           row.id};
  }
  local.reply(response);
}

Task<> serve(Local& local, ListGroupsRequest request) {
  ListGroupsResponse response = co_await local.probes.call(request, local.version());
  if (response.error != Error::none) co_return local.reply(response);

  std::vector<Listed> ours;
  absl::flat_hash_set<GroupId> ids;
  const auto listed = local.shards.run_on_all([&](Turn&, Group& group) {
    if (group.local()) ids.insert(group.id);
    if (auto row = groups::list(group, request)) ours.push_back(std::move(*row));
  });
  local.depend_on(listed.until);
  std::erase_if(response.groups, [&](const Listed& row) { return ids.contains(row.id); });
  co_await keep_those_listed_here(local, ours);
  std::ranges::move(ours, std::back_inserter(response.groups));
  local.reply(response);
}

}  // namespace dogear::relay
