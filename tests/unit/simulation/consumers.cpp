#include "tests/unit/simulation/consumers.h"

#include <algorithm>

#include "protocol/messages/consumer_protocol.h"
#include "proxy/groups/membership/member_requests.h"
#include "tests/unit/numbered_uuid.h"

namespace dogear::simulation {

using namespace protocol;
using namespace std::chrono_literals;
using groups::Destination;
using groups::Group;
using groups::Intent;
using groups::StepContext;

namespace {

constexpr Generation no_generation_is_valid = std::numeric_limits<Generation>::max();
constexpr size_t former_members_kept = 12;

// A static member keeps its assignment under a new id.
Bytes assignment_for(Generation generation, const MemberId& id, const std::optional<InstanceId>& instance) {
  return {std::to_string(generation) + ":" + (instance ? instance->text : id.text)};
}

}  // namespace

Consumers::Consumers(Run& run, Node& node, Cluster& cluster, GroupId group)
    : run_(run), node_(node), cluster_(cluster), group_(std::move(group)) {
  for (size_t index = 0; index < consumers_.size(); ++index) {
    constexpr std::array<Version, 3> versions{3, 5, 9};
    Consumer& consumer = consumers_[index];
    consumer.version = run_.pick(versions);
    if (consumer.version >= 5 && run_.one_in(2)) consumer.instance = InstanceId{"static" + std::to_string(index)};
  }
}

void Consumers::poll_all() {
  for (Consumer& consumer : consumers_) poll(consumer);
}

void Consumers::poll(Consumer& consumer) {
  if (!running_ || consumer.due == Consumer::Due::reply) return;
  const Consumer::Due due = consumer.due;
  if (cluster_.route(group_, due == Consumer::Due::join ? Intent::claim : Intent::use) != Destination::local) {
    consumer.due = Consumer::Due::join;
    return;
  }
  consumer.due = Consumer::Due::reply;
  if (due == Consumer::Due::join) join(consumer);
  if (due == Consumer::Due::sync) sync(consumer);
  if (due == Consumer::Due::heartbeat) heartbeat(consumer);
}

void Consumers::answer(Consumer& consumer, int connection, Error error, Node::Action on_success) {
  node_.reveal(group_, [&consumer, connection, error, proceed = std::move(on_success)] {
    if (connection != consumer.connection) return;
    consumer.due = Consumer::Due::join;
    if (error == Error::unknown_member_id || error == Error::fenced_instance_id) consumer.member = {};
    if (error == Error::none || error == Error::member_id_required) proceed();
  });
}

void Consumers::join(Consumer& consumer) {
  const Bytes subscription{encode(SubscribedTopics{.topics = {"t"}}, {})};
  JoinGroupRequest request{group_, 10s, 15s, consumer.member, consumer.instance, "consumer"};
  request.protocols = {{"range", subscription}, {"sticky", subscription}};
  if (consumer.prefers_sticky) std::ranges::reverse(request.protocols);

  const auto id = node_.expect_reply([this, &consumer, connection = consumer.connection](const Node::Response& reply) {
    if (std::holds_alternative<groups::Superseded>(reply)) return;
    const auto& response = std::get<JoinGroupResponse>(reply);
    if (response.error == Error::none) note_generation(response, consumer.instance);
    answer(consumer, connection, response.error, [&consumer, response] {
      consumer.member = response.member;
      consumer.generation = response.generation;
      consumer.roster = response.members;
      if (response.error == Error::none) consumer.due = Consumer::Due::sync;
    });
  });
  const groups::Joiner joiner{id, consumer.version, "client", "/host", numbered_uuid(++ids_)};
  node_.step(group_, [&](StepContext& step, Group& group) { groups::join(step, group, request, joiner); });
}

void Consumers::note_generation(const JoinGroupResponse& response, const std::optional<InstanceId>& instance) {
  validities_.try_emplace(response.member, Validity{instance});
  for (auto& [id, validity] : validities_) {
    const bool replaced = instance && validity.instance == instance && id != response.member;
    const bool left_out =
        !response.members.empty() &&
        std::ranges::find(response.members, id, &JoinGroupResponse::Member::id) == response.members.end();
    validity.oldest_valid =
        std::max(validity.oldest_valid, replaced || left_out ? no_generation_is_valid : response.generation);
  }
}

void Consumers::sync(Consumer& consumer) {
  SyncGroupRequest request{group_, consumer.generation, consumer.member, consumer.instance};
  for (const auto& one : consumer.roster) {
    request.assignments.push_back({one.id, assignment_for(consumer.generation, one.id, one.instance)});
  }
  const Bytes expected = assignment_for(consumer.generation, consumer.member, consumer.instance);
  const auto id =
      node_.expect_reply([this, &consumer, expected, connection = consumer.connection](const Node::Response& reply) {
        if (std::holds_alternative<groups::Superseded>(reply)) return;
        const auto& response = std::get<SyncGroupResponse>(reply);
        if (response.error == Error::none) {
          require(response.assignment == expected, "a member got an assignment that its leader did not make");
          node_.reveal(group_, [this, validities = validities_] { promised_ = validities; });
          run_.count("assignments");
        }
        answer(consumer, connection, response.error, [this, &consumer] {
          consumer.due = Consumer::Due::heartbeat;
          former_.push_back(static_cast<const Credentials&>(consumer));
          if (former_.size() > former_members_kept) former_.pop_front();
        });
      });
  node_.step(group_, [&](StepContext& step, Group& group) { groups::sync(step, group, request, id); });
}

void Consumers::heartbeat(Consumer& consumer) {
  Error error{};
  node_.step(group_, [&](StepContext& step, Group& group) {
    error = groups::heartbeat(step, group, {group_, consumer.generation, consumer.member, consumer.instance}).error;
  });
  require(error != Error::none || !is_fenced(consumer), "a fenced member's heartbeat was accepted");
  answer(consumer, consumer.connection, error, [&consumer] { consumer.due = Consumer::Due::heartbeat; });
}

void Consumers::leave(Consumer& consumer) {
  reconnect(consumer);
  const MemberId id = std::exchange(consumer.member, {});
  if (id.empty() || cluster_.route(group_, Intent::use) != Destination::local) return;
  node_.step(group_, [&](StepContext& step, Group& group) {
    const LeaveGroupResponse response = groups::leave(step, group, {group_, {{id, consumer.instance}}});
    if (response.error != Error::none || response.members.front().error != Error::none) return;
    validities_[id].oldest_valid = no_generation_is_valid;
    run_.count("leaves");
  });
}

void Consumers::reconnect(Consumer& consumer) {
  ++consumer.connection;
  consumer.due = Consumer::Due::join;
}

void Consumers::disturb_one() {
  Consumer& consumer = run_.pick(consumers_);
  const int kind = run_.below(4);
  if (kind == 0) return leave(consumer);
  if (kind == 1) consumer.member = {};
  if (kind == 2) consumer.prefers_sticky = !consumer.prefers_sticky;
  reconnect(consumer);
}

void Consumers::stop() {
  for (Consumer& consumer : consumers_) leave(consumer);
  running_ = false;
}

void Consumers::dogear_crashed() {
  validities_ = promised_;
  for (Consumer& consumer : consumers_) {
    if (consumer.due == Consumer::Due::reply) reconnect(consumer);
  }
}

Credentials Consumers::some_credentials() {
  if (!running_ || run_.one_in(6)) return {};
  if (!former_.empty() && run_.one_in(3)) return run_.pick(former_);
  return static_cast<const Credentials&>(run_.pick(consumers_));
}

bool Consumers::is_fenced(const Credentials& credentials) const {
  const auto found = validities_.find(credentials.member);
  return credentials.generation >= 0 && found != validities_.end() &&
         credentials.generation < found->second.oldest_valid;
}

void Consumers::require_settled() {
  for (const Consumer& consumer : consumers_) {
    require(consumer.due == Consumer::Due::heartbeat, "a consumer has no assignment long after the last fault");
    require(consumer.generation == consumers_.front().generation, "the consumers of a group differ in generation");
  }
  node_.look(group_, [&](const Group& group) {
    const auto described = groups::describe(group, 5);
    require(described.state == "Stable", "a group is not stable long after the last fault");
    require(described.members.size() == consumers_.size(), "a settled group has members that no consumer stands for");
  });
}

}  // namespace dogear::simulation
