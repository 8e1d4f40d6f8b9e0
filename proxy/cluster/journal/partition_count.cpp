#include "proxy/cluster/journal/partition_count.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include "protocol/wire.h"
#include "proxy/cluster/rdkafka/messages.h"
#include "storage/replicated/format.h"

namespace dogear::cluster {
namespace {

// `other` is somebody else's record, or none where there once were some.
enum class FirstRecord { never_written, change, presence, other };

struct OffsetRange {
  int64_t start = 0;
  int64_t end = 0;
};

// Null for a partition without a leader.
Result<std::vector<std::optional<OffsetRange>>> find_ranges(Client& client, const std::string& name, int32_t count) {
  // For the leaders, which a new topic has only just been given.
  if (const auto described = client.describe_topics({name}); !described) return std::unexpected(described.error());
  const auto find = [&](int64_t time) {
    std::map<TopicPartition, int64_t> times;
    for (int32_t partition = 0; partition < count; ++partition) times[{name, partition}] = time;
    return client.find_offsets(times, Isolation::uncommitted);
  };
  const auto starts = find(RD_KAFKA_OFFSET_BEGINNING);
  const auto ends = starts ? find(RD_KAFKA_OFFSET_END) : starts;
  if (!ends) return std::unexpected(ends.error());
  std::vector<std::optional<OffsetRange>> ranges(count);
  for (const auto& [at, end] : *ends) {
    if (starts->contains(at)) ranges.at(at.second) = {starts->at(at).offset, end.offset};
  }
  return ranges;
}

Result<FirstRecord> read_first(rd_kafka_topic_t* topic, int32_t partition) {
  const Owned<rd_kafka_message_t, rd_kafka_message_destroy> message(
      rd_kafka_consume(topic, partition, std::chrono::milliseconds(call_timeout).count()));
  if (!message) return std::unexpected(failure(rd_kafka_last_error()));
  if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) return FirstRecord::other;
  if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) return std::unexpected(failure(message->err));
  try {
    const auto record = storage::replicated::decode({static_cast<const char*>(message->payload), message->len});
    return std::holds_alternative<storage::replicated::Presence>(record) ? FirstRecord::presence : FirstRecord::change;
  } catch (const protocol::Malformed&) {
    return FirstRecord::other;
  }
}

// Of each partition, up to the first that has presence records. Those after it do not matter, even if they are offline.
Result<std::vector<FirstRecord>> read_first_records(Client& client, const std::string& name, int32_t count) try {
  const auto ranges = find_ranges(client, name, count);
  if (!ranges) return std::unexpected(ranges.error());
  const auto is_unused = [](const std::optional<OffsetRange>& range) { return range && range->end == 0; };
  if (std::ranges::all_of(*ranges, is_unused)) return std::vector(count, FirstRecord::never_written);

  const auto consumer = configuration_with(client, {{"auto.offset.reset", "earliest"},
                                                    {"auto.commit.enable", "false"},
                                                    {"enable.auto.offset.store", "false"},
                                                    {"enable.partition.eof", "true"},
                                                    {"fetch.wait.max.ms", "10"},
                                                    {"fetch.queue.backoff.ms", "2"},
                                                    {"isolation.level", "read_uncommitted"},
                                                    {"queued.min.messages", "1"}})
                            .create(RD_KAFKA_CONSUMER);
  const Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> topic(
      rd_kafka_topic_new(consumer.get(), name.c_str(), nullptr));
  if (!topic) return std::unexpected(failure(rd_kafka_last_error()));
  std::set<int32_t> reading;
  const absl::Cleanup stop = [&] {
    for (const int32_t partition : reading) rd_kafka_consume_stop(topic.get(), partition);
  };
  for (int32_t partition = 0; partition < count; ++partition) {
    const std::optional<OffsetRange>& range = (*ranges)[partition];
    if (!range || range->start >= range->end) continue;
    if (rd_kafka_consume_start(topic.get(), partition, range->start) != 0)
      return std::unexpected(failure(rd_kafka_last_error()));
    reading.insert(partition);
  }

  std::vector<FirstRecord> found;
  for (int32_t partition = 0; partition < count; ++partition) {
    const std::optional<OffsetRange>& range = (*ranges)[partition];
    if (!range) return std::unexpected(Failure{.message = fmt::format("partition {} has no leader", partition)});
    Result<FirstRecord> first = is_unused(range) ? FirstRecord::never_written : FirstRecord::other;
    if (reading.contains(partition)) first = read_first(topic.get(), partition);
    if (!first) return std::unexpected(first.error());
    if (found.emplace_back(*first) == FirstRecord::presence) break;
  }
  return found;
} catch (const std::invalid_argument& error) {
  return std::unexpected(Failure{.message = error.what()});
}

// Null for a topic that no instance has used.
std::optional<int32_t> count_in_use(const std::vector<FirstRecord>& found) {
  if (found.back() == FirstRecord::presence) return static_cast<int32_t>(found.size() - 1);
  // Somebody may have deleted the presence records. They were in the partition after the last of changes.
  const auto next = std::ranges::find(found.rbegin(), found.rend(), FirstRecord::change).base();
  if (next == found.begin() || next == found.end() || *next == FirstRecord::never_written) return std::nullopt;
  return static_cast<int32_t>(next - found.begin());
}

}  // namespace

std::expected<void, JournalFailure> check_partition_count(Client& client, const JournalSettings& settings,
                                                          const std::string& name, int32_t log_partitions) {
  const auto found = read_first_records(client, name, settings.partitions);
  if (!found)
    return std::unexpected(
        JournalFailure{.message = fmt::format("cannot read topic {}: {}", name, found.error().message)});
  const std::optional<int32_t> used = count_in_use(*found);
  if (used.value_or(settings.partitions - 1) == log_partitions) return {};

  std::string why =
      used && settings.partitions > *used + 1
          ? fmt::format(
                "topic {} was made with {} partitions for the groups, not {}, and those added since are not used", name,
                *used, log_partitions)
          : fmt::format("topic {} has {} partitions, and needs {}: {} for the groups and one for the instances", name,
                        settings.partitions, log_partitions + 1, log_partitions);
  if (used) why += fmt::format("; set [storage] partitions = {}", *used);
  return std::unexpected(JournalFailure{JournalFailure::Kind::refused, std::move(why)});
}

}  // namespace dogear::cluster
