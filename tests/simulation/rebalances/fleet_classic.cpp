#include <algorithm>

#include "proxy/groups/membership/member_requests.h"
#include "tests/simulation/rebalances/fleet.h"
#include "tests/unit/numbered_uuid.h"

namespace dogear::simulation {

using namespace protocol;
using groups::Group;
using groups::StepContext;

namespace {

// The embedded consumer protocol at version 1, described apart from the coordinator's idea of it.
struct Named {
  std::string topic;
  std::vector<int32_t> partitions;

  static void fields(auto& wire, auto& self) {
    wire(self.topic);
    wire(self.partitions);
  }
};

struct Subscription {
  int16_t version = 1;
  std::vector<std::string> topics;
  std::optional<Bytes> user_data;
  std::vector<Named> owned;

  static void fields(auto& wire, auto& self) {
    wire(self.version);
    wire(self.topics);
    wire(self.user_data);
    wire(self.owned);
  }
};

struct Grant {
  int16_t version = 1;
  std::vector<Named> topics;
  std::optional<Bytes> user_data;

  static void fields(auto& wire, auto& self) {
    wire(self.version);
    wire(self.topics);
    wire(self.user_data);
  }
};

std::vector<Named> by_name(const Catalog& catalog, const Partitions& partitions) {
  std::vector<Named> topics;
  for (const auto& [id, index] : partitions) {
    const std::string* name = catalog.name_of(id);
    if (name == nullptr) continue;
    if (topics.empty() || topics.back().topic != *name) topics.push_back({*name});
    topics.back().partitions.push_back(index);
  }
  return topics;
}

Partitions by_id(const Catalog& catalog, const std::vector<Named>& topics) {
  Partitions partitions;
  for (const auto& [name, indexes] : topics) {
    const auto topic = catalog.topics().find(name);
    for (const int32_t index : indexes) {
      if (topic != catalog.topics().end()) partitions.emplace(topic->second.id, index);
    }
  }
  return partitions;
}

}  // namespace

void Fleet::fail(Client& client, Error error) {
  client.due = Client::Due::join;
  const bool unknown = error == Error::unknown_member_id || error == Error::fenced_instance_id;
  if (!unknown && error != Error::illegal_generation) return;
  lose_partitions(client);
  client.epoch = 0;
  if (unknown) client.member = {};
}

void Fleet::join(Client& client) {
  client.asked = ++clock_;
  revocations_ +=
      std::erase_if(client.owned,
                    [&](const Partition& partition) {
                      const std::string* name = catalog_.name_of(partition.first);
                      return client.protocol == Protocol::eager || name == nullptr || !subscribes(client, *name);
                    }) > 0
          ? 1
          : 0;
  const Subscription subscription{1, client.topics, Bytes{std::to_string(client.refreshes)},
                                  by_name(catalog_, client.owned)};
  JoinGroupRequest request{group_, session_timeout, rebalance_timeout, client.member, client.instance, "consumer"};
  request.protocols = {{"modulo", {encode(subscription, {})}}};

  const auto receive_reply = [this, &client, connection = client.connection](const Node::Response& reply) {
    if (std::holds_alternative<groups::Superseded>(reply)) return;
    const auto& response = std::get<JoinGroupResponse>(reply);
    if (response.error == Error::none) client.admitted = response.generation;
    answer(client, connection, [&client, response] {
      if (response.error == Error::member_id_required) client.member = response.member;
      if (response.error != Error::none) return fail(client, response.error);
      client.member = response.member;
      client.epoch = response.generation;
      client.joined = response;
      client.due = Client::Due::sync;
    });
  };
  send(client, request, {{}, 9, client.name, "/host", numbered_uuid(++ids_)}, receive_reply);
}

// A classic group goes on without a static member that does not rejoin in time, though it stays on the list.
bool Fleet::missed_rebalance(const Client& client) {
  bool missed = false;
  node_.look([&](const Group& group) {
    const groups::ClassicGroup* classic = group.classic();
    missed = client.instance && classic != nullptr && classic->state_name() != "PreparingRebalance" &&
             client.admitted < classic->generation();
  });
  return missed;
}

// A partition that another member still owns goes to nobody in this round, as in Kafka's cooperative assignors.
std::vector<SyncGroupRequest::Assignment> Fleet::lead(const JoinGroupResponse& joined) const {
  std::map<std::string, std::vector<MemberId>> subscribers;
  std::multimap<Partition, MemberId> claims;
  std::map<MemberId, Partitions> shares;
  for (const auto& member : joined.members) {
    const auto subscription = decode<Subscription>(member.metadata.data, {});
    for (const std::string& topic : subscription.topics) subscribers[topic].push_back(member.id);
    for (const Partition& partition : by_id(catalog_, subscription.owned)) claims.emplace(partition, member.id);
    shares[member.id];
  }
  for (const auto& [name, topic] : catalog_.topics()) {
    auto& takers = subscribers[name];
    std::ranges::sort(takers);
    for (int32_t index = 0; index < topic.partitions && !takers.empty(); ++index) {
      const MemberId& taker = takers[index % takers.size()];
      const auto [first, last] = claims.equal_range({topic.id, index});
      if (std::all_of(first, last, [&](const auto& claim) { return claim.second == taker; })) {
        shares[taker].emplace(topic.id, index);
      }
    }
  }
  std::vector<SyncGroupRequest::Assignment> assignments;
  assignments.reserve(shares.size());
  for (const auto& [id, share] : shares) assignments.push_back({id, {encode(Grant{1, by_name(catalog_, share)}, {})}});
  return assignments;
}

// The classic protocol cannot say which incarnation of a topic is meant, here or in Kafka. An assignment that was made
// for an earlier one counts for nothing.
bool Fleet::is_outdated(const std::string& topic) {
  const groups::TopicShape* meant = nullptr;
  node_.look([&](const Group& group) {
    if (group.consumers() != nullptr) meant = group.consumers()->subscriptions().shape_of(topic);
  });
  return meant != nullptr && !meant->guessed && catalog_.name_of(meant->id) == nullptr;
}

void Fleet::sync(Client& client) {
  SyncGroupRequest request{group_, client.epoch, client.member, client.instance};
  if (!client.joined.skip_assignment) request.assignments = lead(client.joined);
  const auto receive_reply = [this, &client, connection = client.connection](const Node::Response& reply) {
    if (std::holds_alternative<groups::Superseded>(reply)) return;
    const auto& response = std::get<SyncGroupResponse>(reply);
    const std::string& bytes = response.assignment.data;
    auto granted = bytes.empty() ? Grant{} : decode<Grant>(bytes, {});
    std::erase_if(granted.topics, [&](const Named& one) { return is_outdated(one.topic); });
    const Partitions assigned = by_id(catalog_, granted.topics);
    answer(client, connection, [this, &client, assigned, error = response.error] {
      if (error != Error::none) return fail(client, error);
      take(client, assigned);
      client.due = Client::Due::heartbeat;
    });
    if (!assigned.empty() && is_consumer_group()) run_.count("classic assignments in mixed groups");
  };
  node_.ask(receive_reply,
            [&](StepContext& step, Group& group, groups::RequestId id) { groups::sync(step, group, request, id); });
}

void Fleet::heartbeat(Client& client) {
  const Error error = send(client, HeartbeatRequest{group_, client.epoch, client.member, client.instance});
  answer(client, client.connection, [&client, error] {
    if (error != Error::none) fail(client, error);
  });
}

void Fleet::leave(Client& client) {
  if (client.instance && !run_.one_in(4)) return;  // only an operator removes a static member
  node_.step([&](StepContext& step, Group& group) {
    groups::leave(step, group, {group_, {{client.member, client.instance}}});
  });
}

}  // namespace dogear::simulation
