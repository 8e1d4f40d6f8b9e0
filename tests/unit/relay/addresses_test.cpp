// What clients are told about brokers: their addresses and their versions.
#include <doctest/doctest.h>

#include "protocol/messages/cluster.h"
#include "proxy/relay/rewrite.h"
#include "tests/unit/hex.h"

namespace dogear::relay {
namespace {

using namespace protocol;
using testing::from_hex;
using testing::to_hex;

// Listens on 9092, behind something that forwards proxy:19092 to it. Broker 5 is mapped, and port 9096 is taken.
struct Ports {
  std::vector<std::string> opened;
  Brokers brokers{{{{"seed", 9000}}, {"0.0.0.0", 9092}, {"proxy", 19092}, {{5, 9200}}},
                  [this](BrokerId, const Endpoint& endpoint) {
                    if (endpoint.port == 9096) throw std::runtime_error("it is in use");
                    opened.push_back(endpoint.text());
                    return endpoint.port;
                  }};

  std::string learn(BrokerId id, const std::string& host) {
    const auto advertised = brokers.learn(id, host, 9001);
    return advertised ? advertised->text() : advertised.error();
  }

  std::string targets(BrokerId id) const {
    std::string hosts;
    for (const Brokers::Target& target : brokers.targets(id)) hosts += target.endpoint.host + " ";
    return hosts;
  }

  template <class Response>
  Response rewritten(const RequestHead& head, const Response& response) {
    Buffer frame;
    Buffer output;
    write_response(frame, head, response);
    rewrite_addresses(frame.view(), head, brokers, output);
    return read_response<Response>(output.view(), head);
  }
};

TEST_CASE("an endpoint is a host and a port") {
  CHECK(Endpoint::parse("kafka:1").port == 1);
  CHECK(Endpoint::parse("kafka:65535").port == 65535);
  CHECK(Endpoint::parse("kafka", 9092).text() == "kafka:9092");
  CHECK(Endpoint::parse("[::1]:9092").host == "::1");
  CHECK(Endpoint::parse("[::1]", 9092).text() == "[::1]:9092");
}

TEST_CASE("an endpoint that is refused says why") {
  const auto check_refusal = [](const std::string& text, const char* why) {
    CHECK_THROWS_WITH_AS(Endpoint::parse(text), doctest::Contains(why), std::invalid_argument);
  };
  for (const char* text : {"kafka:0", "kafka:65536", "kafka:-1", "kafka:", "kafka:90x"}) {
    check_refusal(text, "the port must be from 1 to 65535");
  }
  check_refusal("kafka", "the port is missing");
  check_refusal(":9092", "the host is missing");
  check_refusal("::1:9092", "an IPv6 address goes in brackets");
  check_refusal("PLAINTEXT://kafka:9092", "leave out the scheme");
  check_refusal("a,b:9092", "that is no host name");
  check_refusal(std::string(254, 'h') + ":9092", "that is no host name");
}

TEST_CASE_FIXTURE(Ports, "a broker's port follows from its id, and stays when the broker moves") {
  CHECK(learn(1, "old") == "proxy:19094");
  CHECK(learn(1, "new") == "proxy:19094");
  CHECK(learn(5, "mapped") == "proxy:19200");
  CHECK(opened == std::vector<std::string>{"0.0.0.0:9094", "0.0.0.0:9200"});
  CHECK(targets(1) == "new ");
}

TEST_CASE_FIXTURE(Ports, "a broker whose port is taken or out of range gets no address") {
  CHECK(learn(3, "b3").starts_with("broker 3 has no port: it is in use"));
  CHECK(learn(46442, "last") == "proxy:65535");
  CHECK(learn(46443, "next").contains("65536 is out of range"));
  CHECK(learn(INT32_MAX, "far").contains("out of range"));
}

TEST_CASE_FIXTURE(Ports, "the bootstrap port tries every broker, from the last that worked") {
  CHECK(targets(Brokers::unknown) == "seed ");
  learn(1, "b1");
  learn(2, "b2");
  CHECK(targets(Brokers::unknown) == "b1 b2 seed ");
  brokers.prefer({"b2", 9001});
  CHECK(targets(Brokers::unknown) == "b2 seed b1 ");
  CHECK(targets(1) == "b1 ");
}

void check_rewrite(const RequestHead& head, const char* from_broker, const std::string& for_client) {
  INFO(std::string(api(head.key).name), " v", head.version);
  Ports ports;
  Buffer output;
  REQUIRE(holds_addresses(head));
  rewrite_addresses(from_hex(from_broker), head, ports.brokers, output);
  CHECK(to_hex(output.view()) == for_client);
}

// tests/harness/wire.py made both frames of each pair, from Kafka's own specifications.
TEST_CASE("b1:9001 becomes proxy:19094 in every response that has addresses, and nothing else changes") {
  check_rewrite({ApiKey::metadata, 0, 7}, "00000021000000070000000100000001000262310000232900000001000000017400000000",
                "00000024000000070000000100000001000570726f787900004a9600000001000000017400000000");
  check_rewrite({ApiKey::metadata, 13, 7},
                "0000002200000007000000000002000000010362310000232902720002630000000101000000",
                "0000002500000007000000000002000000010670726f787900004a9602720002630000000101000000");
  check_rewrite({ApiKey::find_coordinator, 0, 7}, "00000012000000070000000000010002623100002329",
                "0000001500000007000000000001000570726f787900004a96");
  check_rewrite({ApiKey::find_coordinator, 6, 7}, "0000001c00000007000000000002026700000001036231000023290000010000",
                "0000001f000000070000000000020267000000010670726f787900004a960000010000");
  check_rewrite({ApiKey::describe_cluster, 2, 7},
                "00000027000000070000000000000000010263ffffffff0200000001036231000023290001008000000000",
                "0000002a000000070000000000000000010263ffffffff02000000010670726f787900004a960001008000000000");
  check_rewrite({ApiKey::produce, 10, 7},
                "0000004c0000000700020274020000000000060000000000000000ffffffffffffffffffffffffffffffff0100010009"
                "000000010000000200000000000001000f020000000103623100002329027200",
                "0000004f0000000700020274020000000000060000000000000000ffffffffffffffffffffffffffffffff0100010009"
                "000000010000000200000000000001001202000000010670726f787900004a96027200");
  check_rewrite({ApiKey::share_fetch, 2, 7},
                "0000005e00000007000000000000000000000009020102030405060708090a0b0c0d0e0f100200000000000000000000"
                "000000000000000000036231020000000000000000000000000000000100000000000200000001036231000023290272"
                "0000",
                "0000006100000007000000000000000000000009020102030405060708090a0b0c0d0e0f100200000000000000000000"
                "0000000000000000000362310200000000000000000000000000000001000000000002000000010670726f787900004a"
                "9602720000");
  check_rewrite({ApiKey::share_acknowledge, 1, 7}, "0000001d0000000700000000000000000102000000010362310000232902720000",
                "000000200000000700000000000000000102000000010670726f787900004a9602720000");
  check_rewrite({ApiKey::share_acknowledge, 2, 7},
                "00000021000000070000000000000000000000090102000000010362310000232902720000",
                "00000024000000070000000000000000000000090102000000010670726f787900004a9602720000");
}

TEST_CASE_FIXTURE(Ports, "a broker without a port is never revealed") {
  DescribeClusterResponse cluster;
  cluster.brokers = {{{3, "b3", 9001}}, {{1, "b1", 9001}}};
  cluster = rewritten({ApiKey::describe_cluster}, cluster);
  REQUIRE(cluster.brokers.size() == 1);
  CHECK(cluster.brokers[0].id == 1);

  FindCoordinatorResponse found{.coordinators = {{"g", Error::none, {}, 3, "b3", 9001}, {"h", Error::not_coordinator}}};
  found = rewritten({ApiKey::find_coordinator, 4}, found);
  CHECK(found.coordinators.at(0).error == Error::coordinator_not_available);
  CHECK(found.coordinators.at(0).host.empty());
  CHECK(found.coordinators.at(1).error == Error::not_coordinator);
  CHECK(found.coordinators.at(1).port == -1);
}

TEST_CASE("ApiVersions offers what both the broker and dogear speak, and keeps the broker's features") {
  // Produce v3-13, Fetch v4-18 and key 52; then the throttle time and a tagged field.
  const std::string frame =
      from_hex("00000024 00000007 0000 04 0000 0003 000d 00 0001 0004 0012 00 0034 0000 0002 00 00000000 01 03 01 01");
  coordinator::VersionTable table;
  Buffer output;
  rewrite_api_versions(frame, {ApiKey::api_versions, 3, 7}, table, output);
  CHECK(to_hex(output.view()) ==
        to_hex(from_hex("0000001d 00000007 0000 03 0000 0003 000d 00 0001 0004 000f 00 00000000 01 03 01 01")));
  CHECK(table.of(ApiKey::fetch).newest == 15);
  CHECK(table.of(ApiKey::metadata).empty());
}

TEST_CASE("an ApiVersions request that is too new is refused in v0, whoever refuses it") {
  const std::string refusal = from_hex("00000010 00000007 0023 00000001 0012 0000 0004");
  coordinator::VersionTable table(coordinator::VersionTable::Offers{{18, {0, 4}}, {3, {0, 12}}});
  Buffer output;
  SUBCASE("dogear") { refuse_api_versions({ApiKey::api_versions, 99, 7}, table, output); }
  SUBCASE("the broker") { rewrite_api_versions(refusal, {ApiKey::api_versions, 5, 7}, table, output); }
  CHECK(to_hex(output.view()) == to_hex(refusal));
  CHECK(table.of(ApiKey::metadata).has(12));
}

TEST_CASE("what an old broker lacks is named") {
  coordinator::VersionTable::Offers offers;
  for (int16_t key = 0; key < 100; ++key) offers.push_back({key, {0, 12}});
  CHECK(coordinator::VersionTable(offers).missing().empty());
  offers[3].versions.newest = 11;
  CHECK(coordinator::VersionTable(offers).missing() == std::vector<std::string>{"Metadata v12"});
}

}  // namespace
}  // namespace dogear::relay
