// The bytes on disk, against what Kafka writes and what earlier releases wrote.
#include <fstream>
#include <iterator>

#include <doctest/doctest.h>

#include "storage/local/envelope.h"
#include "storage/local/inspect.h"
#include "storage/log.h"
#include "storage/records/classic_group_record.h"
#include "storage/records/key_value.h"
#include "tests/unit/storage/simulation.h"

namespace dogear::storage::testing {
namespace {

std::string from_hex(std::string_view hex) {
  std::string digits(hex);
  std::erase(digits, ' ');
  std::string bytes;
  for (size_t i = 0; i < digits.size(); i += 2) bytes += static_cast<char>(std::stoi(digits.substr(i, 2), nullptr, 16));
  return bytes;
}

Timestamp at(int64_t milliseconds) { return Timestamp{std::chrono::milliseconds{milliseconds}}; }

constexpr Uuid topic_id{{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}};

std::string segment_of(const Record& record) {
  Simulation log;
  log.restart();
  log.append({Edit(0).add(record)});
  log.close();
  return log.disk().files(data_folder).at("__consumer_offsets-0/00000000000000000000.log");
}

// What the kept folders hold: the first edit in a segment, and the second in the journal.
std::vector<Edit> kept_edits() {
  const std::vector<PartitionOffset> offsets{{0, 4, 5, "m"}, {1, -1, 6, ""}, {2, 4, 7, "é"}};
  const ClassicGroupRecord group{.protocol_type = "consumer", .generation = 3, .protocol = "range"};
  return {Edit(1)
              .add(OffsetsCommitted{"orders", "t", topic_id, at(1'700'000'000'000), {}, offsets})
              .add(OffsetsCommitted{"orders", "u", {}, at(1'700'000'000'001), at(1'800'000'000'000), offsets})
              .put(encode_key<ClassicGroupRecord>(GroupId("orders")), encode_value(group))
              .put("gone", "1"),
          Edit(1)
              .add(OffsetsCommitted{"orders", "v", topic_id, at(1'700'000'000'002), at(1'800'000'000'000), offsets})
              .commit("orders", {0}, 8)
              .delete_offsets("orders", {1})
              .put("gone", std::nullopt)
              .put("new", "")};
}

}  // namespace

TEST_CASE("groups go to the partitions that Kafka gives them") {
  CHECK(partition_for("my-consumer-group", 50) == 13);
  CHECK(partition_for("orders", 50) == 31);
  CHECK(partition_for("grüße-日本", 50) == 25);
  CHECK(partition_for("g😀", 50) == 32);
  CHECK(partition_for("polygenelubricants", 50) == 0);
  CHECK(partition_for("orders", 7) == 1008770331 % 7);
}

TEST_CASE("the checksum is CRC-32C") { CHECK(crc32c("123456789") == 0xE3069283); }

TEST_CASE("an offset is stored in a record batch with the key and value that Kafka 4.4 writes") {
  const std::vector<PartitionOffset> offsets{{.partition = 0, .offset = 5, .metadata = "m"}};
  const std::string key = from_hex("0001 00066f7264657273 000174 00000000");
  const std::string value =
      from_hex("0004 0000000000000005 ffffffff 026d 000001a2acdc2dc5 01 00 10 0102030405060708090a0b0c0d0e0f10");
  const std::string checked =
      from_hex("0000 00000000 ffffffffffffffff ffffffffffffffff ffffffffffffffff ffff ffffffff 00000001") +
      from_hex("8401 00 00 00 22") + key + from_hex("56") + value + from_hex("00");
  CHECK(segment_of(OffsetsCommitted{"orders", "t", topic_id, at(0x1a2acdc2dc5), {}, offsets}) ==
        from_hex("0000000000000000 00000075 00000000 02") + protocol::encode(crc32c(checked), {}) + checked);
}

TEST_CASE("an expire time is a tag of dogear's own, and no topic id is no tag") {
  const std::vector<PartitionOffset> offsets{{}};
  CHECK(segment_of(OffsetsCommitted{"g", "t", {}, at(1), at(2), offsets})
            .ends_with(from_hex("0000000000000001 01 904e 08 0000000000000002 00")));
}

TEST_CASE("a classic group has Kafka's key and value") {
  const ClassicGroupRecord::Member member{MemberId("m"), {}, "c", "/h", Timeout{3}, Timeout{4}, {"s"}, {"a"}};
  const std::string value = encode_value(ClassicGroupRecord{"p", 1, "r", MemberId("m"), at(2), {member}});
  CHECK(encode_key<ClassicGroupRecord>(GroupId("g")) == from_hex("0002 000167"));
  CHECK(value == from_hex("0003 000170 00000001 000172 00016d 0000000000000002 00000001"
                          "00016d ffff 000163 00022f68 00000003 00000004 0000000173 0000000161"));
  CHECK(encode_value(decode_value<ClassicGroupRecord>(value)) == value);
  CHECK_THROWS_AS(decode_value<ClassicGroupRecord>(from_hex("0009") + value.substr(2)), protocol::Malformed);
}

TEST_CASE("offsets that were committed together come out of a segment together") {
  SimulatedDisk disk;
  LocalLogOptions options = tiny_options(disk);
  options.record_batch_bytes = LocalLogOptions{}.record_batch_bytes;
  {
    Store store(options, {});
    protocol::Buffer entries;
    append_entry(entries, {0, Edit(0).commit("a", {0, 2, 4}, 1).commit("a", {1, 3}, 2).change().bytes()});
    REQUIRE(store.journal().write(entries.view(), 1).entries == 1);
    store.journal().seal();
    store.compact();
  }
  std::vector<size_t> runs;
  const auto count = [&](int32_t, const Record& record) {
    runs.push_back(std::get<OffsetsCommitted>(record).partitions.size());
  };
  read_folder(data_folder, count, disk);
  CHECK(runs == std::vector<size_t>{3, 2});
}

TEST_CASE("a folder of each earlier format version still opens") {
  State expected;
  for (const Edit& edit : kept_edits()) edit.apply_to(expected);

  for (uint32_t version = 1; version <= format_version; ++version) {
    const Path kept = Path(KEPT_FOLDERS) / std::to_string(version);
    SimulatedDisk disk;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(kept)) {
      if (!entry.is_regular_file()) continue;
      std::ifstream file(entry.path(), std::ios::binary);
      disk.put(data_folder, {{entry.path().lexically_relative(kept), {std::istreambuf_iterator<char>(file), {}}}});
    }
    const FolderReport report = verify_folder(data_folder, disk);
    CHECK(report.cluster_id == "cluster-1");
    CHECK(report.segments == 1);
    CHECK(report.journal_batches == 1);
    CHECK(recover_state(disk) == expected);
  }
}

}  // namespace dogear::storage::testing
