// What the relay does around a member's request: it answers the group's questions from the cluster's metadata.
#include "proxy/groups/membership/consumer_heartbeat.h"
#include "proxy/groups/membership/member_requests.h"
#include "tests/simulation/rebalances/fleet.h"

namespace dogear::simulation {

using namespace protocol;
using groups::Group;
using groups::MetadataSnapshot;
using groups::StepContext;

// Now and then the client may see only what it subscribes to.
MetadataSnapshot Fleet::look_up(const Client& client, const groups::MetadataQuery& query) {
  MetadataSnapshot snapshot{.asked = node_.now(), .regex = query.regex};
  const bool restricted = run_.fault(2);
  for (const std::string& name : query.topics) {
    if (restricted && !subscribes(client, name)) continue;
    snapshot.topics[name] = std::nullopt;
  }
  for (const auto& [name, topic] : catalog_.topics()) {
    const bool match = Catalog::matches(query.regex, name);
    if (match) snapshot.matches.push_back(name);
    if (match || snapshot.topics.contains(name)) snapshot.topics[name] = groups::TopicShape{topic.id, topic.partitions};
  }
  if (query.settings) snapshot.settings = {.session_timeout = session_timeout};
  return snapshot;
}

ConsumerGroupHeartbeatResponse Fleet::send(const Client& client, const ConsumerGroupHeartbeatRequest& request) {
  ConsumerGroupHeartbeatResponse response;
  node_.step([&](StepContext& step, Group& group) {
    groups::MetadataQuery query = groups::metadata_query_for(step, group, request);
    if (request.topics) query.topics.insert(query.topics.end(), request.topics->begin(), request.topics->end());
    response = groups::heartbeat(step, group, request, {{}, 1, client.name, "/host"}, look_up(client, query));
  });
  return response;
}

void Fleet::send(const Client& client, const JoinGroupRequest& request, groups::Joiner joiner,
                 std::function<void(const Node::Response&)> deliver) {
  node_.ask(std::move(deliver), [&](StepContext& step, Group& group, groups::RequestId id) {
    joiner.request = id;
    groups::join(step, group, request, joiner, look_up(client, groups::metadata_query_for(step, group, request)));
  });
}

Error Fleet::send(const Client& client, const HeartbeatRequest& request) {
  Error error{};
  node_.step([&](StepContext& step, Group& group) {
    error = groups::heartbeat(step, group, request).error;
    const groups::MetadataQuery query = groups::metadata_query_for(step, group, request.member);
    if (!query.empty()) groups::learn(step, group, request.member, look_up(client, query));
  });
  return error;
}

}  // namespace dogear::simulation
