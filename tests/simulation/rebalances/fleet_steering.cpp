#include <algorithm>

#include <fmt/core.h>

#include "proxy/groups/control/resets.h"
#include "proxy/groups/steering/orders.h"
#include "tests/simulation/rebalances/fleet.h"

namespace dogear::simulation {

using groups::Group;
using groups::StepContext;

void Fleet::order(const std::function<void(StepContext&, Group&)>& action) {
  node_.step([&](StepContext& step, Group& group) {
    if (group.membership && groups::obstacle_to_orders(step, group).empty()) action(step, group);
  });
}

// A crash may lose an order, so the group is asked which it has.
bool Fleet::is_paused(const std::string& topic, int32_t index) {
  bool paused = false;
  node_.look([&](const Group& group) { paused = group.steering && group.steering->is_paused(topic, index); });
  if (paused) run_.count("partitions that stay paused");
  return paused;
}

bool Fleet::is_drained(const Client& client) {
  bool drained = false;
  node_.look(
      [&](const Group& group) { drained = groups::find_drain(group, {.client_id = client.name}, {}) != nullptr; });
  if (drained) run_.count("members that stay drained");
  return drained;
}

void Fleet::pause_or_resume_one() {
  const std::string topic = run_.pick(Catalog::names);
  const groups::TopicChoice choice{{topic, run_.one_in(4) ? std::set<int32_t>{} : std::set{run_.below(3)}}};
  order([&](StepContext& step, Group& group) {
    run_.one_in(2) ? groups::pause_partitions(step, group, choice)
                   : groups::resume_partitions(step, group, choice, {{topic, 5}});
  });
}

void Fleet::drain_or_undrain_one() {
  std::vector<groups::Drain> drains;
  for (const Client& client : clients_) {
    if (run_.one_in(4)) drains.push_back({.value = client.name});
  }
  order([&](StepContext& step, Group& group) { groups::set_drains(step, group, drains, "a drain"); });
}

void Fleet::seek_one() {
  const auto topic = catalog_.topics().find(run_.pick(Catalog::names));
  if (topic == catalog_.topics().end()) return;
  const Partition partition{topic->second.id, run_.below(topic->second.partitions)};
  const int64_t now = ++clock_;
  bool done = false;
  order([&](StepContext& step, Group& group) {
    // Backwards, mostly, where no floor helps.
    const groups::OffsetChange change{topic->first, partition.first, partition.second, {}, run_.one_in(3) ? now : 0};
    groups::apply_changes(step, group, {groups::History::Kind::reset, ""},
                          *groups::plan_changes(group.offsets, {change}),
                          run_.one_in(4) ? groups::StuckOwners::evict : groups::StuckOwners::wait);
    done = true;
  });
  if (!done) return;
  last_seeks_[partition] = now;
  node_.when_durable([this, partition, now] { durable_seeks_[partition] = now; });
}

void Fleet::commit_position() {
  Client& client = run_.pick(clients_);
  if (client.owned.empty() || client.epoch < 1 || client.evicted) return;
  const Partition partition = *std::next(client.owned.begin(), run_.below(client.owned.size()));
  const std::string* topic = catalog_.name_of(partition.first);
  if (topic == nullptr) return;
  const int64_t offset = ++clock_;
  if (commit(client, client.epoch, partition, offset) != Error::none) return;
  bool counted = false;
  node_.look([&](const Group& group) {
    const groups::Offset* stored = groups::OffsetTable::find(group.offsets.of(*topic), partition.second);
    counted = stored != nullptr && stored->offset == offset;
  });
  const Position& position = client.positions.at(partition);
  const std::string what = fmt::format("{}'s commit for {}/{}", client.member.text, *topic, partition.second);
  if (position.fetched < durable_seeks_[partition]) {
    if (counted) throw Violation(what + " undid a seek");
    run_.count("late commits");
  } else if (position.asked > last_seeks_[partition]) {
    if (!counted) throw Violation(what + " was lost");
    run_.count("commits of positions");
  }
}

bool Fleet::deploy_one() {
  std::vector<Client*> left;
  for (Client& client : clients_) {
    if (client.running == client.is_old) left.push_back(&client);
  }
  if (left.empty()) return false;
  Client& client = *run_.pick(left);
  if (!client.is_old) return client.running = true;
  run_.one_in(5) ? kill(client) : stop(client);
  return true;
}

}  // namespace dogear::simulation
