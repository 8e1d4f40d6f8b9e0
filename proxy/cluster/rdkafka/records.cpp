// Reads a few records of a topic, and writes them to another.
#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include "proxy/cluster/rdkafka/messages.h"

namespace dogear::cluster {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto records_timeout = 4 * call_timeout;
constexpr int poll_ms = 50;

size_t size_of(const TopicRecord& record) {
  size_t size = (record.key ? record.key->size() : 0) + (record.value ? record.value->size() : 0);
  for (const auto& [key, value] : record.headers)
    size += sizeof(TopicRecord::Header) + key.size() + (value ? value->size() : 0);
  return size;
}

}  // namespace

Result<std::vector<TopicRecord>> Client::read_records(const RecordQuery& query) try {
  const auto consumer = make_reader(*this, query.uncommitted ? Isolation::uncommitted : Isolation::committed);
  const auto& [name, partition] = query.partition;
  const Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> topic(
      rd_kafka_topic_new(consumer.get(), name.c_str(), nullptr));
  if (!topic || rd_kafka_consume_start(topic.get(), partition, query.first) != 0)
    return std::unexpected(failure(rd_kafka_last_error()));
  const absl::Cleanup stop = [&] { rd_kafka_consume_stop(topic.get(), query.partition.second); };

  std::vector<TopicRecord> records;
  size_t bytes = 0;
  for (const auto deadline = Clock::now() + records_timeout; records.size() < query.count;) {
    if (interrupted_ || Clock::now() >= deadline)
      return std::unexpected(Failure{Error::request_timed_out, "the records did not come in time"});
    const Owned<rd_kafka_message_t, rd_kafka_message_destroy> message(
        rd_kafka_consume(topic.get(), partition, poll_ms));
    if (!message) continue;
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) break;
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR)
      return std::unexpected(failure(message->err, rd_kafka_message_errstr(message.get())));
    records.push_back(record_in(*message, records.size() < query.whole ? message->len : RecordQuery::start_of_value));
    bytes += size_of(records.back());
    if (bytes > RecordQuery::max_bytes)
      return std::unexpected(Failure{.message = "the records take more than 64 MiB; take fewer at a time"});
  }
  return records;
} catch (const std::invalid_argument& error) {  // such as a certificate file that has gone since the start
  return std::unexpected(Failure{.message = error.what()});
}

Result<void> Client::write_records(const std::string& topic, const std::vector<TopicRecord>& records) try {
  Configuration configuration = configuration_with(
      *this, {{"acks", "all"},
              {"enable.idempotence", "true"},
              {"partitioner", "murmur2_random"},  // as Java's
              {"compression.type", "lz4"},        // a record may have fitted its own topic only so
              {"message.max.bytes", fmt::to_string(2 * RecordQuery::max_bytes)},
              {"message.timeout.ms", fmt::to_string(std::chrono::milliseconds(records_timeout).count())}});
  rd_kafka_resp_err_t first_error = RD_KAFKA_RESP_ERR_NO_ERROR;
  rd_kafka_conf_set_opaque(configuration.get(), &first_error);
  rd_kafka_conf_set_dr_msg_cb(configuration.get(), [](rd_kafka_t*, const rd_kafka_message_t* message, void* opaque) {
    auto& error = *static_cast<rd_kafka_resp_err_t*>(opaque);
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) error = message->err;
  });
  const auto producer = configuration.create(RD_KAFKA_PRODUCER);
  for (const TopicRecord& record : records) {
    if (const rd_kafka_resp_err_t error = produce(producer.get(), topic, RD_KAFKA_PARTITION_UA, record, nullptr))
      return std::unexpected(failure(error));
  }
  while (rd_kafka_flush(producer.get(), poll_ms) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    if (interrupted_) return std::unexpected(Failure{Error::request_timed_out, "dogear is stopping"});
  }
  if (first_error != RD_KAFKA_RESP_ERR_NO_ERROR) return std::unexpected(failure(first_error));
  return {};
} catch (const std::invalid_argument& error) {
  return std::unexpected(Failure{.message = error.what()});
}

}  // namespace dogear::cluster
