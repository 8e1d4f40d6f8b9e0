#include "proxy/coordinator/known_topics.h"

#include <doctest/doctest.h>

#include "protocol/messages/cluster.h"

namespace dogear::coordinator {
namespace {

using namespace protocol;
using namespace std::chrono_literals;

constexpr Instant learnt{1h};
constexpr Uuid first_id{{1}};
constexpr Uuid second_id{{2}};

struct KnowsOrders : KnownTopics {
  KnowsOrders() { learn({.name = "orders", .id = first_id, .partitions = 100, .asked = learnt}); }

  // After another topic, whose partitions must be stepped over.
  void relay(const MetadataResponse::Topic& topic, Instant now) {
    const MetadataResponse::Topic other{.name = "other", .partitions = {{.replicas = {1, 2}, .in_sync = {1}}, {}}};
    constexpr Format format{12, true};
    const std::string response = encode(MetadataResponse{.cluster_id = "c", .topics = {other, topic}}, format);
    see_metadata(decode<MetadataAddresses>(response, format).rest, format, now);
  }
};

TEST_CASE_FIXTURE(KnowsOrders, "relayed Metadata that agrees, or that hides the topic, changes nothing") {
  relay({.name = "orders", .id = first_id}, learnt + 1s);
  relay({.error = Error::topic_authorization_failed, .name = "orders"}, learnt + 1s);
  relay({.error = Error::unknown_topic_or_partition, .name = "missing"}, learnt + 1s);
  CHECK(changed() < learnt);
  CHECK(find(first_id).value_or(Topic{}).partitions == 100);
}

TEST_CASE_FIXTURE(KnowsOrders, "relayed Metadata shows that a topic is gone or new, once") {
  MetadataResponse::Topic topic;
  SUBCASE("new") { topic = {.name = "orders", .id = second_id}; }
  SUBCASE("unknown name") { topic = {.error = Error::unknown_topic_or_partition, .name = "orders"}; }
  SUBCASE("unknown id") { topic = {.error = Error::unknown_topic_id, .id = first_id}; }
  relay(topic, learnt + 1s);
  relay(topic, learnt + 2s);
  CHECK(changed() == learnt + 1s);
  CHECK(!find("orders"));
}

TEST_CASE_FIXTURE(KnowsOrders, "a probe that finds a new id outdates all earlier answers, but not its own") {
  learn({.name = "orders", .id = second_id, .asked = learnt + 1s});
  CHECK(changed() >= learnt);
  CHECK(changed() < learnt + 1s);
  CHECK(!find(first_id));
}

}  // namespace
}  // namespace dogear::coordinator
