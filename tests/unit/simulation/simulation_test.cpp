// Random consumers, operators, timeouts and crashes against the coordinator and the log.
//
//   DOGEAR_SEEDS=17 build/release/simulation_tests         one seed
//   DOGEAR_SEEDS=1-5000 build/release/simulation_tests     many
#include <algorithm>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "proxy/groups/offsets/offset_rules.h"
#include "proxy/groups/offsets/removal.h"
#include "tests/unit/simulation/consumers.h"
#include "tests/unit/simulation/seeds.h"

namespace dogear::simulation {
namespace {

using namespace protocol;
using namespace std::chrono_literals;
using groups::Destination;
using groups::Group;
using groups::Intent;
using groups::StepContext;

// Consumers subscribe to "t" alone, so offsets of "u" can expire or be deleted while they run.
std::array<TopicPartition, 3> all_keys() { return {{{"t", 0}, {"t", 1}, {"u", 0}}}; }

// Every value that one partition's offset has had since the last crash. -1 is none.
struct History {
  std::vector<int64_t> values{-1};
  size_t revealed = 0;
};

class World {
 public:
  explicit World(Run& run) : run_(run), node_(run), cluster_(run, node_, /*mirror=*/!run.one_in(5)) {
    for (const char* name : {"a", "b", "d"}) {  // the first and the last share a log partition
      const GroupId& id = groups_.emplace_back(run_, node_, cluster_, GroupId{name}).group();
      for (const TopicPartition& key : all_keys()) {
        histories_[id][key] = {};
        if (run_.one_in(2)) commit_upstream(id, key, ++last_offset_);
      }
    }
  }

  void step() {
    Consumers& consumers = run_.pick(groups_);
    const GroupId& id = consumers.group();
    int roll = run_.below(1000);
    const auto chance = [&](int weight) { return (roll -= weight) < 0 && roll + weight >= 0; };
    if (chance(320)) consumers.poll_one();
    if (chance(130)) commit(consumers);
    if (chance(40)) reveal_offsets(id);
    if (chance(20)) delete_offset(id);
    if (chance(15)) delete_group(id);
    if (chance(20)) consumers.disturb_one();
    if (chance(6)) consumers.stop();
    if (chance(10)) consumers.start();
    if (chance(190)) cluster_.step(id);
    if (chance(5)) cluster_.begin_release(id);
    if (chance(24)) cluster_.unpin(id);
    if (chance(120)) node_.write(run_.one_in(4) ? 1 : SIZE_MAX);
    if (chance(10)) node_.compact();
    if (chance(8)) crash();
    if (chance(80)) advance(run_.below(1500) * 1ms);
    if (chance(2)) advance(run_.below(150) * 1s);
    require_latest_offsets();
  }

  void settle() {
    run_.faults = false;
    for (int round = 0; round < 60; ++round) {
      for (Consumers& consumers : groups_) {
        consumers.start();
        cluster_.unpin(consumers.group());
        consumers.poll_all();
        for (int stage = 0; stage < 4; ++stage, node_.write()) cluster_.step(consumers.group());
      }
      if (round < 45) advance(1s);  // then the clock stops, so that the mirror can overtake expiry
    }
    for (Consumers& consumers : groups_) consumers.require_settled();
    require(node_.unanswered() == 0, "a request never got its reply");
    require_latest_offsets();
    each_history([&](const GroupId& id, const TopicPartition& key, History& history) {
      require(!cluster_.mirrors() || cluster_.offset(id, key) == history.values.back(), "the mirror never caught up");
    });

    crash();  // which must not disturb a settled group
    for (Consumers& consumers : groups_) {
      consumers.poll_all();
      consumers.require_settled();
    }
  }

 private:
  void each_history(const std::function<void(const GroupId&, const TopicPartition&, History&)>& visit) {
    for (auto& [id, histories] : histories_) {
      for (auto& [key, history] : histories) visit(id, key, history);
    }
  }

  // What an OffsetFetch gives, read-through included.
  int64_t fetch(const GroupId& id, const TopicPartition& key) {
    int64_t offset = cluster_.offset(id, key);
    node_.look(id, [&](const Group& group) {
      if (!group.local()) return;
      const std::vector asked{key.second};
      const groups::FetchedOffsets fetched = groups::fetch(group, {key.first, &topic_id, &asked});
      const int64_t ours = fetched.partitions.at(0).offset;
      if (ours != -1 || !fetched.closed.empty() || group.ownership.deleted_here) offset = ours;
    });
    return offset;
  }

  void require_latest_offsets() {
    each_history([&](const GroupId& id, const TopicPartition& key, History& history) {
      const int64_t found = fetch(id, key);
      if (found == history.values.back()) return;
      throw Violation(fmt::format("group {} has offset {} for {}/{}, and should have {}", id.text, found, key.first,
                                  key.second, history.values.back()));
    });
  }

  void reveal_offset(const GroupId& id, const TopicPartition& key) {
    History& history = histories_[id][key];
    node_.reveal(id, [&history, at = history.values.size() - 1] { history.revealed = std::max(history.revealed, at); });
  }

  void reveal_offsets(const GroupId& id) {
    for (const TopicPartition& key : all_keys()) reveal_offset(id, key);
  }

  void acknowledge(const GroupId& id, const TopicPartition& key, int64_t offset) {
    histories_[id][key].values.push_back(offset);
    reveal_offset(id, key);
  }

  void commit_upstream(const GroupId& id, const TopicPartition& key, int64_t offset) {
    cluster_.commit(id, key.first, {key.second, offset});
    histories_[id][key].values.push_back(offset);
    histories_[id][key].revealed = histories_[id][key].values.size() - 1;
  }

  void commit(Consumers& consumers) {
    const GroupId& id = consumers.group();
    const Credentials sender = consumers.some_credentials();
    const int64_t offset = run_.one_in(20) ? -1 : ++last_offset_;
    std::vector<TopicPartition> keys;
    std::ranges::copy_if(all_keys(), std::back_inserter(keys), [&](const auto&) { return run_.one_in(2); });

    const Destination way = cluster_.route(id, sender.generation < 0 ? Intent::claim : Intent::use);
    if (way == Destination::upstream && sender.generation < 0) {
      for (const TopicPartition& key : keys) commit_upstream(id, key, offset);
    }
    if (way != Destination::local || keys.empty()) return;

    const Credentials sent = run_.sabotage == Sabotage::ignore_fencing ? consumers.some_credentials() : sender;
    OffsetCommitRequest request{id, sent.generation, sent.member, sent.instance};
    OffsetCommitResponse response;
    for (const auto& [topic, index] : keys) {
      request.topics.push_back(
          {topic, topic_id, {{index, offset, run_.below(3), -1, std::string(run_.below(3), 'm')}}});
      response.topics.push_back({topic, topic_id, {{index}}});
    }
    node_.step(id, [&](StepContext& step, Group& group) { groups::commit(step, group, request, 9, response); });
    const bool accepted = response.topics[0].partitions[0].error == Error::none;
    if (consumers.is_fenced(sender)) {
      require(!accepted, "a fenced member committed");
      run_.count("fenced commits");
    }
    if (!accepted) return;
    for (const TopicPartition& key : keys) acknowledge(id, key, offset);
    run_.count(sender.generation < 0 ? "commits from outside" : "commits of members");
  }

  void delete_offset(const GroupId& id) {
    if (cluster_.route(id, Intent::use) != Destination::local) return;
    const auto keys = all_keys();
    const TopicPartition& key = run_.pick(keys);
    OffsetDeleteResponse response{.topics = {{key.first, {{key.second}}}}};
    node_.step(id, [&](StepContext& step, Group& group) { groups::delete_offsets(step, group, response); });
    if (response.error == Error::none && response.topics[0].partitions[0].error == Error::none)
      acknowledge(id, key, -1);
  }

  void delete_group(const GroupId& id) {
    if (cluster_.route(id, Intent::use) != Destination::local) return;
    Error error{};
    node_.step(id, [&](StepContext& step, Group& group) { error = groups::delete_group(step, group); });
    if (error != Error::none) return;
    for (const TopicPartition& key : all_keys()) acknowledge(id, key, -1);
  }

  void advance(std::chrono::milliseconds time) {
    const std::set<GroupId> expired = node_.advance(time);
    cluster_.land_late_writes(node_.now());
    each_history([&](const GroupId& id, const TopicPartition& key, History& history) {
      if (!expired.contains(id) || history.values.back() == -1 || fetch(id, key) != -1) return;
      history.values.push_back(-1);
      run_.count("expired offsets");
    });
  }

  void crash() {
    node_.crash();
    cluster_.dogear_crashed();
    for (Consumers& consumers : groups_) consumers.dogear_crashed();
    each_history([&](const GroupId& id, const TopicPartition& key, History& history) {
      const int64_t found = fetch(id, key);
      const auto allowed = std::span(history.values).subspan(history.revealed);
      if (std::ranges::find(allowed, found) == allowed.end()) {
        throw Violation(fmt::format("a reply revealed what was lost: offset {} of group {} for {}/{} became {}",
                                    allowed.front(), id.text, key.first, key.second, found));
      }
      history = {{found}};
    });
  }

  Run& run_;
  Node node_;
  Cluster cluster_;
  std::deque<Consumers> groups_;
  std::map<GroupId, std::map<TopicPartition, History>> histories_;
  int64_t last_offset_ = 0;
};

TEST_CASE("whatever happens, what was revealed survives, fenced members cannot commit, and groups settle") {
  check_seeds<World>({"assignments", "leaves", "session timeouts", "commits of members", "commits from outside",
                      "fenced commits", "expired offsets", "compactions", "interrupted writes",
                      "crashes that lost changes", "adoptions", "releases", "mirrored writes",
                      "mirrored offset deletes", "mirrored group deletes", "stragglers"});
}

TEST_CASE("the simulation notices a driver that breaks the rules") {
  SUBCASE("by replying before the sync") {
    expect_failure<World>(Sabotage::reveal_early, "a reply revealed what was lost");
  }
  SUBCASE("by dropping changes") { expect_failure<World>(Sabotage::drop_changes, "replay gave"); }
  SUBCASE("by mirroring before its plan is durable") {
    expect_failure<World>(Sabotage::mirror_early, "a false conflict");
  }
  SUBCASE("by committing for a former member in a current one's name") {
    expect_failure<World>(Sabotage::ignore_fencing, "a fenced member committed");
  }
}

}  // namespace
}  // namespace dogear::simulation
