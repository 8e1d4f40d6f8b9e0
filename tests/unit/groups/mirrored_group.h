// A local group, and the cluster's copy of it.
#pragma once

#include "proxy/groups/mirror/mirror_rules.h"
#include "tests/unit/groups/scenario.h"

namespace dogear::groups {

// Of topic "t", from partition 0 on. -1 leaves a partition out.
inline Offsets cluster_has(const std::vector<int64_t>& offsets, int32_t leader_epoch = -1) {
  OffsetFetchResponse::Topic topic{"t", topic_id};
  for (int32_t index = 0; index < std::ssize(offsets); ++index) {
    if (offsets[index] != -1) topic.partitions.push_back({index, offsets[index], leader_epoch});
  }
  return topic.partitions.empty() ? Offsets{} : Offsets{topic};
}

// Adopted with offsets 10 and 20, which a client has committed again, and since compared with the cluster.
struct MirroredGroup : Scenario {
  TopicStates topics{{"t", {topic_id}}};
  MirrorMode mode;
  MirrorPlan last_plan;

  MirroredGroup() {
    cluster_has_nothing = false;
    adopt({.exists = true, .offsets = cluster_has({10, 20})});
    commit(10);
    commit(20, "t", 1);
    for (int count = 0; count < 2; ++count) pass({10, 20});
  }

  enum class Members { none, some };

  bool compare_with(const Offsets& upstream, Members members = Members::none, Arrival arrival = Arrival::none) {
    return run([&](StepContext& step, Group& found) {
      return compare(step, found, {stamp_of(found), members == Members::some, {upstream, topics}}, arrival);
    });
  }

  void restart_and_find(const std::vector<int64_t>& upstream, Members members = Members::none) {
    restart();
    REQUIRE(compare_with(cluster_has(upstream), members));
  }

  // What the mirror would do if the cluster had these offsets.
  std::string plan(const std::vector<int64_t>& upstream) {
    last_plan = run([&](StepContext& step, Group& found) {
      return plan_mirror(step, found, {cluster_has(upstream), topics}, mode);
    });
    std::string text = last_plan.delete_group ? " delete group" : "";
    for (const auto& topic : last_plan.deletes) {
      for (const auto& one : topic.partitions) text += " delete " + std::to_string(one.index);
    }
    for (const auto& topic : last_plan.writes) {
      for (const auto& one : topic.partitions)
        text += " " + std::to_string(one.index) + "=" + std::to_string(one.offset);
    }
    return text.empty() ? "nothing" : text.substr(1);
  }

  std::string pass(const std::vector<int64_t>& upstream, const MirrorOutcome& outcome = {}) {
    std::string text = plan(upstream);
    run([&](StepContext& step, Group& found) { finish_mirror(step, found, last_plan, outcome); });
    return text;
  }

  MirrorDue due() {
    return run([&](StepContext& step, Group& found) { return mirror_due(step, found, mode, step.now + 500ms); });
  }
};

}  // namespace dogear::groups
