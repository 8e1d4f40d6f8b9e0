// What proxy/cluster does without a broker.
#include <unistd.h>

#include <filesystem>
#include <map>
#include <stdexcept>

#include <doctest/doctest.h>

#include "proxy/cluster/journal/journal_settings.h"
#include "proxy/cluster/rdkafka/calls.h"

namespace dogear::testing {

TEST_CASE("a topic whose settings could lose data is refused, by the setting's name") {
  const cluster::JournalSettings safe{.partitions = 51,
                                      .fewest_replicas = 3,
                                      .max_replicas = 3,
                                      .properties = {{"cleanup.policy", "delete"},
                                                     {"retention.ms", "-1"},
                                                     {"retention.bytes", "-1"},
                                                     {"unclean.leader.election.enable", "false"},
                                                     {"min.insync.replicas", "2"},
                                                     {"max.message.bytes", "1048588"}}};
  CHECK(!objection_to(safe, "t"));
  for (const auto& [name, value] : std::multimap<std::string, std::string>{{"cleanup.policy", "compact,delete"},
                                                                           {"retention.ms", "604800000"},
                                                                           {"retention.bytes", "1000000"},
                                                                           {"unclean.leader.election.enable", "true"},
                                                                           {"min.insync.replicas", "1"},
                                                                           {"min.insync.replicas", "4"},
                                                                           {"max.message.bytes", "65536"}}) {
    cluster::JournalSettings unsafe = safe;
    unsafe.properties[name] = value;
    CHECK(objection_to(unsafe, "t").value_or("").contains(std::string(name).append("=").append(value)));
  }
}

TEST_CASE("a reload that cannot read the certificates keeps the client as it was") {
  const auto authorities = std::filesystem::temp_directory_path() / ("dogear-authorities-" + std::to_string(getpid()));
  std::filesystem::create_directory(authorities);
  cluster::Client client("", {{"security.protocol", "ssl"}, {"ssl.ca.location", authorities.string()}});
  std::filesystem::remove(authorities);

  const auto before = cluster::Calls::handle_of(client);
  CHECK_THROWS_AS(client.reload(), std::invalid_argument);
  CHECK(cluster::Calls::handle_of(client) == before);
}

}  // namespace dogear::testing
