// DeleteGroups and OffsetDelete. The cluster's copy of a local group follows, through the mirror.
#include <algorithm>
#include <set>

#include "proxy/groups/removal.h"
#include "proxy/relay/local/handlers.h"
#include "proxy/relay/local/owner.h"

namespace dogear::relay {

using namespace protocol;
using groups::Intent;

Task<> serve(Local& local, DeleteGroupsRequest request) {
  DeleteGroupsResponse response;
  DeleteGroupsRequest theirs;
  std::vector<Owner> relayed;
  std::set<GroupId> seen;
  for (const GroupId& id : request.groups) {
    if (!seen.insert(id).second) continue;
    Owner owner = co_await find_owner(local, id, Intent::use, Operation::remove);
    if (owner.is_upstream()) {
      theirs.groups.push_back(id);
      relayed.push_back(std::move(owner));
    } else {
      response.groups.push_back({id, owner.error != Error::none ? owner.error : local.run(id, groups::delete_group)});
    }
  }
  if (!theirs.groups.empty() || response.groups.empty()) {
    DeleteGroupsResponse answered = co_await local.probes.call(theirs, local.version());
    response.throttle = answered.throttle;
    std::ranges::move(answered.groups, std::back_inserter(response.groups));
  }
  local.reply(response);
}

Task<> serve(Local& local, OffsetDeleteRequest request) {
  const Owner owner = co_await find_owner(local, request.group, Intent::use, Operation::remove);
  if (owner.error != Error::none) co_return local.reply(OffsetDeleteResponse{.error = owner.error});
  if (owner.is_upstream()) co_return co_await local.forward();

  const std::vector<Topic> topics = co_await local.topics.find(names_of(request.topics), Topics::Age::fresh);
  OffsetDeleteResponse response;
  for (size_t index = 0; index < topics.size(); ++index) {
    const OffsetDeleteRequest::Topic& topic = request.topics[index];
    if (topics[index].error == try_again) co_return local.reply(OffsetDeleteResponse{.error = try_again});
    if (topic.partitions.empty() && topics[index].refusal() == Error::none) continue;
    auto& outcomes = response.topics.emplace_back(topic.name).partitions;
    for (const int32_t partition : topic.partitions) outcomes.push_back({partition, topics[index].refusal(partition)});
  }
  local.run(request.group, [&](groups::Turn& turn, groups::Group& group) { delete_offsets(turn, group, response); });
  local.reply(response);
}

}  // namespace dogear::relay
