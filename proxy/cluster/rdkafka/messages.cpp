#include "proxy/cluster/rdkafka/messages.h"

#include <fmt/format.h>

namespace dogear::cluster {
namespace {

std::optional<std::string> text_or_null(const void* bytes, size_t size) {
  return bytes != nullptr ? std::optional{std::string(static_cast<const char*>(bytes), size)} : std::nullopt;
}

}  // namespace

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

// librdkafka's simple consumer needs no group, and no right to one.
Owned<rd_kafka_t, rd_kafka_destroy> make_reader(Client& client, Isolation isolation) {
  return configuration_with(
             client, {{"auto.offset.reset", "error"},
                      {"auto.commit.enable", "false"},
                      {"enable.auto.offset.store", "false"},
                      {"enable.partition.eof", "true"},
                      {"fetch.wait.max.ms", "50"},
                      {"isolation.level", isolation == Isolation::committed ? "read_committed" : "read_uncommitted"}})
      .create(RD_KAFKA_CONSUMER);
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

rd_kafka_resp_err_t produce(rd_kafka_t* producer, const std::string& topic, int32_t partition,
                            const TopicRecord& record, void* opaque) {
  const auto data = [](const std::optional<std::string>& text) {
    return text ? const_cast<char*>(text->data()) : nullptr;
  };
  const auto size = [](const std::optional<std::string>& text) { return text ? text->size() : 0; };
  Owned<rd_kafka_headers_t, rd_kafka_headers_destroy> headers(rd_kafka_headers_new(record.headers.size()));
  for (const auto& [key, value] : record.headers)
    rd_kafka_header_add(headers.get(), key.data(), std::ssize(key), data(value), static_cast<ssize_t>(size(value)));
  const auto parts = std::to_array<rd_kafka_vu_t>({
      {RD_KAFKA_VTYPE_TOPIC, {.cstr = topic.c_str()}},
      {RD_KAFKA_VTYPE_PARTITION, {.i32 = partition}},
      {RD_KAFKA_VTYPE_OPAQUE, {.ptr = opaque}},
      {RD_KAFKA_VTYPE_KEY, {.mem = {data(record.key), size(record.key)}}},
      {RD_KAFKA_VTYPE_VALUE, {.mem = {data(record.value), size(record.value)}}},
      {RD_KAFKA_VTYPE_HEADERS, {.headers = headers.get()}},
  });
  const Owned<rd_kafka_error_t, rd_kafka_error_destroy> error(rd_kafka_produceva(producer, parts.data(), parts.size()));
  if (!error) std::ignore = headers.release();  // the message has them now
  return rd_kafka_error_code(error.get());
}

}  // namespace dogear::cluster
