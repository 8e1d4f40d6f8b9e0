// Reads a few records of a topic, and writes them to another.
#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include "proxy/cluster/rdkafka/calls.h"

namespace dogear::cluster {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto records_timeout = 4 * call_timeout;
constexpr int poll_ms = 50;

// `own` overrides the operator's properties. Throws std::invalid_argument.
Configuration configuration_with(Client& client, const Properties& own) {
  Configuration configuration;
  for (const auto& [name, value] : client.properties()) {
    if (name != "group.id" && name != "group.protocol" && name != "transactional.id") configuration.set(name, value);
  }
  configuration.set("bootstrap.servers", fmt::to_string(fmt::join(client.addresses(), ",")));
  configuration.set("allow.auto.create.topics", "false");
  for (const auto& [name, value] : own) configuration.set(name, value);
  return configuration;
}

std::optional<std::string> text_or_null(const void* bytes, size_t size) {
  return bytes != nullptr ? std::optional{std::string(static_cast<const char*>(bytes), size)} : std::nullopt;
}

TopicRecord record_in(const rd_kafka_message_t& message, size_t max_value) {
  TopicRecord record{message.offset, rd_kafka_message_timestamp(&message, nullptr),
                     text_or_null(message.key, message.key_len),
                     text_or_null(message.payload, std::min(message.len, max_value)), message.len};
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) return record;
  const char* name = nullptr;
  const void* value = nullptr;
  for (size_t size = 0; rd_kafka_header_get_all(headers, record.headers.size(), &name, &value, &size) == 0;)
    record.headers.push_back({name, text_or_null(value, size)});
  return record;
}

size_t size_of(const TopicRecord& record) {
  size_t size = (record.key ? record.key->size() : 0) + (record.value ? record.value->size() : 0);
  for (const auto& [key, value] : record.headers)
    size += sizeof(TopicRecord::Header) + key.size() + (value ? value->size() : 0);
  return size;
}

rd_kafka_resp_err_t produce(rd_kafka_t* producer, const std::string& topic, const TopicRecord& record) {
  const auto data = [](const std::optional<std::string>& text) {
    return text ? const_cast<char*>(text->data()) : nullptr;
  };
  const auto size = [](const std::optional<std::string>& text) { return text ? text->size() : 0; };
  Owned<rd_kafka_headers_t, rd_kafka_headers_destroy> headers(rd_kafka_headers_new(record.headers.size()));
  for (const auto& [key, value] : record.headers)
    rd_kafka_header_add(headers.get(), key.data(), std::ssize(key), data(value), static_cast<ssize_t>(size(value)));
  const auto parts = std::to_array<rd_kafka_vu_t>({
      {RD_KAFKA_VTYPE_TOPIC, {.cstr = topic.c_str()}},
      {RD_KAFKA_VTYPE_KEY, {.mem = {data(record.key), size(record.key)}}},
      {RD_KAFKA_VTYPE_VALUE, {.mem = {data(record.value), size(record.value)}}},
      {RD_KAFKA_VTYPE_HEADERS, {.headers = headers.get()}},
  });
  const Owned<rd_kafka_error_t, rd_kafka_error_destroy> error(rd_kafka_produceva(producer, parts.data(), parts.size()));
  if (!error) std::ignore = headers.release();  // the message has them now
  return rd_kafka_error_code(error.get());
}

}  // namespace

// librdkafka's simple consumer needs no group, and no right to one.
Result<std::vector<TopicRecord>> Client::read_records(const RecordQuery& query) try {
  const auto consumer =
      configuration_with(*this, {{"auto.offset.reset", "error"},
                                 {"auto.commit.enable", "false"},
                                 {"enable.auto.offset.store", "false"},
                                 {"enable.partition.eof", "true"},
                                 {"fetch.wait.max.ms", "50"},
                                 {"isolation.level", query.uncommitted ? "read_uncommitted" : "read_committed"}})
          .create(RD_KAFKA_CONSUMER);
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
    if (const rd_kafka_resp_err_t error = produce(producer.get(), topic, record))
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
