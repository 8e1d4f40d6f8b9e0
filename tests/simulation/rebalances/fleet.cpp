#include "tests/simulation/rebalances/fleet.h"

#include <algorithm>

#include <fmt/core.h>

#include "proxy/groups/membership/member_requests.h"

namespace dogear::simulation {

using namespace std::chrono_literals;
using groups::Group;

Fleet::Fleet(Run& run, Node& node, const Catalog& catalog, Kind kind)
    : run_(run),
      node_(node),
      catalog_(catalog),
      kind_(kind),
      group_(node.group()),
      clients_(kind == Kind::deploy ? 8 : 4) {
  const auto protocol = static_cast<Protocol>(run_.below(3));
  for (size_t index = 0; index < clients_.size(); ++index) {
    Client& client = clients_[index];
    client.protocol = protocol;
    client.name = "client" + std::to_string(index);
    if (kind == Kind::any && run_.one_in(3)) client.instance = InstanceId{"static" + std::to_string(index)};
    subscribe(client);
    if (kind < Kind::alike) continue;
    const Client& first = clients_.front();
    std::tie(client.topics, client.regex, client.assignor) = std::tie(first.topics, first.regex, first.assignor);
    if (kind == Kind::deploy) client.running = client.is_old = index % 2 == 0;
  }
}

void Fleet::subscribe(Client& client) {
  const bool classic = client.protocol != Protocol::consumer;
  client.regex = !classic && run_.one_in(3) ? run_.pick(Catalog::regexes) : "";
  client.assignor = run_.one_in(4) ? std::optional<std::string>{"range"} : std::nullopt;
  client.topics.clear();
  for (const char* name : Catalog::names) {
    if (client.regex.empty() ? !run_.one_in(4) : run_.one_in(4)) client.topics.emplace_back(name);
  }
  if (client.topics.empty() && client.regex.empty()) client.topics.emplace_back("t");
  client.send_subscription = true;
  if (classic) client.due = Client::Due::join;
}

bool Fleet::subscribes(const Client& client, const std::string& topic) {
  return Catalog::matches(client.regex, topic) || std::ranges::find(client.topics, topic) != client.topics.end();
}

void Fleet::poll_all() {
  for (Client& client : clients_) poll(client);
}

void Fleet::poll(Client& client) {
  if (!client.running || client.waiting || node_.now() < client.paused_until) return;
  const bool slow = node_.now() < client.slow_until;
  if (client.assigned && !slow) revoke(client);

  client.waiting = true;
  if (client.protocol == Protocol::consumer) return consumer_heartbeat(client);
  const bool is_stuck = slow && kind_ != Kind::any && !client.owned.empty();  // but for its heartbeats
  if (client.due == Client::Due::join && !client.assigned && !is_stuck) return join(client);
  client.due == Client::Due::sync ? sync(client) : heartbeat(client);
}

void Fleet::answer(Client& client, int connection, Node::Action receive) {
  node_.when_durable([this, &client, connection, proceed = std::move(receive)] {
    if (connection != client.connection) return;
    if (run_.fault(25)) {
      run_.count("lost replies");
      return reconnect(client);
    }
    client.waiting = false;
    proceed();
  });
}

void Fleet::reconnect(Client& client) {
  ++client.connection;
  client.waiting = false;
  client.send_everything = true;
  if (client.due == Client::Due::sync) client.due = Client::Due::join;
}

void Fleet::take(Client& client, const Partitions& assigned) {
  if (std::exchange(client.evicted, false)) client.owned.clear();
  for (const Partition& partition : assigned) {
    const bool keeps = run_.sabotage == Sabotage::keep_positions && client.positions.contains(partition);
    if (client.owned.insert(partition).second && !keeps) client.positions[partition] = {client.asked, ++clock_};
  }
  client.assigned = assigned;
}

void Fleet::revoke(Client& client) {
  if (client.owned != *client.assigned) {
    run_.count(client.protocol == Protocol::consumer ? "revocations" : "cooperative revocations");
    client.due = Client::Due::join;
    ++revocations_;
  }
  client.owned = *std::exchange(client.assigned, std::nullopt);
  client.send_owned = true;
}

void Fleet::lose_partitions(Client& client) {
  client.owned.clear();
  client.assigned.reset();
  client.evicted = false;
}

void Fleet::kill(Client& client) {
  static_cast<Process&>(client) = {};
  ++client.connection;
  client.running = false;
}

void Fleet::stop(Client& client) {
  lose_partitions(client);
  if (!client.member.empty()) {
    client.protocol == Protocol::consumer ? consumer_leave(client) : leave(client);
  }
  kill(client);
}

void Fleet::start_all() {
  for (Client& client : clients_) client.running = true;
}

void Fleet::disturb_one() {
  Client& client = run_.pick(clients_);
  if (!std::exchange(client.running, true)) return;
  const int kind = run_.below(7);
  if (kind == 0) stop(client);
  if (kind == 1) kill(client);
  if (kind <= 1) client.running = run_.one_in(2);
  if (kind == 2) client.paused_until = node_.now() + run_.below(20) * 1s;
  if (kind == 3) client.slow_until = node_.now() + run_.below(20) * 1s;
  if (kind >= 4) reconnect(client);
  if (kind >= 5 && kind_ != Kind::alike) subscribe(client);
}

void Fleet::roll_one() {
  const auto next = std::ranges::find_if(clients_, [&](const Client& one) { return one.protocol != rolling_out_; });
  if (next == clients_.end()) {
    rolling_out_ = rolling_out_ == Protocol::consumer ? static_cast<Protocol>(run_.below(2)) : Protocol::consumer;
    return;
  }
  run_.one_in(5) ? kill(*next) : stop(*next);
  next->protocol = rolling_out_;
  next->running = true;
  if (!next->regex.empty()) subscribe(*next);
}

// Classic clients know topics by name, and cannot go on with one that is gone.
void Fleet::topics_changed() {
  const auto gone = [&](const Partition& partition) { return catalog_.name_of(partition.first) == nullptr; };
  for (Client& client : clients_) {
    if (client.protocol == Protocol::consumer) continue;
    std::erase_if(client.owned, gone);
    if (client.assigned) std::erase_if(*client.assigned, gone);
  }
  refresh_classic_leader();
}

void Fleet::refresh_classic_leader() {
  if (is_consumer_group()) return;
  for (Client& client : clients_) {
    if (client.protocol == Protocol::consumer) continue;
    // Otherwise all do, as librdkafka's members do.
    if (kind_ == Kind::alike && client.due != Client::Due::join && client.joined.leader != client.member) continue;
    ++client.refreshes;
    reconnect(client);
    client.due = Client::Due::join;
  }
}

void Fleet::dogear_crashed() {
  for (Client& client : clients_) reconnect(client);
  members_before_ = 0;
}

std::set<MemberId> Fleet::members() {
  std::set<MemberId> ids;
  node_.look([&](const Group& group) {
    if (group.consumers() != nullptr) {
      for (const auto& [id, member] : group.consumers()->members()) ids.insert(id);
    } else if (group.classic() != nullptr) {
      for (const auto& [id, member] : group.classic()->members()) ids.insert(id);
    }
  });
  return ids;
}

bool Fleet::is_consumer_group() {
  bool found = false;
  node_.look([&](const Group& group) { found = group.consumers() != nullptr; });
  return found;
}

void Fleet::check_owners() {
  const std::set<MemberId> present = members();
  std::map<Partition, const Client*> owners;
  for (Client& client : clients_) {
    if (client.evicted || client.owned.empty()) continue;
    if (!present.contains(client.member) || missed_rebalance(client)) {
      // A crash may yet bring the member back, with its rights.
      node_.when_durable([&client, member = client.member] { client.evicted |= client.member == member; });
      continue;
    }
    for (const Partition& partition : client.owned) {
      const auto [owner, only] = owners.emplace(partition, &client);
      if (only || catalog_.name_of(partition.first) == nullptr) continue;
      throw Violation(fmt::format("in group {}, {}/{} is owned twice: by {} and {}", group_.text,
                                  *catalog_.name_of(partition.first), partition.second, owner->second->member.text,
                                  client.member.text));
    }
  }
  const bool consumer_group = is_consumer_group();
  if (consumer_group != was_consumer_group_ && members_before_ > 0 && !present.empty()) {
    run_.count(consumer_group ? "online upgrades" : "online downgrades");
  }
  was_consumer_group_ = consumer_group;
  members_before_ = present.size();
}

void Fleet::require_settled() {
  Partitions wanted;
  Partitions owned;
  std::set<MemberId> ids;
  const Client* first = nullptr;
  for (const Client& client : clients_) {
    if (!client.running) continue;
    if (first == nullptr) first = &client;
    Partitions subscribed;
    for (const auto& [name, topic] : catalog_.topics()) {
      if (!subscribes(client, name) || is_drained(client)) continue;
      for (int32_t index = 0; index < topic.partitions; ++index) {
        if (!is_paused(name, index)) subscribed.emplace(topic.id, index);
      }
    }
    require(std::ranges::includes(subscribed, client.owned), "a settled member owns what it may not read");
    require(client.epoch == first->epoch, "the members of a settled group differ in epoch");
    wanted.merge(subscribed);
    owned.insert(client.owned.begin(), client.owned.end());
    ids.insert(client.member);
  }
  require(members() == ids, "the members of a settled group are not its clients");
  require(owned == wanted, "a partition has no owner long after the last fault");

  const auto modern = std::ranges::count(clients_, Protocol::consumer, &Client::protocol);
  require(is_consumer_group() == (modern > 0), "a settled group is of the wrong type");
  node_.look([](const Group& group) {
    require(groups::list(group, {})->state == "Stable", "a group is not stable long after the last fault");
  });
  if (modern > 0) run_.count(modern == std::ssize(clients_) ? "settled consumer groups" : "settled mixed groups");
}

std::vector<std::pair<int32_t, Partitions>> Fleet::epochs() const {
  std::vector<std::pair<int32_t, Partitions>> all;
  all.reserve(clients_.size());
  for (const Client& client : clients_) all.emplace_back(client.epoch, client.owned);
  return all;
}

}  // namespace dogear::simulation
