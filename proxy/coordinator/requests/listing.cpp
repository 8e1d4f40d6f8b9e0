// DescribeGroups, ConsumerGroupDescribe and ListGroups, which merge dogear's groups with the broker's.
#include <algorithm>

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include "proxy/coordinator/requests/handlers.h"
#include "proxy/groups/membership/member_requests.h"

namespace dogear::coordinator {

using namespace protocol;
using groups::Group;
using groups::StepContext;

namespace {

using Described = DescribeGroupsResponse::Group;
using Listed = ListGroupsResponse::Group;

// Null for a group that is the cluster's.
auto describe_if_local(RequestContext& context, const GroupId& id, auto describe) {
  const size_t mark = context.reads();
  auto row = context.run(id, [&](StepContext& step, Group& group) {
    return group.local() ? std::optional{describe(step, group)} : std::nullopt;
  });
  if (row && context.shards.log_stopped()) {
    context.forget_reads_since(mark);
    *row = {.error = try_again, .id = id};
  }
  return row;
}

// The broker's row for a local group says whether the client may see it, and what else it may do.
Described merge(Described ours, const Described& upstream, bool with_operations) {
  const bool needs_coordinator = with_operations && upstream.error == Error::not_coordinator;
  const Error error = needs_coordinator ? try_again : GroupAcl::verdict(upstream.error, Operation::describe, ours.id);
  if (error != Error::none) return {.error = error, .id = std::move(ours.id)};
  if (ours.error == Error::none) ours.operations = upstream.operations;
  return ours;
}

// A client that may not see one of the group's topics is shown nothing of the group.
Task<groups::ConsumerDescription> as_client_may_see(RequestContext& context, groups::ConsumerDescription group,
                                                    bool with_operations) {
  std::vector<std::string> names;
  for (const auto& member : group.members) {
    for (const auto& topic : member.assignment.topics) names.push_back(topic.name);
    for (const auto& topic : member.target.topics) names.push_back(topic.name);
  }
  for (const Topic& topic : co_await context.topics.find(groups::as_set(std::move(names)))) {
    if (topic.error == Error::topic_authorization_failed)
      co_return {topic.error, "The group has a topic that the client may not describe.", group.id};
    if (topic.error == try_again) co_return {.error = try_again, .id = group.id};
  }
  if (!with_operations) co_return group;
  const auto rights =
      co_await context.probes.call(DescribeGroupsRequest{{group.id}, true}, probe_version::describe_groups);
  if (rights.groups.size() != 1 || rights.groups.front().error != Error::none)
    co_return {.error = try_again, .id = group.id};
  group.operations = rights.groups.front().operations;
  co_return group;
}

// Keeps the rows of the groups that this broker would list for this client, had they been its own.
Task<> keep_those_listed_here(RequestContext& context, std::vector<Listed>& rows) {
  constexpr size_t batch_size = 1000;
  if (rows.empty()) co_return;
  const DescribeClusterResponse cluster = co_await context.probes.call(DescribeClusterRequest{});
  const bool sees_all = cluster.error == Error::none && allows(cluster.operations, Operation::describe);
  const auto first = std::ranges::min_element(cluster.brokers, {}, &BrokerAddress::id);
  const BrokerId fallback = first != cluster.brokers.end() ? first->id : unknown_broker;
  const BrokerId here =
      context.probes.upstream.broker() != unknown_broker ? context.probes.upstream.broker() : fallback;

  absl::flat_hash_set<std::string> listed;
  for (size_t start = 0; start < rows.size(); start += batch_size) {
    FindCoordinatorRequest request;
    for (size_t i = start; i < std::min(start + batch_size, rows.size()); ++i) request.groups.push_back(rows[i].id);
    FindCoordinatorResponse response = co_await context.probes.call(request);
    for (auto& found : response.coordinators) {
      const bool visible = sees_all || found.error == Error::none || found.error == Error::coordinator_not_available;
      if (visible && (found.error == Error::none ? found.id : fallback) == here) listed.insert(std::move(found.key));
    }
  }
  std::erase_if(rows, [&](const Listed& row) { return !listed.contains(row.id.text); });
}

}  // namespace

Task<> serve(RequestContext& context, DescribeGroupsRequest request) {
  DescribeGroupsRequest theirs{.with_operations = request.with_operations};
  DescribeGroupsRequest ours = theirs;
  absl::flat_hash_map<GroupId, Described> described;
  for (const GroupId& id : request.groups) {
    if (described.contains(id)) {  // a group can be large, and named a million times
      ours.groups.push_back(id);
      continue;
    }
    auto row = describe_if_local(
        context, id, [&](StepContext&, Group& group) { return groups::describe(group, context.version()); });
    (row ? ours : theirs).groups.push_back(id);
    if (row) described[id] = std::move(*row);
  }

  DescribeGroupsResponse response;
  if (!theirs.groups.empty() || ours.groups.empty()) response = co_await context.probes.call(theirs, context.version());
  if (!ours.groups.empty()) {
    const DescribeGroupsResponse verdicts = co_await context.probes.call(ours, probe_version::describe_groups);
    for (const Described& row : verdicts.groups) {
      const auto found = described.find(row.id);
      if (found == described.end()) continue;
      charge_reply_budget(context.reply_budget,
                          encode(found->second, api(request.key).format(context.version())).size());
      response.groups.push_back(merge(found->second, row, request.with_operations));
    }
  }
  context.reply(response);
}

// The broker's row for a local group says whether the client may see it. The rest of that row is the mirror's copy.
Task<> serve(RequestContext& context, ConsumerGroupDescribeRequest request) {
  ConsumerGroupDescribeResponse response = co_await context.probes.call(request, context.version());
  for (groups::ConsumerDescription& row : response.groups) {
    const bool allowed = row.error == Error::none || row.error == Error::not_coordinator ||
                         says_no_such_group(row.error, row.id) || row.error == Error::topic_authorization_failed;
    auto ours = describe_if_local(context, row.id, [&](StepContext& step, Group& group) {
      return allowed ? describe_consumers(step, group) : groups::ConsumerDescription{};
    });
    if (!ours) continue;
    if (!allowed) {
      const bool clear = row.error == Error::group_authorization_failed || row.error == Error::unsupported_version ||
                         row.error == Error::invalid_group_id;
      if (!clear) row.error = try_again;
      continue;
    }
    charge_reply_budget(context.reply_budget, encode(*ours, api(request.key).format(context.version())).size());
    row = ours->error == Error::none ? co_await as_client_may_see(context, std::move(*ours), request.with_operations)
                                     : std::move(*ours);
  }
  context.reply(response);
}

Task<> serve(RequestContext& context, ListGroupsRequest request) {
  ListGroupsResponse response = co_await context.probes.call(request, context.version());
  if (response.error != Error::none) co_return context.reply(response);

  std::vector<Listed> ours;
  absl::flat_hash_set<GroupId> ids;
  const Sequences listed = context.access.run_on_all([&](StepContext&, Group& group) {
    if (group.local()) ids.insert(group.id);
    if (auto row = groups::list(group, request)) ours.push_back(std::move(*row));
  });
  // A listing has one error code for all groups, and the cluster's own must still be listed.
  if (!context.shards.log_stopped()) {
    for (const storage::Sequence sequence : listed) context.depend_on(sequence);
  }
  std::erase_if(response.groups, [&](const Listed& row) {
    return ids.contains(row.id) || context.shards.policy().isolated || !context.access.covers(row.id);
  });
  co_await keep_those_listed_here(context, ours);
  std::ranges::move(ours, std::back_inserter(response.groups));
  context.reply(response);
}

}  // namespace dogear::coordinator
