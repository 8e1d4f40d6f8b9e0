// Consumers that are members of their group, under either protocol. rebalances/ has many more kinds of them.
#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "protocol/messages/consumer_protocol.h"
#include "tests/simulation/world/client.h"

namespace dogear::simulation {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

constexpr const ModelTopic& subscribed_topic = model_topics.front();

class Consumer {
 public:
  Consumer(Clients& clients, Application& application, bool bypasses)
      : clients_(clients),
        application_(application),
        bypasses_(bypasses),
        line_(clients.loop, bypasses ? std::vector{broker_address()} : clients.instances),
        holding_(application.holdings.emplace_back()) {}

  Task<> run() {
    while (true) {
      co_await clients_.loop.sleep(run_.up_to(1000ms));
      if (bypasses_ && (!run_.faults || run_.one_in(member_.empty() ? 100 : 10)))
        bypassing_ = run_.faults && member_.empty();
      if (!(bypasses_ ? bypassing_ : application_.members_run) || run_.fault(300)) {
        co_await stop();
        continue;
      }
      if (bypasses_) application_.bypassing_member_until = now() + 3 * session_timeout;
      co_await (classic() ? poll_classic() : poll_consumer());
      if (clients_.writing && !holding_.partitions.empty()) co_await commit();
    }
  }

  Task<> run(Placement& placement) {
    for (std::set<int32_t> fetched;; co_await clients_.loop.sleep(run_.up_to(1000ms))) {
      if (const Site wanted = placement.wanted; wanted != placement.actual) {
        co_await stop();
        line_.point_at(clients_.servers_at(placement.actual = wanted));
        fetched.clear();
      }
      if (placement.actual == Site::nowhere) continue;
      co_await (classic() ? poll_classic() : poll_consumer());
      if (holding_.partitions.empty()) continue;
      // What the mirror had written is not checked.
      if (placement.actual == Site::dogear && fetched != holding_.partitions &&
          (co_await fetch_values(clients_, line_, held_keys())).size() < holding_.partitions.size())
        continue;
      fetched = holding_.partitions;
      if (co_await commit()) ++placement.commits;
    }
  }

 private:
  bool classic() const { return application_.protocol == Application::Protocol::classic; }
  static Instant now() { return Scheduler::current().now(); }

  // The reply to a request that was sent at that time has confirmed these partitions.
  void hold(std::set<int32_t> partitions, Instant sent) {
    if (partitions != holding_.partitions)
      spdlog::debug("{}: {} holds {} partitions in epoch {}", application_.id.text, member_.text, partitions.size(),
                    epoch_);
    if (run_.sabotage == Sabotage::keep_partitions) partitions.merge(holding_.partitions);
    holding_ = {std::move(partitions), sent + session_timeout};
    for (const Application::Holding& other : application_.holdings) {
      if (&other == &holding_ || std::min(other.until, holding_.until) <= now()) continue;
      for (const int32_t partition : other.partitions) {
        if (holding_.partitions.contains(partition))
          application_.overlaps.push_back(
              {now(), fmt::format("in group {}, partition {} is owned twice", application_.id.text, partition)});
      }
    }
  }

  void note_assignment(const std::set<int32_t>& partitions, Instant asked) {
    std::erase_if(held_since_, [&](const auto& one) { return !partitions.contains(one.first); });
    for (const int32_t partition : partitions) held_since_.try_emplace(partition, asked);
  }

  void forget_membership() {
    held_since_.clear();
    holding_ = {};
    member_ = {};
    epoch_ = earlier_generation_ = 0;
    assigned_ = false;
  }

  // Half the time it crashes, and does not say that it leaves.
  Task<> stop() {
    const MemberId member = member_;
    forget_membership();
    if (member.empty() || run_.fault(2)) co_return;
    run_.count("leaves");
    if (classic()) {
      co_await line_.call(LeaveGroupRequest{application_.id, {{member}}}, 4);
    } else {
      co_await line_.call(
          ConsumerGroupHeartbeatRequest{application_.id, member, ConsumerGroupHeartbeatRequest::leaving}, 1);
    }
  }

  // Whether the member can carry on as it is. Other errors only say to try again.
  bool accept(Error error) {
    if (error == Error::unknown_member_id || error == Error::fenced_member_epoch || error == Error::group_id_not_found)
      forget_membership();
    if (error == Error::rebalance_in_progress || error == Error::illegal_generation) assigned_ = false;
    return error == Error::none;
  }

  Task<> poll_classic() {
    if (!assigned_) co_return co_await rejoin();
    const Instant sent = now();
    const auto response = co_await line_.call(HeartbeatRequest{application_.id, epoch_, member_}, 3);
    if (response && accept(response->error)) hold(holding_.partitions, sent);
  }

  Task<> rejoin() {
    if (run_.sabotage != Sabotage::keep_partitions) holding_ = {};
    const Instant asked = now();
    const Bytes subscription{encode(SubscribedTopics{.topics = {subscribed_topic.name}}, {})};
    const auto joined = co_await line_.call(
        JoinGroupRequest{
            application_.id, session_timeout, session_timeout, member_, {}, "consumer", {{"modulo", subscription}}},
        5);
    if (joined && joined->error == Error::member_id_required) member_ = joined->member;
    if (!joined || !accept(joined->error)) co_return;
    member_ = joined->member;

    SyncGroupRequest request{application_.id, joined->generation, member_};
    for (int32_t first = 0; const auto& member : joined->members) {
      NamedPartitions share{subscribed_topic.name};
      for (int32_t index = first++; index < subscribed_topic.partitions;
           index += static_cast<int32_t>(joined->members.size()))
        share.partitions.push_back(index);
      request.assignments.push_back({member.id, {encode(ConsumerAssignment{.topics = {share}}, {})}});
    }
    const Instant sent = now();
    const auto synced = co_await line_.call(std::move(request), 3);
    if (!synced || !accept(synced->error)) co_return;
    earlier_generation_ = std::exchange(epoch_, joined->generation);
    assigned_ = true;
    run_.count("assignments");
    std::set<int32_t> share;
    for (const auto& topic : decode<AssignedPartitions>(synced->assignment.data, {}).topics)
      share.insert(topic.partitions.begin(), topic.partitions.end());
    note_assignment(share, asked);
    hold(std::move(share), sent);
  }

  Task<> poll_consumer() {
    if (member_.empty()) member_ = groups::short_member_id(Process::current().random_uuid());
    ConsumerGroupHeartbeatRequest request{.group = application_.id,
                                          .member = member_,
                                          .member_epoch = epoch_,
                                          .rebalance_timeout = session_timeout,
                                          .topics = std::vector<std::string>{subscribed_topic.name}};
    request.owned.emplace();
    if (!holding_.partitions.empty())
      request.owned->push_back({subscribed_topic.id, {holding_.partitions.begin(), holding_.partitions.end()}});
    const Instant sent = now();
    const auto response = co_await line_.call(std::move(request), 1);
    if (!response || !accept(response->error)) co_return;
    epoch_ = response->member_epoch;
    std::set<int32_t> partitions = holding_.partitions;
    if (response->assignment) {
      partitions.clear();
      for (const auto& topic : response->assignment->topics)
        partitions.insert(topic.partitions.begin(), topic.partitions.end());
    }
    if (partitions != holding_.partitions) run_.count("assignments by heartbeat");
    note_assignment(partitions, sent);
    hold(std::move(partitions), sent);
  }

  std::vector<OffsetChecker::Key> held_keys() const {
    std::vector<OffsetChecker::Key> keys;
    keys.reserve(holding_.partitions.size());
    for (const int32_t partition : holding_.partitions)
      keys.push_back({application_.id, {subscribed_topic.name, partition}});
    return keys;
  }

  // Now and then it commits for the generation before, as a thread that was slow might.
  Task<bool> commit() {
    const bool stale = classic() && earlier_generation_ > 0 && earlier_generation_ < epoch_ && run_.fault(10);
    const Generation generation = stale && run_.sabotage != Sabotage::ignore_fencing ? earlier_generation_ : epoch_;
    const std::function<bool(const OffsetChecker::Key&)> may_be_late = [this](const OffsetChecker::Key& key) {
      return held_since_[key.partition.second] <= application_.live_resets[key.partition];
    };
    const auto error = co_await commit_values(clients_, line_, {application_.id, generation, member_}, held_keys(),
                                              bypasses_, may_be_late);
    if (!error) co_return false;
    require(!stale || error != Error::none, "a fenced member committed");
    if (stale || error == Error::none) run_.count(stale ? "fenced commits" : "commits of members");
    co_return error == Error::none;
  }

  Clients& clients_;
  Run& run_ = clients_.run;
  Application& application_;
  const bool bypasses_;
  bool bypassing_ = false;
  ClientLine line_;
  Application::Holding& holding_;
  std::map<int32_t, Instant> held_since_;  // without an assignment that lacked it
  MemberId member_;
  int32_t epoch_ = 0;  // or generation
  Generation earlier_generation_ = 0;
  bool assigned_ = false;
};

}  // namespace

Task<> keep_consuming(Clients& clients, Application& application, bool bypasses) {
  Consumer consumer(clients, application, bypasses);
  co_await consumer.run();
}

Task<> keep_consuming(Clients& clients, Application& application, Placement& placement) {
  Consumer consumer(clients, application, false);
  co_await consumer.run(placement);
}

}  // namespace dogear::simulation
