// One group on a coordinator with a fake clock, and its consumers.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>

#include <doctest/doctest.h>

#include "protocol/messages/consumer_protocol.h"
#include "proxy/groups/membership/member_requests.h"
#include "proxy/groups/offsets/offset_rules.h"
#include "proxy/groups/offsets/removal.h"
#include "proxy/groups/ownership/comparison.h"
#include "proxy/groups/ownership/ownership.h"
#include "proxy/groups/partition/partition_groups.h"
#include "tests/unit/numbered_uuid.h"

namespace dogear::groups {

using namespace protocol;
using namespace std::chrono_literals;

constexpr Uuid topic_id{{1}};
constexpr Uuid recreated_topic_id{{2}};

// A consumer of topic "t", with a session of 10 s and a minute to rejoin.
struct Consumer {
  std::string name;
  JoinGroupRequest request;
  Version version = 9;
  std::optional<JoinGroupResponse> joined;  // null while it waits, like `synced`
  std::optional<SyncGroupResponse> synced;
  int superseded = 0;

  Generation generation() const { return joined ? joined->generation : -1; }
  Error join_error() const { return joined ? joined->error : Error::request_timed_out; }
  Error sync_error() const { return synced ? synced->error : Error::request_timed_out; }

  void supports(const std::vector<std::string>& protocols) {
    request.protocols.clear();
    for (const std::string& one : protocols)
      request.protocols.push_back({one, {encode(SubscribedTopics{0, {"t"}}, {})}});
  }
};

// The group starts as the cluster's.
class Scenario {
 public:
  Settings settings;
  GroupId id{"g"};
  Instant now{1h};
  Timestamp wall_clock{std::chrono::days{20'000}};
  bool cluster_has_nothing = true;  // as a restart finds; otherwise the test compares the group
  int record_level = storage::steering_level;
  int conflicts = 0;
  int requests_moved = 0;

  Scenario() { restart(); }

  template <class Action>
  auto run(Action action) {
    using Result = std::invoke_result_t<Action, StepContext&, Group&>;
    if constexpr (std::is_void_v<Result>) {
      in_step([&](StepContext& step) { coordinator_.with(id, [&](Group& group) { action(step, group); }); });
    } else {
      Result result{};
      run([&](StepContext& step, Group& group) { result = action(step, group); });
      return result;
    }
  }

  template <class Action>
  void run_on_coordinator(Action action) {
    in_step([&](StepContext& step) { action(step, coordinator_); });
  }

  // Only until the next step.
  const Group& group() {
    const Group* found = nullptr;
    coordinator_.each([&](const Group& one) { found = &one; });
    REQUIRE(found != nullptr);
    return *found;
  }

  bool forgotten() {
    return run([](StepContext&, Group& found) { return found.blank(); });
  }

  std::string state() {
    return run([](StepContext&, Group& found) { return describe(found, 5).state; });
  }

  // Fires each timer at its own time.
  void advance(std::chrono::milliseconds time) {
    for (const Instant end = now + time; now < end || coordinator_.wake() <= now;) {
      const Instant next = std::clamp(coordinator_.wake(), now, end);
      wall_clock += std::chrono::floor<std::chrono::milliseconds>(next - now);
      now = next;
      if (coordinator_.wake() <= now) in_step([&](StepContext& step) { coordinator_.tick(step); });
    }
  }

  void restart() {
    coordinator_ = {};
    waiting_.clear();
    storage::Change::read(log_, [&](const storage::Record& record) { coordinator_.replay(record); });
    in_step([&](StepContext& step) {
      coordinator_.start(step);
      if (!cluster_has_nothing) return;
      coordinator_.each([&](Group& found) { compare(step, found, {stamp_of(found), false, {{}, {}}}, Arrival::none); });
    });
  }

  size_t log_size() const { return log_.size(); }

  // As a compaction may: only the last record of each key is left, and in another order.
  void compact_and_reverse_log() {
    std::map<std::string, std::optional<std::string>, std::greater<>> last;
    storage::Change change;
    storage::Change::read(log_, [&](const storage::Record& record) {
      const auto* pair = std::get_if<storage::KeyValue>(&record);
      pair != nullptr ? void(last[std::string(pair->key)] = pair->value) : change.add(record);
    });
    for (const auto& [key, value] : last) {
      if (value) change.add(storage::KeyValue{key, *value});
    }
    log_ = change.bytes();
  }

  Destination route(Intent intent, bool may_adopt = true) {
    return run([&](StepContext& step, Group& found) { return groups::route(step, found, intent, may_adopt); });
  }

  void adopt(const UpstreamGroup& upstream = {}) {
    REQUIRE(route(Intent::claim) == Destination::adopt);
    run([&](StepContext& step, Group& found) { groups::adopt(step, found, upstream); });
  }

  Consumer& consumer(const std::string& name, std::optional<InstanceId> instance = {}) {
    Consumer& added = consumers_.emplace_back(Consumer{name, {id, 10s, 60s, {}, std::move(instance), "consumer"}});
    added.supports({"range"});
    return added;
  }

  void send_join(Consumer& consumer) {
    consumer.joined.reset();
    const RequestId request = expect_reply(consumer);
    const Joiner joiner{request, consumer.version, consumer.name, "/host", numbered_uuid(requests_)};
    run([&](StepContext& step, Group& found) { groups::join(step, found, consumer.request, joiner); });
  }

  // With the round trip for a member id, if one is asked for.
  void join(Consumer& consumer) {
    send_join(consumer);
    if (consumer.join_error() == Error::member_id_required) send_join(consumer);
  }

  // How a leader assigns, given a member's place in its list. Without it, each gets its own id.
  std::function<Bytes(size_t place, size_t members)> assignor;

  void sync(Consumer& consumer) {
    REQUIRE(consumer.joined.has_value());
    SyncGroupRequest request{id, consumer.generation(), consumer.request.member, consumer.request.instance};
    for (const auto& member : consumer.joined->members) {
      request.assignments.push_back(
          {member.id,
           assignor ? assignor(request.assignments.size(), consumer.joined->members.size()) : Bytes{member.id.text}});
    }
    consumer.synced.reset();
    run([&](StepContext& step, Group& found) { groups::sync(step, found, request, expect_reply(consumer)); });
  }

  // Forms the first generation, which the first of them leads.
  void stabilize(const std::vector<Consumer*>& consumers) {
    for (Consumer* one : consumers) join(*one);
    while (!consumers.front()->joined) advance(1s);
    for (Consumer* one : consumers) sync(*one);
    REQUIRE(state() == "Stable");
  }

  Error heartbeat(const Consumer& consumer, std::optional<Generation> generation = {}) {
    const HeartbeatRequest request{id, generation.value_or(consumer.generation()), consumer.request.member,
                                   consumer.request.instance};
    return run([&](StepContext& step, Group& found) { return groups::heartbeat(step, found, request).error; });
  }

  // Lets time pass while this consumer alone keeps its session.
  void keep_alive(const Consumer& consumer, std::chrono::seconds time) {
    for (; time > 0s; --time) {
      heartbeat(consumer);
      advance(1s);
    }
  }

  Error leave(const MemberId& member, const std::optional<InstanceId>& instance = {}) {
    return run([&](StepContext& step, Group& found) {
      return groups::leave(step, found, {id, {{member, instance}}}).members.at(0).error;
    });
  }

  // Of one partition.
  Error commit(const OffsetCommitRequest& request, Version version = 9) {
    OffsetCommitResponse response{.topics = {{.partitions = {{}}}}};
    run([&](StepContext& step, Group& found) { groups::commit(step, found, request, version, response); });
    return response.topics[0].partitions[0].error;
  }

  OffsetCommitRequest commit_request(int64_t offset, const std::string& topic = "t", int32_t partition = 0) const {
    return {.group = id, .topics = {{topic, topic_id, {{partition, offset}}}}};
  }

  // From outside any generation.
  Error commit(int64_t offset, const std::string& topic = "t", int32_t partition = 0) {
    return commit(commit_request(offset, topic, partition));
  }

  Error commit(const Consumer& consumer, int64_t offset, const std::string& topic = "t") {
    OffsetCommitRequest request = commit_request(offset, topic);
    request.generation = consumer.generation();
    request.member = consumer.request.member;
    request.instance = consumer.request.instance;
    return commit(request);
  }

  FetchedOffsets fetch(const std::string& topic = "t", int32_t partition = 0, const Uuid* current = &topic_id) {
    const std::vector asked{partition};
    return run([&](StepContext&, Group& found) { return groups::fetch(found, {topic, current, &asked}); });
  }

  int64_t offset(const std::string& topic = "t", int32_t partition = 0) {
    return fetch(topic, partition).partitions.at(0).offset;
  }

  // Whether a fetch would ask the cluster for this partition.
  bool reads_through(const std::string& topic = "t", int32_t partition = 0) {
    const FetchedOffsets fetched = fetch(topic, partition);
    return fetched.partitions.at(0).offset == -1 && fetched.closed.empty() && !group().ownership.deleted_here;
  }

  Error delete_offset(const std::string& topic = "t", int32_t partition = 0) {
    OffsetDeleteResponse response{.topics = {{topic, {{partition}}}}};
    run([&](StepContext& step, Group& found) { delete_offsets(step, found, response); });
    return response.error != Error::none ? response.error : response.topics[0].partitions[0].error;
  }

 private:
  RequestId expect_reply(Consumer& consumer) {
    return waiting_.emplace(RequestId{++requests_}, &consumer).first->first;
  }

  void in_step(const std::function<void(StepContext&)>& action) {
    Effects effects;
    StepContext step{now, wall_clock, settings, effects, {}, record_level};
    action(step);
    coordinator_.update_timelines(step);
    log_ += effects.change.bytes();
    conflicts += static_cast<int>(effects.conflicts.size());
    for (const Reply& reply : effects.replies) deliver(reply);
  }

  void deliver(const Reply& reply) {
    if (std::holds_alternative<Moved>(reply.response)) {
      ++requests_moved;
      return;
    }
    const auto waiter = waiting_.extract(reply.to);
    REQUIRE_MESSAGE(!waiter.empty(), "a request got two replies");
    Consumer& consumer = *waiter.mapped();
    if (const auto* joined = std::get_if<JoinGroupResponse>(&reply.response)) {
      consumer.joined = *joined;
      if (!joined->member.empty()) consumer.request.member = joined->member;
    } else if (const auto* synced = std::get_if<SyncGroupResponse>(&reply.response)) {
      consumer.synced = *synced;
    } else {
      ++consumer.superseded;
    }
  }

  PartitionGroups coordinator_;
  std::string log_;
  std::deque<Consumer> consumers_;
  std::map<RequestId, Consumer*> waiting_;
  uint64_t requests_ = 0;
};

// The group is dogear's, and nobody has joined it yet.
struct LocalGroup : Scenario {
  Consumer& ada = consumer("ada");
  Consumer& bob = consumer("bob");

  LocalGroup() { adopt(); }
};

// In generation 1, led by ada.
struct StableGroup : LocalGroup {
  StableGroup() { stabilize({&ada, &bob}); }
};

}  // namespace dogear::groups
