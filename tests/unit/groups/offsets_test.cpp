// Commits, fetches, removal and expiry.
#include <algorithm>

#include "tests/unit/groups/scenario.h"
#include "tests/unit/property.h"

namespace dogear::groups {
namespace {

constexpr std::chrono::days retention{7};
constexpr auto sweep = 10min;

TEST_CASE_FIXTURE(LocalGroup, "a commit from outside creates the group, and all of it survives a restart") {
  OffsetCommitRequest request = commit_request(42);
  request.topics[0].partitions[0].leader_epoch = 3;
  request.topics[0].partitions[0].metadata = "note";
  REQUIRE(commit(request) == Error::none);
  restart();

  const auto fetched = fetch().partitions.at(0);
  CHECK(fetched.offset == 42);
  CHECK(fetched.leader_epoch == 3);
  CHECK(fetched.metadata.value() == "note");
  CHECK(state() == "Empty");
  CHECK(reads_through("t", 1));
}

TEST_CASE_FIXTURE(LocalGroup, "a commit with a generation does not create the group") {
  OffsetCommitRequest request = commit_request(42);
  request.generation = 0;
  CHECK(commit(request, 8) == Error::illegal_generation);
  CHECK(commit(request, 9) == Error::group_id_not_found);
  CHECK(state() == "Dead");
}

TEST_CASE_FIXTURE(StableGroup, "through a rebalance, a member commits whenever it has partitions") {
  CHECK(commit(bob, 1) == Error::none);
  CHECK(commit(99) == Error::unknown_member_id);

  join(ada);
  CHECK(commit(bob, 2) == Error::none);
  const Consumer bob_before = bob;

  join(bob);
  CHECK(commit(bob, 99) == Error::rebalance_in_progress);

  sync(ada);
  CHECK(commit(bob_before, 99) == Error::illegal_generation);
  CHECK(offset() == 2);
  CHECK(commit(bob, 3) == Error::none);

  leave(bob.request.member);
  CHECK(commit(bob, 99) == Error::unknown_member_id);
  CHECK(offset() == 3);
}

TEST_CASE_FIXTURE(StableGroup, "a commit counts as a heartbeat") {
  advance(9s);
  commit(ada, 1);
  advance(9s);
  CHECK(heartbeat(ada) == Error::rebalance_in_progress);
  CHECK(heartbeat(bob) == Error::unknown_member_id);
}

TEST_CASE_FIXTURE(LocalGroup, "the limit on metadata counts Java's characters, not bytes") {
  settings.max_metadata_length = 4;
  const auto commit_with = [&](int64_t value, const char* metadata) {
    OffsetCommitRequest request = commit_request(value);
    request.topics[0].partitions[0].metadata = metadata;
    return commit(request);
  };
  CHECK(commit_with(1, "日本語é") == Error::none);
  CHECK(commit_with(2, "abcde") == Error::offset_metadata_too_large);
  CHECK(commit_with(3, "😀😀a") == Error::offset_metadata_too_large);
  CHECK(offset() == 1);
}

TEST_CASE_FIXTURE(LocalGroup, "a partition that the caller has refused is not stored, and the others are") {
  const OffsetCommitRequest request{.group = id, .topics = {{"t", topic_id, {{0, 10}, {1, 11}}}}};
  OffsetCommitResponse response{.topics = {{"t", topic_id, {{0, Error::unknown_topic_or_partition}, {1}}}}};
  run([&](StepContext& step, Group& found) { groups::commit(step, found, request, 9, response); });
  CHECK(response.topics[0].partitions[0].error == Error::unknown_topic_or_partition);
  CHECK(offset("t", 0) == -1);
  CHECK(offset("t", 1) == 11);
}

TEST_CASE_FIXTURE(LocalGroup, "a committed -1 hides what the cluster has") {
  commit(-1);
  CHECK(offset() == -1);
  CHECK(!reads_through());
}

TEST_CASE_FIXTURE(LocalGroup, "a topic that is deleted or recreated does not inherit offsets") {
  commit(42);
  for (const Uuid* current : {&recreated_topic_id, static_cast<const Uuid*>(nullptr)}) {
    const FetchedOffsets fetched = fetch("t", 0, current);
    CHECK(fetched.partitions.at(0).offset == -1);
    CHECK(fetched.withheld);
    CHECK(!fetched.closed.empty());
  }
}

TEST_CASE_FIXTURE(StableGroup, "a running group loses only offsets of topics that it does not read") {
  commit(ada, 1, "t");
  commit(ada, 2, "u");
  CHECK(delete_offset("t") == Error::group_subscribed_to_topic);
  CHECK(delete_offset("u") == Error::none);
  CHECK(run(delete_group) == Error::non_empty_group);
  restart();
  CHECK(offset("t") == 1);
  CHECK(offset("u") == -1);
  CHECK(!reads_through("u"));
}

TEST_CASE_FIXTURE(LocalGroup, "a running group whose subscriptions are unknown loses no offsets") {
  Error expected = Error::group_subscribed_to_topic;
  SUBCASE("because they are malformed") { ada.request.protocols[0].metadata = {"?"}; }
  SUBCASE("because it is no consumer group") {
    ada.request.protocol_type = "connect";
    expected = Error::non_empty_group;
  }
  stabilize({&ada});
  CHECK(delete_offset("u") == expected);
}

TEST_CASE_FIXTURE(LocalGroup, "a deleted group stays deleted, and a new one of that name inherits nothing") {
  CHECK(run(delete_group) == Error::group_id_not_found);
  CHECK(delete_offset() == Error::group_id_not_found);
  commit(42);
  CHECK(run(delete_group) == Error::none);
  restart();
  CHECK(state() == "Dead");
  commit(7, "u");
  CHECK(offset("t") == -1);
  CHECK(!reads_through("t"));
}

TEST_CASE_FIXTURE(LocalGroup, "offsets of a group that nobody joined expire one by one, and then the group") {
  commit(1, "t", 0);
  advance(24h);
  commit(2, "t", 1);
  advance(retention - 24h - sweep);
  CHECK(offset("t", 0) == 1);
  advance(sweep);
  CHECK(offset("t", 0) == -1);
  CHECK(!reads_through("t", 0));
  CHECK(offset("t", 1) == 2);
  advance(24h);
  CHECK(state() == "Dead");
}

TEST_CASE_FIXTURE(StableGroup, "a running group keeps what it reads, until a retention period after it empties") {
  settings.offsets_retention = 15min;
  leave(bob.request.member);
  join(ada);
  sync(ada);
  commit(ada, 1, "t");
  commit(ada, 2, "u");
  keep_alive(ada, 25min);
  CHECK(offset("t") == 1);
  CHECK(offset("u") == -1);

  leave(ada.request.member);
  restart();
  advance(sweep);
  CHECK(offset("t") == 1);
  advance(sweep);
  CHECK(state() == "Dead");
}

TEST_CASE_FIXTURE(LocalGroup, "an old client's own retention time counts instead of the broker's") {
  OffsetCommitRequest brief = commit_request(1, "brief");
  OffsetCommitRequest lasting = commit_request(2, "lasting");
  brief.retention_ms = 1000;
  lasting.retention_ms = INT64_MAX;
  commit(brief, 2);
  commit(lasting, 2);
  restart();
  advance(sweep);
  CHECK(offset("brief") == -1);
  advance(retention);
  CHECK(offset("lasting") == 2);
}

TEST_CASE("the offset table agrees with a plain map") {
  CHECK(testing::holds("under random commits and deletes", [](const std::vector<std::vector<uint8_t>>& records) {
    OffsetTable table;
    std::map<int32_t, int64_t> model;
    int64_t next = 0;
    for (const std::vector<uint8_t>& record : records) {
      std::vector<int32_t> indexes;
      std::vector<storage::PartitionOffset> offsets;
      offsets.reserve(record.size());
      for (const uint8_t byte : record) offsets.push_back({indexes.emplace_back(byte % 40), -1, ++next});
      if (record.size() % 3 == 0) {
        table.apply(storage::OffsetsDeleted{"g", "t", indexes});
        for (const int32_t index : indexes) model.erase(index);
      } else {
        table.apply(storage::OffsetsCommitted{.topic = "t", .partitions = offsets});
        for (const auto& one : offsets) model[one.partition] = one.offset;
      }
      std::map<int32_t, int64_t> found;
      for (int32_t index = -1; index <= 40; ++index) {
        if (const Offset* one = OffsetTable::find(table.of("t"), index)) found[index] = one->offset;
      }
      RC_ASSERT(found == model);
      RC_ASSERT(table.of("t").size() == model.size());
      RC_ASSERT(table.empty() == model.empty());
    }
  }));
}

TEST_CASE("a setting takes Kafka's name and a number in Kafka's range") {
  Settings settings;
  settings.set("offsets.retention.minutes", "2147483647");
  CHECK(settings.offsets_retention / 1min == INT32_MAX);
  CHECK_THROWS_AS(settings.set("offsets.retention.minutes", "2147483648"), std::invalid_argument);
  CHECK_THROWS_AS(settings.set("offsets.retention.minutes", "0"), std::invalid_argument);
  CHECK_THROWS_AS(settings.set("group.max.size", "many"), std::invalid_argument);
  CHECK_THROWS_AS(settings.set("group.size", "1"), std::invalid_argument);
}

}  // namespace
}  // namespace dogear::groups
