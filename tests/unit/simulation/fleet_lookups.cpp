// What the relay does around a member's request: it answers the group's questions from the cluster's metadata.
#include "proxy/groups/consumer/heartbeat.h"
#include "proxy/groups/member_requests.h"
#include "tests/unit/simulation/fleet.h"

namespace dogear::simulation {

using namespace protocol;
using groups::Findings;
using groups::Group;
using groups::Turn;

// Now and then the client may see only what it subscribes to.
Findings Fleet::look_up(const Client& client, const groups::Questions& questions) {
  Findings findings{.asked = node_.now(), .regex = questions.regex};
  const bool restricted = run_.fault(2);
  for (const std::string& name : questions.topics) {
    if (restricted && !subscribes(client, name)) continue;
    findings.topics[name] = std::nullopt;
  }
  for (const auto& [name, topic] : catalog_.topics()) {
    const bool match = Catalog::matches(questions.regex, name);
    if (match) findings.matches.push_back(name);
    if (match || findings.topics.contains(name)) findings.topics[name] = groups::TopicShape{topic.id, topic.partitions};
  }
  if (questions.settings) findings.settings = {.session_timeout = session_timeout};
  return findings;
}

ConsumerGroupHeartbeatResponse Fleet::send(const Client& client, const ConsumerGroupHeartbeatRequest& request) {
  ConsumerGroupHeartbeatResponse response;
  node_.turn(group_, [&](Turn& turn, Group& group) {
    groups::Questions questions = groups::questions_for(turn, group, request);
    if (request.topics) questions.topics.insert(questions.topics.end(), request.topics->begin(), request.topics->end());
    response = groups::heartbeat(turn, group, request, {{}, 1, "consumer", "/host"}, look_up(client, questions));
  });
  return response;
}

void Fleet::send(const Client& client, const JoinGroupRequest& request, const groups::Joiner& joiner) {
  node_.turn(group_, [&](Turn& turn, Group& group) {
    groups::join(turn, group, request, joiner, look_up(client, groups::questions_for(turn, group, request)));
  });
}

Error Fleet::send(const Client& client, const HeartbeatRequest& request) {
  Error error{};
  node_.turn(group_, [&](Turn& turn, Group& group) {
    error = groups::heartbeat(turn, group, request).error;
    const groups::Questions questions = groups::questions_for(turn, group, request.member);
    if (!questions.empty()) groups::learn(turn, group, request.member, look_up(client, questions));
  });
  return error;
}

}  // namespace dogear::simulation
