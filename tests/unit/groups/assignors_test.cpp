#include "proxy/groups/consumer/assignors.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include <doctest/doctest.h>

#include "tests/unit/property.h"

namespace dogear::groups {
namespace {

using dogear::testing::holds;
using Slot = AssignmentProblem::Partition;
using Slots = AssignmentProblem::Partitions;

enum class TopicChoices { equal, unequal };
enum class Claims { none, exclusive, any };

struct Shape {
  int members = 12;
  int topics = 6;
  int partitions = 15;
  TopicChoices subscriptions = TopicChoices::unequal;
  Claims claims = Claims::exclusive;
};

int pick(int least, int most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

AssignmentProblem any_problem(const Shape& shape) {
  AssignmentProblem problem;
  problem.members.resize(pick(1, shape.members));
  problem.partition_counts.resize(pick(1, shape.topics));
  const int last = static_cast<int>(problem.members.size()) - 1;
  const int last_owner = pick(0, last);
  const int density = shape.subscriptions == TopicChoices::equal ? 4 : pick(1, 3);
  for (uint32_t topic = 0; topic < problem.partition_counts.size(); ++topic) {
    problem.partition_counts[topic] = pick(0, shape.partitions);
    for (auto& member : problem.members)
      if (pick(1, 4) <= density) member.topics.push_back(topic);
    if (shape.claims == Claims::none) continue;
    for (int32_t index = 0; index < problem.partition_counts[topic] + 2; ++index) {
      const int owner = pick(-1, last_owner);
      if (owner >= 0) problem.members[owner].current.push_back({topic, index});
      const int rival = shape.claims == Claims::any ? pick(0, last) : owner;
      if (rival != owner) problem.members[rival].current.push_back({topic, index});
    }
  }
  if (shape.claims == Claims::any) problem.members.back().current.push_back({UINT32_MAX, 0});
  return problem;
}

bool subscribes(const AssignmentProblem& problem, size_t member, uint32_t topic) {
  return std::ranges::binary_search(problem.members[member].topics, topic);
}

Slots subscribed_partitions(const AssignmentProblem& problem) {
  std::set<Slot> all;
  for (const auto& member : problem.members)
    for (const uint32_t topic : member.topics)
      for (int32_t index = 0; index < problem.partition_counts[topic]; ++index) all.insert({topic, index});
  return {all.begin(), all.end()};
}

bool is_complete(const AssignmentProblem& problem, const Assignment& assignment) {
  if (assignment.size() != problem.members.size()) return false;
  Slots all;
  for (size_t member = 0; member < assignment.size(); ++member) {
    if (!std::ranges::is_sorted(assignment[member])) return false;
    for (const Slot& partition : assignment[member]) {
      if (!subscribes(problem, member, partition.topic)) return false;
      all.push_back(partition);
    }
  }
  std::ranges::sort(all);
  return all == subscribed_partitions(problem);
}

// What a member owns and could keep.
Slots keepable(const AssignmentProblem& problem, size_t member) {
  Slots partitions = problem.members[member].current;
  std::erase_if(partitions, [&](const Slot& partition) {
    return !subscribes(problem, member, partition.topic) ||
           partition.index >= problem.partition_counts[partition.topic];
  });
  return partitions;
}

size_t moves(const AssignmentProblem& problem, const Assignment& assignment) {
  size_t moved = 0;
  for (size_t member = 0; member < assignment.size(); ++member)
    for (const Slot& partition : keepable(problem, member))
      moved += std::ranges::binary_search(assignment[member], partition) ? 0 : 1;
  return moved;
}

// Least for the most even assignments.
size_t unevenness(const Assignment& assignment) {
  size_t sum = 0;
  for (const Slots& partitions : assignment) sum += partitions.size() * partitions.size();
  return sum;
}

// The least unevenness, and the fewest moves that reach it, by trying every assignment.
std::pair<size_t, size_t> optimum(const AssignmentProblem& problem) {
  const Slots all = subscribed_partitions(problem);
  Assignment assignment(problem.members.size());
  std::pair best{SIZE_MAX, SIZE_MAX};
  const std::function<void(size_t)> place = [&](size_t next) {
    if (unevenness(assignment) > best.first) return;
    if (next == all.size()) {
      best = std::min(best, {unevenness(assignment), moves(problem, assignment)});
      return;
    }
    for (size_t member = 0; member < assignment.size(); ++member) {
      if (!subscribes(problem, member, all[next].topic)) continue;
      assignment[member].push_back(all[next]);
      place(next + 1);
      assignment[member].pop_back();
    }
  };
  place(0);
  return best;
}

bool some_chain_improves(const AssignmentProblem& problem, const Assignment& assignment) {
  for (size_t first = 0; first < assignment.size(); ++first) {
    std::vector<size_t> reached{first};
    for (size_t next = 0; next < reached.size(); ++next) {
      if (assignment[reached[next]].size() + 2 <= assignment[first].size()) return true;
      for (const Slot& partition : assignment[reached[next]])
        for (size_t taker = 0; taker < assignment.size(); ++taker)
          if (subscribes(problem, taker, partition.topic) && std::ranges::count(reached, taker) == 0)
            reached.push_back(taker);
    }
  }
  return false;
}

// The indexes that each subscriber of a topic has, in the members' order.
std::map<size_t, std::vector<int32_t>> shares(const AssignmentProblem& problem, const Assignment& assignment,
                                              uint32_t topic) {
  std::map<size_t, std::vector<int32_t>> indexes;
  for (size_t member = 0; member < assignment.size(); ++member) {
    if (!subscribes(problem, member, topic)) continue;
    auto& share = indexes[member];
    for (const Slot& partition : assignment[member])
      if (partition.topic == topic) share.push_back(partition.index);
  }
  return indexes;
}

bool spreads_each_topic(const AssignmentProblem& problem, const Assignment& assignment) {
  for (uint32_t topic = 0; topic < problem.partition_counts.size(); ++topic) {
    std::set<size_t> sizes;
    for (const auto& [member, share] : shares(problem, assignment, topic)) sizes.insert(share.size());
    if (!sizes.empty() && *sizes.rbegin() - *sizes.begin() > 1) return false;
  }
  return true;
}

AssignmentProblem after(AssignmentProblem problem, const Assignment& assignment) {
  for (size_t member = 0; member < assignment.size(); ++member) problem.members[member].current = assignment[member];
  return problem;
}

}  // namespace

TEST_CASE("both assignors give every subscribed partition to one subscriber, whatever the members claim") {
  CHECK(holds("complete", [] {
    const auto problem = any_problem({.claims = Claims::any});
    RC_ASSERT(is_complete(problem, assign_uniformly(problem)));
    RC_ASSERT(is_complete(problem, assign_ranges(problem)));
  }));
}

TEST_CASE("both assignors accept a group without members or without topics") {
  for (const auto assign : {assign_uniformly, assign_ranges}) {
    CHECK(assign({.partition_counts = {3}}).empty());
    CHECK(assign({.members = {{.current = {{0, 0}}}}}) == Assignment(1));
  }
}

TEST_CASE("uniform: no chain of moves improves the balance, and a second run changes nothing") {
  CHECK(holds("balanced", [] {
    const auto problem = any_problem({.members = pick(0, 9) == 0 ? 80 : 12, .claims = Claims::any});
    const auto assignment = assign_uniformly(problem);
    RC_ASSERT(is_complete(problem, assignment));
    RC_ASSERT(!some_chain_improves(problem, assignment));
    RC_ASSERT(assign_uniformly(after(problem, assignment)) == assignment);
  }));
}

TEST_CASE("uniform: equal subscriptions end within one partition, with the fewest moves") {
  CHECK(holds("sticky", [] {
    const auto problem = any_problem({.subscriptions = TopicChoices::equal});
    const auto assignment = assign_uniformly(problem);
    const size_t total = subscribed_partitions(problem).size();
    const size_t quota = total / assignment.size();
    size_t excess = 0;
    size_t above_quota = 0;
    for (size_t member = 0; member < assignment.size(); ++member) {
      RC_ASSERT(assignment[member].size() == quota || assignment[member].size() == quota + 1);
      const size_t owned = keepable(problem, member).size();
      excess += owned - std::min(owned, quota);
      above_quota += owned > quota ? 1 : 0;
    }
    RC_ASSERT(moves(problem, assignment) == excess - std::min(above_quota, total % assignment.size()));
  }));
}

TEST_CASE("uniform: unequal subscriptions end as even as any assignment, with hardly a move too many") {
  size_t needed = 0;
  size_t made = 0;
  CHECK(holds("optimal", [&] {
    for (int round = 0; round < 5; ++round) {
      const auto problem = any_problem({.members = 4, .topics = 3, .partitions = 3});
      const auto assignment = assign_uniformly(problem);
      const auto [least_unevenness, fewest_moves] = optimum(problem);
      RC_ASSERT(unevenness(assignment) == least_unevenness);
      RC_ASSERT(moves(problem, assignment) <= fewest_moves + 1);
      needed += fewest_moves;
      made += moves(problem, assignment);
    }
  }));
  CHECK(needed > 30);
  CHECK(made <= needed + needed / 10);
}

TEST_CASE("uniform: a new group shares each topic evenly") {
  CHECK(holds("spread", [] {
    const auto problem = any_problem({.subscriptions = TopicChoices::equal, .claims = Claims::none});
    RC_ASSERT(spreads_each_topic(problem, assign_uniformly(problem)));
  }));
}

TEST_CASE("uniform: a newcomer takes some of each topic") {
  const AssignmentProblem::Member member{.topics = {0, 1, 2}};
  AssignmentProblem problem{.partition_counts = {12, 12, 12}, .members = {member, member, member}};
  problem = after(problem, assign_uniformly(problem));
  problem.members.push_back(member);
  for (uint32_t topic = 0; topic < 3; ++topic) CHECK(shares(problem, assign_uniformly(problem), topic)[3].size() == 3);
}

TEST_CASE("range: each topic is cut into consecutive ranges within one of each other, in the members' order") {
  CHECK(holds("ranges", [] {
    const auto problem = any_problem({});
    const auto assignment = assign_ranges(problem);
    RC_ASSERT(spreads_each_topic(problem, assignment));
    for (uint32_t topic = 0; topic < problem.partition_counts.size(); ++topic) {
      int32_t next = 0;
      for (const auto& [member, share] : shares(problem, assignment, topic))
        for (const int32_t index : share) RC_ASSERT(index == next++);
    }
  }));
}

TEST_CASE("range: topics of equal size with the same subscribers are co-partitioned") {
  CHECK(holds("co-partitioned", [] {
    auto problem = any_problem({});
    const auto twin = static_cast<uint32_t>(problem.partition_counts.size());
    problem.partition_counts.push_back(problem.partition_counts.front());
    for (size_t member = 0; member < problem.members.size(); ++member)
      if (subscribes(problem, member, 0)) problem.members[member].topics.push_back(twin);
    const auto assignment = assign_ranges(problem);
    RC_ASSERT(shares(problem, assignment, 0) == shares(problem, assignment, twin));
  }));
}

}  // namespace dogear::groups
