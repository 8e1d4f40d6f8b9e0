#include "proxy/cluster/journal/journal_settings.h"

#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/format.h>

#include "proxy/cluster/rdkafka/calls.h"

namespace dogear::cluster {
namespace {

constexpr int64_t wanted_replicas = 3;

struct Required {
  const char* name;
  const char* value;
  const char* otherwise;
};

constexpr std::array required{
    Required{"cleanup.policy", "delete", "the broker's cleaner would remove records that count"},
    Required{"retention.ms", "-1", "the broker would delete live offsets"},
    Required{"retention.bytes", "-1", "the broker would delete live offsets"},
    Required{"unclean.leader.election.enable", "false", "a replica that lacks commits could become the leader"},
};

std::string value_of(const Properties& properties, const std::string& name) {
  const auto found = properties.find(name);
  return found == properties.end() ? "" : found->second;
}

int64_t number_of(const Properties& properties, const std::string& name) {
  const std::string text = value_of(properties, name);
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::unexpected<JournalFailure> cannot(std::string_view action, const std::string& name, const Failure& cause) {
  constexpr std::array lasting{RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION,
                               RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED,
                               RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED,
                               RD_KAFKA_RESP_ERR_INVALID_PARTITIONS,
                               RD_KAFKA_RESP_ERR_INVALID_CONFIG,
                               RD_KAFKA_RESP_ERR_INVALID_REQUEST,
                               RD_KAFKA_RESP_ERR_POLICY_VIOLATION};
  const bool refused = std::ranges::count(lasting, static_cast<rd_kafka_resp_err_t>(cause.error)) > 0;
  return std::unexpected(JournalFailure{refused ? JournalFailure::Kind::refused : JournalFailure::Kind::try_again,
                                        fmt::format("cannot {} topic {}: {}", action, name, cause.message)});
}

Result<JournalSettings> read_layout(Client& client, const std::string& name) {
  const Result<Event> event = call_describe_topics(client, {name.c_str()}, WithRights::no);
  if (!event) return std::unexpected(event.error());

  JournalSettings settings;
  const auto* result = rd_kafka_event_DescribeTopics_result(event->get());
  for (const auto* topic : items(rd_kafka_DescribeTopics_result_topics, result)) {
    const rd_kafka_error_t* error = rd_kafka_TopicDescription_error(topic);
    if (const rd_kafka_resp_err_t code = rd_kafka_error_code(error)) return std::unexpected(failure(code));
    settings.topic_id = rd_kafka_Uuid_base64str(rd_kafka_TopicDescription_topic_id(topic));
    for (const auto* partition : items(rd_kafka_TopicDescription_partitions, topic)) {
      const auto replicas = static_cast<int32_t>(items(rd_kafka_TopicPartitionInfo_replicas, partition).size());
      settings.fewest_replicas = settings.partitions++ == 0 ? replicas : std::min(settings.fewest_replicas, replicas);
      settings.max_replicas = std::max(settings.max_replicas, replicas);
    }
  }
  if (settings.partitions == 0) return std::unexpected(failure(RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE));
  return settings;
}

// A cluster that is starting shows only some of its brokers. Its own offsets topic says how many to expect.
Result<int> choose_replicas(Client& client) {
  const Result<Description> cluster = client.describe();
  if (!cluster) return std::unexpected(cluster.error());
  const int64_t brokers = std::ssize(cluster->brokers);
  if (brokers >= wanted_replicas) return wanted_replicas;
  const std::string setting = "offsets.topic.replication.factor";
  const Result<Properties> found = client.broker_properties(cluster->brokers.front().id, {setting});
  if (!found && found.error().error == Error::request_timed_out) return std::unexpected(found.error());
  if (const int64_t expected = found ? number_of(*found, setting) : 0; expected > brokers) {
    return std::unexpected(Failure{Error::leader_not_available, fmt::format("{} is {}, and only {} of the brokers run",
                                                                            setting, expected, brokers)});
  }
  return static_cast<int>(brokers);
}

}  // namespace

std::expected<std::optional<JournalSettings>, JournalFailure> describe_journal(Client& client,
                                                                               const std::string& name) {
  Result<JournalSettings> settings = read_layout(client, name);
  if (!settings && settings.error().error == Error::unknown_topic_or_partition) return std::nullopt;
  if (!settings) return cannot("describe", name, settings.error());
  Result<Properties> properties = client.topic_properties(name);
  if (!properties) return cannot("read the settings of", name, properties.error());
  settings->properties = std::move(*properties);
  return std::move(*settings);
}

std::expected<void, JournalFailure> create_journal(Client& client, const std::string& name, int32_t log_partitions) {
  const Result<int> replicas = choose_replicas(client);
  if (!replicas) return cannot("create", name, replicas.error());

  // Brokers free whole segments only, so small ones keep the disk near what is live.
  Properties properties{{"min.insync.replicas", *replicas > 1 ? "2" : "1"},
                        {"max.message.bytes", "1048588"},
                        {"compression.type", "producer"},
                        {"segment.bytes", "16777216"}};
  for (const Required& one : required) properties[one.name] = one.value;

  const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> topic(
      rd_kafka_NewTopic_new(name.c_str(), log_partitions + 1, *replicas, nullptr, 0));
  if (!topic) return cannot("create", name, failure(RD_KAFKA_RESP_ERR_INVALID_PARTITIONS));
  for (const auto& [key, value] : properties) rd_kafka_NewTopic_set_config(topic.get(), key.c_str(), value.c_str());
  const Result<Event> event = call(client, call_timeout, [&](auto* handle, auto* options, auto* queue) {
    auto* one = topic.get();
    rd_kafka_CreateTopics(handle, &one, 1, options, queue);
  });
  if (!event) return cannot("create", name, event.error());

  const auto* result = rd_kafka_event_CreateTopics_result(event->get());
  for (const auto* one : items(rd_kafka_CreateTopics_result_topics, result)) {
    const rd_kafka_resp_err_t code = rd_kafka_topic_result_error(one);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR || code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) continue;
    return cannot("create", name, failure(code, rd_kafka_topic_result_error_string(one)));
  }
  return {};
}

std::optional<std::string> objection_to(const JournalSettings& settings, const std::string& name) {
  const auto has = [&](const std::string& setting, std::string_view needed, std::string_view otherwise) {
    return fmt::format("topic {} has {}={}, and needs {}: {}", name, setting, value_of(settings.properties, setting),
                       needed, otherwise);
  };
  for (const Required& one : required) {
    if (value_of(settings.properties, one.name) != one.value) return has(one.name, one.value, one.otherwise);
  }
  const int64_t in_sync = number_of(settings.properties, "min.insync.replicas");
  if (settings.max_replicas > 1 && in_sync < 2) {
    return has("min.insync.replicas", "at least 2", "one broker alone could acknowledge a commit");
  }
  if (in_sync > settings.fewest_replicas) {
    return has("min.insync.replicas", fmt::format("at most {}", settings.fewest_replicas), "it has no more replicas");
  }
  if (number_of(settings.properties, "max.message.bytes") < journal_message_bytes) {
    return has("max.message.bytes", fmt::format("at least {}", journal_message_bytes), "large writes would fail");
  }
  return std::nullopt;
}

}  // namespace dogear::cluster
