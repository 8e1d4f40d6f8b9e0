// Messages against bytes that tests/harness/wire.py made from Kafka's own specifications, since a round trip would hide
// a mistake that the reader and the writer share.
#include <algorithm>
#include <random>

#include <doctest/doctest.h>

#include "protocol/frame.h"
#include "protocol/messages/consumer_group.h"
#include "protocol/messages/group_admin.h"
#include "protocol/messages/membership.h"
#include "protocol/messages/offsets.h"
#include "protocol/text.h"
#include "tests/unit/hex.h"
#include "tests/unit/property.h"

namespace dogear::protocol {
namespace {

using testing::from_hex;
using testing::holds;
using testing::to_hex;

constexpr Uuid topic_id{{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}};

struct Capture {
  Version version = 0;
  const char* digits = "";
};

// Decodes and encodes again. Null if the bytes are malformed.
using Recode = std::optional<std::string> (*)(std::string_view, Format);

template <class Message>
std::optional<std::string> recode(std::string_view bytes, Format format) {
  try {
    return encode(decode<Message>(bytes, format), format);
  } catch (const Malformed&) {
    return std::nullopt;
  }
}

// Damage is either refused, or gives a message that can be written and that then reads back as itself.
void check_damage(const std::string& bytes, Format format, Recode again) {
  for (size_t size = 0; size < bytes.size(); ++size) CHECK(!again(bytes.substr(0, size), format));
  int unstable = 0;
  for (size_t at = 0; at < bytes.size(); ++at) {
    for (const int value : {0x00, 0x01, 0x7f, 0x80, 0xff}) {
      std::string damaged = bytes;
      damaged[at] = static_cast<char>(value);
      const auto accepted = again(damaged, format);
      unstable += accepted && again(*accepted, format) != accepted;
    }
  }
  CHECK(unstable == 0);
}

template <class Message>
void check_captures(ApiKey key, const Message& message, const std::vector<Capture>& captures) {
  for (const Capture& capture : captures) {
    INFO("version ", capture.version);
    const Format format = api(key).format(capture.version);
    const std::string bytes = from_hex(capture.digits);
    CHECK(to_hex(encode(message, format)) == to_hex(bytes));
    CHECK(to_hex(recode<Message>(bytes, format).value_or("")) == to_hex(bytes));
    check_damage(bytes, format, recode<Message>);
  }
}

TEST_CASE("OffsetCommit requests") {
  const OffsetCommitRequest request{GroupId{"g"},    7, MemberId{"m"},
                                    InstanceId{"i"}, 9, {{"t", topic_id, {{3, 42, 5, -1, "x"}}}}};
  check_captures(ApiKey::offset_commit, request,
                 {
                     {2, "0001670000000700016d0000000000000009000000010001740000000100000003000000000000002a000178"},
                     {7, "0001670000000700016d000169000000010001740000000100000003000000000000002a00000005000178"},
                     {8, "026700000007026d02690202740200000003000000000000002a000000050278000000"},
                     {10,
                      "026700000007026d0269020102030405060708090a0b0c0d0e0f100200000003000000000000002a0000000502780000"
                      "00"},
                 });
}

TEST_CASE("OffsetFetch requests, of one group and then of a batch") {
  const OffsetFetchRequest::Topic topic{"t", topic_id, {3, 4}};
  const OffsetFetchRequest request{{{GroupId{"g"}, MemberId{"m"}, 7, std::vector{topic}}}, true};
  check_captures(ApiKey::offset_fetch, request,
                 {
                     {1, "00016700000001000174000000020000000300000004"},
                     {7, "0267020274030000000300000004000100"},
                     {9, "020267026d0000000702027403000000030000000400000100"},
                 });
}

TEST_CASE("an OffsetFetch can ask for all topics only from v2") {
  const std::string bytes = from_hex("000167 ffffffff");
  CHECK(!decode<OffsetFetchRequest>(bytes, {2}).groups.at(0).topics);
  CHECK_THROWS_AS(decode<OffsetFetchRequest>(bytes, {1}), Malformed);
}

TEST_CASE("OffsetFetch responses") {
  const OffsetFetchResponse::Topic topic{"t", topic_id, {{3, 42, 5, "x", Error::unstable_offset_commit}}};
  const OffsetFetchResponse response{Timeout{1}, {{GroupId{"g"}, {topic}, Error::not_coordinator}}};
  check_captures(ApiKey::offset_fetch, response,
                 {
                     {1, "000000010001740000000100000003000000000000002a0001780058"},
                     {5, "00000001000000010001740000000100000003000000000000002a0000000500017800580010"},
                     {7, "000000010202740200000003000000000000002a00000005027800580000001000"},
                     {8, "000000010202670202740200000003000000000000002a0000000502780058000000100000"},
                     {10,
                      "00000001020267020102030405060708090a0b0c0d0e0f100200000003000000000000002a0000000502780058000000"
                      "100000"},
                 });
}

TEST_CASE("JoinGroup requests") {
  const JoinGroupRequest request{GroupId{"g"},    Timeout{10'000}, Timeout{60'000},    MemberId{"m"},
                                 InstanceId{"i"}, "consumer",      {{"range", {"s"}}}, "r"};
  check_captures(ApiKey::join_group, request,
                 {
                     {0, "0001670000271000016d0008636f6e73756d657200000001000572616e67650000000173"},
                     {5, "000167000027100000ea6000016d0001690008636f6e73756d657200000001000572616e67650000000173"},
                     {9, "0267000027100000ea60026d026909636f6e73756d6572020672616e6765027300027200"},
                 });
}

TEST_CASE("JoinGroup responses") {
  JoinGroupResponse response{Timeout{1},   Error::rebalance_in_progress, 7, "consumer", "range", MemberId{"l"}, true,
                             MemberId{"m"}};
  response.members = {{MemberId{"l"}, InstanceId{"i"}, {"s"}}};
  check_captures(ApiKey::join_group, response,
                 {
                     {0, "001b00000007000572616e676500016c00016d0000000100016c0000000173"},
                     {5, "00000001001b00000007000572616e676500016c00016d0000000100016c0001690000000173"},
                     {9, "00000001001b0000000709636f6e73756d65720672616e6765026c01026d02026c026902730000"},
                 });
}

TEST_CASE("a JoinGroup response without a protocol has an empty one before v7") {
  const auto protocol_at = [](Version version) {
    const Format format = api(ApiKey::join_group).format(version);
    return decode<JoinGroupResponse>(encode(JoinGroupResponse{}, format), format).protocol.value_or("null");
  };
  CHECK(protocol_at(6).empty());
  CHECK(protocol_at(7) == "null");
}

TEST_CASE("SyncGroup requests") {
  const SyncGroupRequest request{GroupId{"g"}, 7,       MemberId{"m"},           InstanceId{"i"},
                                 "consumer",   "range", {{MemberId{"l"}, {"a"}}}};
  check_captures(ApiKey::sync_group, request,
                 {
                     {0, "0001670000000700016d0000000100016c0000000161"},
                     {5, "026700000007026d026909636f6e73756d65720672616e676502026c02610000"},
                 });
}

TEST_CASE("LeaveGroup requests, of one member and then of a batch") {
  const LeaveGroupRequest request{GroupId{"g"}, {{MemberId{"m"}, InstanceId{"i"}, "r"}}};
  check_captures(ApiKey::leave_group, request,
                 {
                     {0, "00016700016d"},
                     {3, "0001670000000100016d000169"},
                     {5, "026702026d026902720000"},
                 });
}

TEST_CASE("DescribeGroups responses") {
  const DescribeGroupsResponse::Member member{MemberId{"m"}, InstanceId{"i"}, "c", "h", {"s"}, {"a"}};
  const DescribeGroupsResponse response{
      Timeout{1}, {{Error::group_id_not_found, "e", GroupId{"g"}, "Stable", "consumer", "range", {member}, 328}}};
  check_captures(ApiKey::describe_groups, response,
                 {
                     {0,
                      "0000000100450001670006537461626c650008636f6e73756d6572000572616e67650000000100016d00016300016800"
                      "000001730000000161"},
                     {4,
                      "000000010000000100450001670006537461626c650008636f6e73756d6572000572616e67650000000100016d000169"
                      "0001630001680000000173000000016100000148"},
                     {6,
                      "000000010200450265026707537461626c6509636f6e73756d65720672616e676502026d026902630268027302610000"
                      "0001480000"},
                 });
}

TEST_CASE("any commit survives a round trip in its frame, at any version") {
  CHECK(holds("of random commits", [](const std::string& group, const std::string& metadata,
                                      const std::vector<int64_t>& offsets, uint8_t choice) {
    OffsetCommitRequest request{.group = GroupId{group}, .topics = {{"t"}}};
    for (const int64_t offset : offsets)
      request.topics[0].partitions.push_back({.offset = offset, .metadata = metadata});
    Buffer frame;
    write_request(frame, {ApiKey::offset_commit, static_cast<Version>(choice % 11), choice}, metadata, request);

    const RequestFrame parts = split_request(frame.view());
    const auto read = decode<OffsetCommitRequest>(parts.body, parts.head.format());
    const auto same = [&](const auto& one, int64_t offset) {
      return one.offset == offset && one.metadata == valid_utf8(metadata);
    };
    RC_ASSERT(frame_size(frame.view(), frame.size()) == frame.size());
    RC_ASSERT(std::string(parts.client_id) == metadata);
    RC_ASSERT(read.group.text == group);
    RC_ASSERT(std::ranges::equal(read.topics.at(0).partitions, offsets, same));
  }));
}

// Bytes that are mostly small, so that lengths often fit.
std::string noise(std::mt19937& random) {
  std::string bytes(random() % 200, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random() % 16 == 0 ? random() : random() % 3);
  return bytes;
}

template <class Request>
void check_noise() {
  const Api& known = api(Request::key);
  INFO(std::string(known.name));
  std::mt19937 random(1);
  int accepted = 0;
  for (int attempt = 0; attempt < 400; ++attempt) {
    const Format format = known.format(static_cast<Version>(attempt % (known.versions.newest + 1)));
    const auto bytes = recode<Request>(noise(random), format);
    if (!bytes) continue;
    ++accepted;
    CHECK(to_hex(recode<Request>(*bytes, format).value_or("refused")) == to_hex(*bytes));
  }
  CHECK(accepted > 0);
}

TEST_CASE("noise in place of a request is either refused or a request like any other") {
  check_noise<OffsetCommitRequest>();
  check_noise<OffsetFetchRequest>();
  check_noise<JoinGroupRequest>();
  check_noise<SyncGroupRequest>();
  check_noise<HeartbeatRequest>();
  check_noise<LeaveGroupRequest>();
  check_noise<DescribeGroupsRequest>();
  check_noise<ListGroupsRequest>();
  check_noise<DeleteGroupsRequest>();
  check_noise<ConsumerGroupHeartbeatRequest>();
}

}  // namespace
}  // namespace dogear::protocol
