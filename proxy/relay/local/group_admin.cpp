// DescribeGroups and ListGroups, which merge dogear's groups with the broker's.
#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "proxy/relay/local/handlers.h"

namespace dogear::relay {

using namespace protocol;
using groups::Coordinator;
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
  local.operations = upstream.operations;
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
  for (GroupId& group : request.groups) {
    auto row = local.run(group, [&](Coordinator& coordinator, Turn&) { return coordinator.describe(group); });
    if (row) described[group] = std::move(*row);
    (row ? ours : theirs).groups.push_back(std::move(group));
  }

  DescribeGroupsResponse response;
  if (!theirs.groups.empty() || ours.groups.empty()) response = co_await local.probes.call(theirs, local.version());
  if (!ours.groups.empty()) {
    const DescribeGroupsResponse verdicts = co_await local.probes.call(ours, describe_probe_version);
    for (const Described& row : verdicts.groups) {
      const auto found = described.find(row.id);
      if (found != described.end()) response.groups.push_back(merge(found->second, row, request.with_operations));
    }
  }
  local.reply(response);
}

Task<> serve(Local& local, ListGroupsRequest request) {
  ListGroupsResponse response = co_await local.probes.call(request, local.version());
  if (response.error != Error::none) co_return local.reply(response);

  std::vector<Listed> ours;
  local.depend_on(local.shards.run_everywhere([&](Coordinator& coordinator, Turn&) { coordinator.list(ours); }).until);
  absl::flat_hash_set<GroupId> ids;
  for (const Listed& row : ours) ids.insert(row.id);
  std::erase_if(response.groups, [&](const Listed& row) { return ids.contains(row.id); });

  std::erase_if(ours, [&](const Listed& row) { return !groups::passes_filters(row, request); });
  co_await keep_those_listed_here(local, ours);
  std::ranges::move(ours, std::back_inserter(response.groups));
  local.reply(response);
}

}  // namespace dogear::relay
