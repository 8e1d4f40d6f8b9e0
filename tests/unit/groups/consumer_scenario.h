// A Scenario with members of the consumer protocol, which subscribe to the four partitions of topic "t".
#pragma once

#include <set>

#include "proxy/groups/membership/consumer_heartbeat.h"
#include "tests/unit/groups/scenario.h"

namespace dogear::groups {

// It has 20 s to revoke.
struct Heartbeater {
  MemberId id;
  std::optional<InstanceId> instance;
  bool revokes = true;
  int32_t epoch = 0;
  std::set<int32_t> assigned;
  std::set<int32_t> owned;
  Timeout interval{};
};

struct ConsumerScenario : LocalGroup {
  Heartbeater amy{MemberId{"amy"}};
  Heartbeater ben{MemberId{"ben"}};
  GroupSettings group_settings;

  ConsumerScenario() { settings.assignment_interval = 0s; }

  // With a second heartbeat if it has something to acknowledge.
  Error beat(Heartbeater& member) {
    ConsumerGroupHeartbeatRequest request{id, member.id, member.epoch, member.instance, {}, 20s, {{"t"}}};
    request.owned.emplace();
    if (!member.owned.empty()) request.owned->push_back({topic_id, {member.owned.begin(), member.owned.end()}});
    const ConsumerGroupHeartbeatResponse response = send(request);
    if (response.error != Error::none) return response.error;
    member.epoch = response.member_epoch;
    member.interval = response.heartbeat_interval;
    member.assigned.clear();
    for (const auto& topic : response.assignment.value().topics) {
      member.assigned.insert(topic.partitions.begin(), topic.partitions.end());
    }
    member.owned.insert(member.assigned.begin(), member.assigned.end());
    if (!member.revokes || member.owned == member.assigned) return Error::none;
    member.owned = member.assigned;
    return beat(member);
  }

  // Each beats at the start of every second.
  void keep_beating(const std::vector<Heartbeater*>& members, std::chrono::seconds time) {
    for (; time > 0s; --time) {
      for (Heartbeater* member : members) REQUIRE(beat(*member) == Error::none);
      advance(1s);
    }
  }

  Error depart(const Heartbeater& member, int32_t epoch = ConsumerGroupHeartbeatRequest::leaving) {
    return send({id, member.id, epoch, member.instance}).error;
  }

  Error commit_as(const Heartbeater& member, int32_t epoch, int32_t partition) {
    OffsetCommitRequest request = commit_request(1, "t", partition);
    request.member = member.id;
    request.generation = epoch;
    return commit(request);
  }

  std::string state() { return listed().state; }
  std::string type() { return listed().type; }

 private:
  ListGroupsResponse::Group listed() {
    return run([](StepContext&, Group& found) {
      return list(found, {}).value_or(ListGroupsResponse::Group{.state = "Dead"});
    });
  }

  ConsumerGroupHeartbeatResponse send(const ConsumerGroupHeartbeatRequest& request) {
    return run([&](StepContext& step, Group& found) {
      MetadataSnapshot snapshot{.asked = now, .topics = {{"t", TopicShape{topic_id, 4}}}};
      if (metadata_query_for(step, found, request).settings) snapshot.settings = group_settings;
      return groups::heartbeat(step, found, request, {{}, 1, request.member.text, "/host"}, snapshot);
    });
  }
};

// Amy and ben have two partitions each, and were last heard a second ago.
struct SharedGroup : ConsumerScenario {
  SharedGroup() {
    keep_beating({&amy, &ben}, 2s);
    REQUIRE(state() == "Stable");
  }
};

// Amy and the classic member ada have two partitions each, and have just been heard.
struct MixedGroup : ConsumerScenario {
  MixedGroup() {
    ada.request.protocols = {{"range", {encode(ConsumerSubscription{.topics = {"t"}}, {})}}};
    beat(amy);
    join(ada);
    beat(amy);
    join(ada);
    sync(ada);
    REQUIRE(state() == "Stable");
  }
};

}  // namespace dogear::groups
