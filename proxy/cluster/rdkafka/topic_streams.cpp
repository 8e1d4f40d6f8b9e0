#include "proxy/cluster/rdkafka/topic_streams.h"

#include <thread>

#include <fmt/format.h>

#include "protocol/text.h"
#include "proxy/cluster/rdkafka/messages.h"

namespace dogear::cluster {

using namespace std::chrono_literals;

namespace {

std::runtime_error cannot(std::string_view verb, const std::string& topic, std::string_view cause) {
  return std::runtime_error(fmt::format("cannot {} topic {}: {}", verb, protocol::quoted(topic), cause));
}

}  // namespace

std::vector<int64_t> open_topic(Client& client, const std::string& topic, int32_t partitions_if_new) {
  const auto described = client.describe_topics({topic});
  if (!described) throw cannot("find", topic, described.error().message);
  if (!described->contains(topic))
    throw cannot("find", topic, "its name is invalid, or this login may not describe it");
  if (!described->at(topic)) {
    const Result<rd_kafka_resp_err_t> made = call_create_topic(client, topic, partitions_if_new, Creation::real);
    if (!made) throw cannot("create", topic, made.error().message);
    if (*made != RD_KAFKA_RESP_ERR_NO_ERROR && *made != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
      throw cannot("create", topic, rd_kafka_err2str(*made));
  }
  for (const auto deadline = std::chrono::steady_clock::now() + 30s; std::chrono::steady_clock::now() < deadline;
       std::this_thread::sleep_for(50ms)) {
    const auto logs = client.read_ends({topic});
    if (!logs || !logs->contains(topic)) continue;
    std::vector<int64_t> ends;
    for (const auto& one : logs->at(topic).partitions) {
      if (one) ends.push_back(one->end);
    }
    if (!ends.empty() && ends.size() == logs->at(topic).partitions.size()) return ends;
  }
  throw cannot("use", topic, "not all its partitions have a leader");
}

struct TopicWriter::State {
  std::string topic;
  rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
  Owned<rd_kafka_t, rd_kafka_destroy> producer;
};

TopicWriter::TopicWriter(Client& client, std::string topic) : state_(std::make_unique<State>(std::move(topic))) {
  Configuration configuration =
      configuration_with(client, {{"acks", "all"},
                                  {"enable.idempotence", "true"},
                                  {"linger.ms", "1"},
                                  {"message.timeout.ms", "30000"},
                                  {"message.max.bytes", fmt::to_string(RecordQuery::max_bytes)}});
  rd_kafka_conf_set_opaque(configuration.get(), state_.get());
  rd_kafka_conf_set_dr_msg_cb(configuration.get(), [](rd_kafka_t*, const rd_kafka_message_t* message, void* state) {
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) static_cast<State*>(state)->error = message->err;
    static_cast<TopicRecord*>(message->_private)->offset = message->offset;
  });
  state_->producer = configuration.create(RD_KAFKA_PRODUCER);
}

TopicWriter::~TopicWriter() = default;

void TopicWriter::write(std::vector<Placed>& records) {
  for (auto& [partition, record] : records) {
    if (const auto error = produce(state_->producer.get(), state_->topic, partition, record, &record))
      state_->error = error;
  }
  rd_kafka_flush(state_->producer.get(), -1);
  if (state_->error != RD_KAFKA_RESP_ERR_NO_ERROR)
    throw cannot("write to", state_->topic, rd_kafka_err2str(state_->error));
}

struct TopicReader::State {
  std::string name;
  std::vector<int64_t> positions;
  Owned<rd_kafka_t, rd_kafka_destroy> consumer;
  Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> topic;
  Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> queue;
};

TopicReader::TopicReader(Client& client, const std::string& topic, std::vector<int64_t> starts)
    : state_(std::make_unique<State>(topic, std::move(starts), make_reader(client, Isolation::committed))) {
  state_->topic.reset(rd_kafka_topic_new(state_->consumer.get(), topic.c_str(), nullptr));
  state_->queue.reset(rd_kafka_queue_new(state_->consumer.get()));
  if (!state_->topic) throw cannot("read", topic, rd_kafka_err2str(rd_kafka_last_error()));
  for (int32_t index = 0; index < std::ssize(state_->positions); ++index)
    rd_kafka_consume_start_queue(state_->topic.get(), index, state_->positions[index], state_->queue.get());
}

TopicReader::~TopicReader() {
  for (int32_t index = 0; index < std::ssize(state_->positions); ++index)
    rd_kafka_consume_stop(state_->topic.get(), index);
}

std::vector<TopicRecord> TopicReader::take() {
  std::vector<TopicRecord> records;
  while (const Owned<rd_kafka_message_t, rd_kafka_message_destroy> message{
      rd_kafka_consume_queue(state_->queue.get(), 0)}) {
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      state_->positions.at(message->partition) = message->offset;
    } else if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      throw cannot("read", state_->name, rd_kafka_message_errstr(message.get()));
    } else {
      state_->positions.at(message->partition) = message->offset + 1;
      records.push_back(record_in(*message, message->len));
    }
  }
  return records;
}

const std::vector<int64_t>& TopicReader::positions() const { return state_->positions; }

}  // namespace dogear::cluster
