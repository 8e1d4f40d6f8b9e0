// The limits that are dogear's own. tests/scenarios/sizes.py has those that it shares with Kafka.
#include "proxy/groups/common/sizes.h"

#include "proxy/groups/transactions/transactions.h"
#include "tests/unit/groups/consumer_scenario.h"

namespace dogear::groups {
namespace {

constexpr size_t one_mebibyte = size_t{1} << 20;

struct LongestId : Scenario {
  LongestId() {
    id.text.assign(max_string_size, 'g');
    adopt();
  }
};

template <class Request>
Request::Response undecided(const Request& request) {
  typename Request::Response response;
  for (const auto& topic : request.topics) response.topics.emplace_back().partitions.resize(topic.partitions.size());
  return response;
}

// The first partition's error, and the size of the change.
std::pair<Error, size_t> commit_all(Scenario& scenario, const OffsetCommitRequest& request) {
  return scenario.run([&](StepContext& step, Group& group) {
    auto response = undecided(request);
    commit(step, group, request, 1, response);
    return std::pair{response.topics[0].partitions[0].error, step.effects.change.bytes().size()};
  });
}

Error stage_all(Scenario& scenario, const TxnOffsetCommitRequest& request) {
  return scenario.run([&](StepContext& step, Group& group) {
    auto response = undecided(request);
    if (const auto witness = begin_witness(step, group, request, 3, response)) {
      mark_pending(step, group, request, 3, witness->number, response);
      end_witness(group);
    }
    return response.topics[0].partitions[0].error;
  });
}

Error join_consumers(Scenario& scenario, const std::string& member, std::vector<std::string> topics) {
  ConsumerGroupHeartbeatRequest request{scenario.id, MemberId{member}, 0, {}, {}, 20s, std::move(topics)};
  request.owned.emplace();
  return scenario.run(
      [&](StepContext& step, Group& group) { return heartbeat(step, group, request, {{}, 1}, {}).error; });
}

std::vector<std::string> numbered_names(size_t count, size_t size) {
  std::vector<std::string> names(count);
  for (size_t i = 0; i < count; ++i) (names[i] = std::to_string(i)).resize(size, 't');
  return names;
}

TEST_CASE_FIXTURE(LongestId, "a commit has a fixed limit unless message.max.bytes tells") {
  SUBCASE("it is unknown") {}
  SUBCASE("it is higher") { settings.set("message.max.bytes", "2000000000"); }
  SUBCASE("it applies after compression") {
    settings.set("message.max.bytes", "1048588");
    settings.set("offsets.topic.compression.codec", "1");
  }
  OffsetCommitRequest request = commit_request(1);
  request.topics.resize(1024, request.topics.front());
  CHECK(commit_all(*this, request) == std::pair{too_large, size_t{0}});
  CHECK(state() == "Dead");
  request.topics.resize(1020);
  CHECK(commit_all(*this, request).first == Error::none);
}

TEST_CASE_FIXTURE(LocalGroup, "a partition that is rewound many times in one commit is stored once") {
  OffsetCommitRequest request = commit_request(1'000'000);
  request.topics[0].partitions[0].metadata = std::string(4000, 'm');
  REQUIRE(commit(request) == Error::none);
  request.topics[0].partitions.clear();
  for (int i = 1; i <= 30'000; ++i) request.topics[0].partitions.push_back({0, i, -1, i});
  request.topics.push_back({"t", topic_id, {{0, 7}}});

  const auto [error, bytes] = commit_all(*this, request);
  CHECK(error == Error::none);
  CHECK(bytes < 4200);
  restart();
  CHECK(offset() == 7);
  CHECK(group().history.entries().rbegin()->second.read().topics.at(0).before.at(0).offset == 1'000'000);
}

TEST_CASE_FIXTURE(LocalGroup, "a partition that is deleted many times in one request is in the history once") {
  REQUIRE(commit(5) == Error::none);
  OffsetDeleteResponse response{.topics = {{"t", std::vector<PartitionOutcome>(1000)}}};
  run([&](StepContext& step, Group& found) { delete_offsets(step, found, response); });
  CHECK(offset() == -1);
  CHECK(group().history.entries().rbegin()->second.read().topics.at(0).before.size() == 1);
}

TEST_CASE_FIXTURE(LongestId, "a group with the longest id has room for 2,048 topics, and can still be deleted") {
  for (int i = 0; i < 2048; ++i) REQUIRE(commit(1, std::to_string(i)) == Error::none);
  CHECK(commit(1, "another") == too_large);
  CHECK(delete_offset("another") == too_large);
  CHECK(stage_all(*this, {.group = id, .topics = {{"0", topic_id, {{0, 1}}}}}) == too_large);
  CHECK(commit(2, "0", 1) == Error::none);
  CHECK(run(delete_group) == Error::none);
}

TEST_CASE_FIXTURE(LocalGroup, "transactions wait once a group has 64 MiB of unresolved offsets") {
  TxnOffsetCommitRequest request{.group = id, .topics = {{"t", topic_id}}};
  for (int32_t i = 0; i < 6000; ++i) request.topics[0].partitions.push_back({i, 1, -1, std::string(4000, 'm')});
  for (int round = 0; round < 3; ++round) {
    CHECK(run([](StepContext& step, Group& found) { return witness_precondition(step, found, true); }) ==
          WitnessPrecondition::met);
    REQUIRE(stage_all(*this, request) == Error::none);
  }
  CHECK(run([](StepContext& step, Group& found) { return witness_precondition(step, found, true); }) ==
        WitnessPrecondition::later);
}

TEST_CASE_FIXTURE(LocalGroup, "a classic group refuses the member that would take it over 64 MiB, until one leaves") {
  std::vector<Consumer*> large;
  for (int i = 0; i < 5; ++i) {
    large.push_back(&consumer("large"));
    large.back()->request.protocols.push_back({"other", {std::string(15 * one_mebibyte, 'x')}});
  }
  stabilize({large[0], large[1], large[2], large[3]});
  join(*large[4]);
  CHECK(large[4]->join_error() == too_large);
  CHECK(state() == "Stable");

  REQUIRE(leave(large[0]->request.member) == Error::none);
  for (const int i : {4, 1, 2, 3}) join(*large[i]);
  CHECK(large[4]->join_error() == Error::none);
}

TEST_CASE_FIXTURE(LocalGroup, "the ids that are handed out count towards a classic group's size until they lapse") {
  Consumer& asking = consumer(std::string(max_string_size, 'c'));
  const auto ask = [&] {
    asking.request.member = {};
    send_join(asking);
    return asking.join_error();
  };
  for (int i = 0; i < 2047; ++i) REQUIRE(ask() == Error::member_id_required);
  CHECK(ask() == too_large);
  advance(11s);
  CHECK(ask() == Error::member_id_required);
}

TEST_CASE_FIXTURE(LongestId, "a consumer group refuses the member that would take it over 256 MiB") {
  settings.assignment_interval = 1h;
  const std::string padding(max_string_size - 4, 'm');
  int joined = 0;
  while (joined < 2000 && join_consumers(*this, std::to_string(1000 + joined) + padding, {"t"}) == Error::none) {
    ++joined;
  }
  CHECK(joined == 1365);
  advance(1min);
  CHECK(group().consumers()->bytes() == 0);
}

TEST_CASE_FIXTURE(LongestId, "a classic group is not upgraded if its topics would make too many records") {
  Consumer& ada = consumer("ada");
  ada.request.protocols = {{"range", {encode(ConsumerSubscription{.topics = numbered_names(3000, 8)}, {})}}};
  join(ada);
  advance(3s);
  CHECK(join_consumers(*this, "amy", {"t"}) == Error::group_id_not_found);
  ada.request.protocols = {{"range", {encode(ConsumerSubscription{.topics = numbered_names(30, 8)}, {})}}};
  join(ada);
  CHECK(join_consumers(*this, "amy", {"t"}) == Error::none);
}

TEST_CASE_FIXTURE(LocalGroup, "metadata that an earlier release stored as raw bytes is read back as text") {
  const std::string overgrown(20'000, '\xFF');
  const std::vector<storage::PartitionOffset> stored{{0, -1, 5, "<\xFF\xFE>"}, {1, -1, 5, overgrown}};
  run([&](StepContext& step, Group&) {
    step.effects.change.add(storage::OffsetsCommitted{id.text, "t", topic_id, wall_clock, {}, stored});
  });
  restart();
  CHECK(fetch().partitions.at(0).metadata == "<\uFFFD\uFFFD>");
  CHECK(fetch("t", 1).partitions.at(0).metadata == valid_utf8(overgrown.substr(0, max_string_size / 3)));
}

}  // namespace
}  // namespace dogear::groups
