// DeleteGroups and OffsetDelete. The cluster's copy of a local group follows, through the mirror.
#include <algorithm>
#include <set>

#include "proxy/coordinator/requests/handlers.h"
#include "proxy/coordinator/requests/responder.h"
#include "proxy/groups/offsets/removal.h"

namespace dogear::coordinator {

using namespace protocol;
using groups::Intent;

namespace {

Error delete_and_audit(groups::StepContext& step, groups::Group& group) {
  const Error error = delete_group(step, group);
  if (error == Error::none) audit_client(step, group.id, "delete", "by DeleteGroups");
  return error;
}

}  // namespace

Task<> serve(RequestContext& context, DeleteGroupsRequest request) {
  DeleteGroupsResponse response;
  DeleteGroupsRequest theirs;
  std::vector<Responder> relayed;
  std::set<GroupId> seen;
  for (const GroupId& id : request.groups) {
    if (!seen.insert(id).second) continue;
    Responder responder = co_await find_responder(context, id, Intent::use, Operation::remove);
    if (responder.is_upstream()) {
      theirs.groups.push_back(id);
      relayed.push_back(std::move(responder));
    } else {
      response.groups.push_back(
          {id, responder.error != Error::none ? responder.error : context.run(id, delete_and_audit)});
    }
  }
  if (!theirs.groups.empty() || response.groups.empty()) {
    DeleteGroupsResponse answered = co_await context.probes.call(theirs, context.version());
    response.throttle = answered.throttle;
    std::ranges::move(answered.groups, std::back_inserter(response.groups));
  }
  context.reply(response);
}

Task<> serve(RequestContext& context, OffsetDeleteRequest request) {
  const Responder responder = co_await find_responder(context, request.group, Intent::use, Operation::remove);
  if (responder.error != Error::none) co_return context.reply(OffsetDeleteResponse{.error = responder.error});
  if (responder.is_upstream()) co_return co_await context.forward();

  const std::vector<Topic> topics = co_await context.topics.find(names_of(request.topics), Topics::Age::fresh);
  OffsetDeleteResponse response;
  for (size_t index = 0; index < topics.size(); ++index) {
    const OffsetDeleteRequest::Topic& topic = request.topics[index];
    if (topics[index].error == try_again) co_return context.reply(OffsetDeleteResponse{.error = try_again});
    if (topic.partitions.empty() && topics[index].refusal() == Error::none) continue;
    auto& outcomes = response.topics.emplace_back(topic.name).partitions;
    for (const int32_t partition : topic.partitions) outcomes.push_back({partition, topics[index].refusal(partition)});
  }
  context.run(request.group,
              [&](groups::StepContext& step, groups::Group& group) { delete_offsets(step, group, response); });
  context.reply(response);
}

}  // namespace dogear::coordinator
