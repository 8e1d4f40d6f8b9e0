// Times both assignors on 10,000 partitions and 1,000 members, and fails if an everyday change takes 10 ms.

#include "proxy/groups/consumer/assignors.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <random>

namespace dogear::groups {
namespace {

constexpr uint32_t partitions = 10'000;
constexpr uint32_t members = 1'000;
constexpr double limit_ms = 10;

struct Subscriptions {
  const char* name;
  bool (*includes)(uint32_t member, uint32_t topic, uint32_t topics, uint32_t dice);
};

constexpr std::array<Subscriptions, 5> all_subscriptions{{
    {"equal", [](uint32_t, uint32_t, uint32_t, uint32_t) { return true; }},
    {"half", [](uint32_t, uint32_t, uint32_t, uint32_t dice) { return dice % 2 == 0; }},
    {"sparse", [](uint32_t, uint32_t, uint32_t topics, uint32_t dice) { return dice % topics < 3; }},
    {"nested",
     [](uint32_t member, uint32_t topic, uint32_t topics, uint32_t) { return topic <= member * topics / members; }},
    {"ring", [](uint32_t member, uint32_t topic, uint32_t topics,
                uint32_t) { return (topic + topics - member * topics / members) % topics < 2; }},
}};

AssignmentProblem new_group(uint32_t topics, const Subscriptions& subscriptions) {
  std::mt19937 random(1);
  AssignmentProblem problem;
  problem.partition_counts.assign(topics, static_cast<int32_t>(partitions / topics));
  problem.members.resize(members);
  for (uint32_t member = 0; member < members; ++member)
    for (uint32_t topic = 0; topic < topics; ++topic)
      if (subscriptions.includes(member, topic, topics, static_cast<uint32_t>(random())))
        problem.members[member].topics.push_back(topic);
  return problem;
}

// The group once all but its last `newcomers` members have shared the partitions.
AssignmentProblem joined_by(uint32_t newcomers, AssignmentProblem problem) {
  AssignmentProblem before = problem;
  before.members.resize(members - newcomers);
  const Assignment assignment = assign_uniformly(before);
  for (size_t member = 0; member < assignment.size(); ++member) problem.members[member].current = assignment[member];
  return problem;
}

double median_ms(Assignment (*assign)(const AssignmentProblem&), const AssignmentProblem& problem) {
  std::array<double, 9> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    const Assignment assignment = assign(problem);
    time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

// Prints one row, and returns its slowest everyday change.
double measure(uint32_t topics, const Subscriptions& subscriptions) {
  const AssignmentProblem fresh = new_group(topics, subscriptions);
  AssignmentProblem left = joined_by(0, fresh);
  left.members.erase(left.members.begin() + members / 2);
  const std::array times{median_ms(assign_ranges, fresh), median_ms(assign_uniformly, fresh),
                         median_ms(assign_uniformly, joined_by(1, fresh)), median_ms(assign_uniformly, left)};
  std::printf("%6u %-13s", topics, subscriptions.name);
  for (const double time : times) std::printf(" %10.2f", time);
  std::printf(" %10.2f\n", median_ms(assign_uniformly, joined_by(members / 2, fresh)));
  return std::ranges::max(times);
}

}  // namespace
}  // namespace dogear::groups

int main() {
  using namespace dogear::groups;
  std::puts("Median milliseconds. All columns but the first are of the uniform assignor.");
  std::puts("topics subscriptions      range      fresh  one joins one leaves   500 join");
  double slowest = 0;
  for (const uint32_t topics : {10, 100, 1'000})
    for (const Subscriptions& subscriptions : all_subscriptions)
      slowest = std::max(slowest, measure(topics, subscriptions));
  std::printf("Slowest, apart from 500 joining at once: %.2f ms. The limit is %.0f ms.\n", slowest, limit_ms);
  return slowest < limit_ms ? 0 : 1;
}
