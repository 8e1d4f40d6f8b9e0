// The clients that are not members.
#include "tests/simulation/world/client.h"

namespace dogear::simulation {

using namespace protocol;
using namespace std::chrono_literals;
using Key = OffsetChecker::Key;
using Change = OffsetChecker::Change;

namespace {

constexpr auto request_timeout = 30s;  // Java's

std::vector<Key> some_of(Run& run, std::vector<Key> keys) {
  const Key kept = run.pick(keys);
  std::erase_if(keys, [&](const Key& one) { return one != kept && run.one_in(2); });
  return keys;
}

// Each change is a topic entry of its own, so the outcomes come in the same order.
std::vector<Change*> add_commits(OffsetChecker& checker, const std::vector<Key>& keys, auto& request) {
  std::vector<Change*> changes;
  for (const Key& key : keys) {
    const Change& change = *changes.emplace_back(&checker.begin_commit(key));
    request.topics.push_back({key.partition.first, {}, {{key.partition.second, change.value}}});
  }
  return changes;
}

Error outcome_for(const auto& response, const Key& key) {
  for (const auto& topic : response.topics) {
    for (const PartitionOutcome& one : topic.partitions) {
      if (TopicPartition{topic.name, one.index} == key.partition) return one.error;
    }
  }
  throw Violation("a response lacks a partition of its request");
}

void finish_delete(OffsetChecker& checker, Change& removal, std::optional<Error> error) {
  if (!error) return checker.give_up(removal);
  *error == Error::none ? checker.acknowledge(removal, Scheduler::current().now()) : checker.refuse(removal);
}

}  // namespace

std::vector<Key> Application::keys() const {
  std::vector<Key> all;
  for (const ModelTopic& topic : model_topics) {
    for (int32_t index = 0; index < topic.partitions; ++index) all.push_back({id, {topic.name, index}});
  }
  return all;
}

Task<std::optional<std::string>> ClientLine::exchange(std::string_view frame) {
  Run& run = Scheduler::current().run;
  // A connection that was closed while it was idle is opened anew before anything is sent.
  if (channel_ && channel_->socket().hung_up()) channel_.reset();
  try {
    if (!channel_) co_await channel_.emplace(Socket(loop_), [] {}).socket().connect(run.pick(servers_), 1s);
    const Task<> timeout = close_later();
    run.count("requests");
    channel_->output().append(frame);
    channel_->flush();
    co_await channel_->fill(size_prefix);
    const size_t size = frame_size(channel_->input(), mebibyte);
    co_await channel_->fill(size);
    std::string response(channel_->input().substr(0, size));
    channel_->consume(size);
    require(read_correlation(response) == correlation_, "a response came out of turn");
    co_return response;
  } catch (const Disconnected&) {
    channel_.reset();
  }
  co_await loop_.sleep(100ms);
  co_return std::nullopt;
}

Task<> ClientLine::close_later() {
  co_await loop_.sleep(request_timeout);
  channel_->socket().close();
}

Task<std::optional<Error>> commit_values(Clients& clients, ClientLine& line, OffsetCommitRequest request,
                                         std::vector<Key> keys, bool bypasses,
                                         const std::function<bool(const Key&)>& may_be_late) {
  const std::vector<Change*> changes = add_commits(clients.checker, keys, request);
  for (Change* change : changes) change->bypasses = bypasses;
  const auto response = co_await line.call(std::move(request), 9);
  if (!response) co_return std::nullopt;
  for (Change* change : changes) {
    if (outcome_for(*response, change->key) != Error::none) {
      clients.checker.refuse(*change);
    } else if (!may_be_late || !may_be_late(change->key)) {
      clients.checker.acknowledge(*change, Scheduler::current().now());
    }
  }
  co_return outcome_for(*response, keys.front());
}

Task<std::map<Key, int64_t>> fetch_values(Clients& clients, ClientLine& line, std::vector<Key> keys) {
  OffsetFetchRequest request{.require_stable = true};
  for (const auto& [group, partition] : keys) {
    if (request.groups.empty() || request.groups.back().id != group)
      request.groups.emplace_back(group).topics.emplace();
    request.groups.back().topics->push_back({partition.first, {}, {partition.second}});
  }
  const Instant began = Scheduler::current().now();
  const auto response = co_await line.call(std::move(request), 8);
  std::map<Key, int64_t> values;
  for (const auto& group : response.value_or(OffsetFetchResponse{}).groups) {
    for (const auto& topic : group.topics) {
      for (const auto& one : topic.partitions) {
        if (group.error != Error::none || one.error != Error::none) continue;
        require(one.metadata.value_or("").empty(), "a client saw a witness");
        const Key key{group.id, {topic.name, one.index}};
        clients.checker.fetched(key, values[key] = one.offset, began);
      }
    }
  }
  co_return values;
}

Task<> keep_committing(Clients& clients, Application& application, bool bypasses) {
  ClientLine line(clients.loop, bypasses ? std::vector{broker_address()} : clients.instances);
  while (true) {
    co_await clients.loop.sleep(clients.run.up_to(bypasses ? 40'000ms : clients.run.one_in(30) ? 20'000ms : 300ms));
    if (!clients.writing || (bypasses && !clients.run.faults)) continue;
    const auto error =
        co_await commit_values(clients, line, {application.id}, some_of(clients.run, application.keys()), bypasses);
    if (error == Error::none) clients.run.count(bypasses ? "commits that bypass dogear" : "commits from outside");
  }
}

Task<> keep_assigning(Clients& clients, Application& application, int32_t partition, Placement& placement) {
  const std::vector<Key> keys{{application.id, {model_topics.front().name, partition}}};
  ClientLine line(clients.loop, {});
  for (bool has_position = false;; co_await clients.loop.sleep(clients.run.up_to(1000ms))) {
    if (std::exchange(placement.actual, placement.wanted) != placement.wanted) {
      line.point_at(clients.servers_at(placement.actual));
      has_position = placement.actual == Site::cluster;  // what the mirror had written is not checked
    }
    if (placement.actual == Site::nowhere) continue;
    has_position = has_position || !(co_await fetch_values(clients, line, keys)).empty();
    if (has_position && co_await commit_values(clients, line, {application.id}, keys, false) == Error::none)
      ++placement.commits;
  }
}

// Offsets take their place in the order when they are sent, and are hidden until their transaction commits.
Task<> keep_transacting(Clients& clients, Application& application, int64_t producer) {
  Run& run = clients.run;
  ClientLine line(clients.loop, clients.instances);
  while (true) {
    co_await clients.loop.sleep(run.up_to(run.one_in(10) ? 20'000ms : 2000ms));
    if (!clients.writing) continue;
    TxnOffsetCommitRequest request{"producer", application.id, producer, clients.cluster.epoch_of(producer)};
    const std::vector<Change*> changes = add_commits(clients.checker, some_of(run, application.keys()), request);
    for (Change* change : changes) change->readable = false;
    const auto response = co_await line.call(std::move(request), 3);
    const Instant sent = Scheduler::current().now();
    const auto accepted = [&](const Change* one) { return outcome_for(*response, one->key) == Error::none; };
    const bool commits = response && std::ranges::all_of(changes, accepted) && !run.one_in(4);
    co_await clients.loop.sleep(run.up_to(run.one_in(20) ? 20'000ms : 200ms));
    while (clients.cluster.state() != ModelCluster::State::up) co_await clients.loop.sleep(100ms);
    clients.cluster.end_transaction(producer, commits);
    for (Change* change : changes)
      commits ? clients.checker.acknowledge(*change, sent) : clients.checker.refuse(*change);
    run.count(commits ? "committed transactions" : "aborted transactions");
  }
}

Task<> keep_deleting(Clients& clients, Application& application) {
  ClientLine line(clients.loop, clients.instances);
  const std::vector<Key> keys = application.keys();
  while (true) {
    co_await clients.loop.sleep(clients.run.up_to(30'000ms));
    if (!clients.writing) continue;
    if (clients.run.one_in(2)) {
      const Key& key = clients.run.pick(keys);
      Change& removal = clients.checker.begin_delete(key);
      const auto response =
          co_await line.call(OffsetDeleteRequest{key.group, {{key.partition.first, {key.partition.second}}}}, 0);
      finish_delete(clients.checker, removal, response.transform([&](const OffsetDeleteResponse& one) {
        return one.error != Error::none ? one.error : outcome_for(one, key);
      }));
      continue;
    }
    std::vector<Change*> removals;
    removals.reserve(keys.size());
    for (const Key& key : keys) removals.push_back(&clients.checker.begin_delete(key));
    const auto response = co_await line.call(DeleteGroupsRequest{{application.id}}, 2);
    for (Change* removal : removals)
      finish_delete(clients.checker, *removal,
                    response.transform([](const auto& one) { return one.groups.at(0).error; }));
  }
}

// A request about several groups is split between their instances.
Task<> keep_fetching(Clients& clients, std::deque<Application>& applications, std::chrono::milliseconds longest_pause) {
  ClientLine line(clients.loop, clients.instances);
  while (true) {
    co_await clients.loop.sleep(clients.run.up_to(longest_pause));
    std::vector<Key> keys;
    const Application* chosen = &clients.run.pick(applications);
    for (const Application& one : applications) {
      if (&one == chosen || clients.run.one_in(6))
        std::ranges::move(some_of(clients.run, one.keys()), std::back_inserter(keys));
    }
    co_await fetch_values(clients, line, std::move(keys));
  }
}

}  // namespace dogear::simulation
