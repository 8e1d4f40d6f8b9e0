#include <algorithm>

#include "proxy/groups/offsets/offset_rules.h"
#include "tests/simulation/rebalances/fleet.h"

namespace dogear::simulation {

using namespace protocol;
using groups::Group;
using groups::StepContext;

namespace {

std::vector<TopicPartitions> by_topic(const Partitions& partitions) {
  std::vector<TopicPartitions> topics;
  for (const auto& [id, index] : partitions) {
    if (topics.empty() || topics.back().topic != id) topics.push_back({id});
    topics.back().partitions.push_back(index);
  }
  return topics;
}

}  // namespace

// Like Kafka's clients, this leaves out what has not changed, unless the last request may have failed.
void Fleet::consumer_heartbeat(Client& client) {
  if (client.member.empty()) client.member = MemberId{"consumer-" + std::to_string(++ids_)};
  client.asked = ++clock_;
  ConsumerGroupHeartbeatRequest request{group_, client.member, client.epoch, client.instance};
  const bool everything = std::exchange(client.send_everything, false) || client.epoch == 0;
  if (everything) request.rebalance_timeout = rebalance_timeout;
  if (std::exchange(client.send_subscription, false) || everything) {
    request.topics = client.topics;
    request.regex = client.regex;
    request.assignor = client.assignor;
  }
  if (std::exchange(client.send_owned, false) || everything) request.owned = by_topic(client.owned);
  if (run_.sabotage == Sabotage::keep_partitions && client.assigned) request.owned = by_topic(*client.assigned);
  answer(client, client.connection, [this, &client, response = send(client, request)] { receive(client, response); });
}

void Fleet::receive(Client& client, const ConsumerGroupHeartbeatResponse& response) {
  if (response.error != Error::none) {
    client.send_everything = true;
    if (response.error == Error::unreleased_instance_id) return run_.count("unreleased instance ids");
    if (response.error == Error::not_coordinator) return;
    require(response.error == Error::unknown_member_id || response.error == Error::fenced_member_epoch ||
                response.error == Error::group_id_not_found,
            "a correct heartbeat got an error that is fatal to clients");
    require(run_.faults || client.epoch != 0, "a member could not join");
    run_.count("fenced members");
    lose_partitions(client);
    client.epoch = 0;
    return;
  }
  require(response.member_epoch >= std::max(client.epoch, 1), "a member's epoch went back");
  client.epoch = response.member_epoch;
  if (!response.assignment) return;
  Partitions assigned;
  for (const auto& [topic, indexes] : response.assignment->topics) {
    for (const int32_t index : indexes) assigned.emplace(topic, index);
  }
  if (!client.regex.empty() && client.topics.empty() && !assigned.empty()) run_.count("assignments by regex");
  take(client, assigned);
}

void Fleet::consumer_leave(Client& client) {
  using Request = ConsumerGroupHeartbeatRequest;
  const bool for_a_while = client.instance && !run_.one_in(4);
  const int32_t epoch = for_a_while ? Request::leaving_for_a_while : Request::leaving;
  if (send(client, Request{group_, client.member, epoch, client.instance}).error != Error::none) return;
  run_.count(for_a_while ? "static leaves" : "consumer leaves");
}

Error Fleet::commit(const Client& client, int32_t epoch, const Partition& partition, int64_t offset) {
  const auto& [id, index] = partition;
  const std::string& name = *catalog_.name_of(id);
  const OffsetCommitRequest request{group_, epoch, client.member, client.instance, {}, {{name, id, {{index, offset}}}}};
  OffsetCommitResponse response{.topics = {{name, id, {{index}}}}};
  node_.step([&](StepContext& step, Group& group) { groups::commit(step, group, request, 9, response); });
  return response.topics[0].partitions[0].error;
}

void Fleet::commit_one() {
  const Client& client = run_.pick(clients_);
  const Client& owner = run_.pick(clients_);
  const std::set<MemberId> present = members();
  if (client.protocol != Protocol::consumer || client.epoch < 1 || owner.owned.empty()) return;
  if (owner.evicted || !present.contains(owner.member)) return;
  const Partition partition = *std::next(owner.owned.begin(), run_.below(owner.owned.size()));
  if (catalog_.name_of(partition.first) == nullptr) return;
  if (&client == &owner) {
    require(commit(client, client.epoch, partition) == Error::none, "a member could not commit what it owns");
    run_.count("commits of owners");
  } else {
    require(commit(client, client.epoch - 1, partition) != Error::none, "an old epoch committed another's partition");
    run_.count("stale commits");
  }
}

}  // namespace dogear::simulation
