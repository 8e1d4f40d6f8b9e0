// Scenarios whose classic members have real subscriptions and assignments, of the four partitions of topic "t".
#pragma once

#include "proxy/groups/common/embedded.h"
#include "proxy/groups/control/resets.h"
#include "proxy/groups/steering/orders.h"
#include "proxy/groups/steering/upkeep.h"
#include "tests/unit/groups/consumer_scenario.h"

namespace dogear::groups {

using Indexes = std::set<int32_t>;

inline std::vector<NamedPartitions> of_t(const Indexes& indexes) { return {{"t", {indexes.begin(), indexes.end()}}}; }

template <class Base>
struct Operated : Base {
  void set_grace(std::chrono::milliseconds grace) {
    this->run_on_coordinator([&](StepContext& step, PartitionGroups& all) {
      all.change_policy(step, {PolicyChange::Kind::set, {.pattern = "*", .calm_ms = grace.count()}});
    });
  }

  void pause(const Indexes& indexes) {
    this->run([&](StepContext& step, Group& found) { REQUIRE(pause_partitions(step, found, {{"t", indexes}})); });
  }

  void resume(const Indexes& indexes) {
    this->run([&](StepContext& step, Group& found) {
      REQUIRE(resume_partitions(step, found, {{"t", indexes}}, {{"t", 4}}));
    });
  }

  void drain(const std::vector<Drain>& drains) {
    this->run([&](StepContext& step, Group& found) { set_drains(step, found, drains, "some"); });
  }

  void seek(int32_t partition, int64_t offset, StuckOwners stuck = StuckOwners::wait) {
    this->run([&](StepContext& step, Group& found) {
      const auto changes = plan_changes(found.offsets, {{"t", topic_id, partition, OffsetChange::Kind::set, offset}});
      apply_changes(step, found, {History::Kind::reset, "an operator"}, *changes, stuck);
    });
  }

  // Gives the offset afterwards. The commit must be answered with success.
  int64_t after_commit(const MemberId& member, int32_t epoch, int32_t partition, int64_t offset) {
    OffsetCommitRequest request = this->commit_request(offset, "t", partition);
    request.member = member;
    request.generation = epoch;
    REQUIRE(this->commit(request) == Error::none);
    return this->offset("t", partition);
  }

  SteeringCounts counts() { return count_steering(this->group()); }
  int32_t epoch() { return this->group().membership->epoch(); }
};

struct ClassicReaders : Operated<LocalGroup> {
  ClassicReaders() {
    assignor = [](size_t place, size_t members) {
      Indexes share;
      for (size_t index = place; index < 4; index += members) share.insert(static_cast<int32_t>(index));
      return assignment_with(PartitionSet(of_t(share)));
    };
    subscribe(ada);
    subscribe(bob);
  }

  static void subscribe(Consumer& one, const Indexes& owned = {}, int16_t version = 1, const std::string& topic = "t") {
    one.request.protocols.front().metadata.data = encode(ConsumerSubscription{version, {topic}, {}, of_t(owned)}, {});
  }

  // Joins, saying that it owns these, and gives what it is then assigned.
  Indexes rejoin(Consumer& one, const Indexes& owned = {}, int16_t version = 1) {
    subscribe(one, owned, version);
    join(one);
    REQUIRE(one.join_error() == Error::none);
    sync(one);
    return given(one);
  }

  static Indexes given(const Consumer& one) {
    REQUIRE(one.sync_error() == Error::none);
    const auto topics = decode<AssignedPartitions>(one.synced->assignment.data, {}).topics;
    return topics.empty() ? Indexes{} : Indexes(topics[0].partitions.begin(), topics[0].partitions.end());
  }

  void rebalance(const std::vector<Consumer*>& all) {
    for (Consumer* one : all) join(*one);
    for (Consumer* one : all) sync(*one);
    REQUIRE(state() == "Stable");
  }

  void beat_for(const std::vector<const Consumer*>& all, std::chrono::seconds time) {
    for (; time > 0s; --time) {
      for (const Consumer* one : all) REQUIRE(heartbeat(*one) == Error::none);
      advance(1s);
    }
  }

  using Operated::after_commit;
  int64_t after_commit(const Consumer& one, int32_t partition, int64_t offset) {
    return after_commit(one.request.member, one.generation(), partition, offset);
  }
};

// Ada leads, and has partitions 0 and 2. Bob has 1 and 3.
struct ReadingGroup : ClassicReaders {
  Consumer& cyd = consumer("cyd");

  ReadingGroup() {
    subscribe(cyd);
    stabilize({&ada, &bob});
  }
};

}  // namespace dogear::groups
