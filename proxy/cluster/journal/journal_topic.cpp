#include "proxy/cluster/journal/journal_topic.h"

#include <bit>
#include <map>
#include <set>

#include <spdlog/spdlog.h>

#include "proxy/cluster/journal/journal_janitor.h"
#include "proxy/cluster/journal/partition_count.h"
#include "proxy/cluster/rdkafka/handles.h"

namespace dogear::cluster {

using namespace std::chrono_literals;

namespace {

using Clock = std::chrono::steady_clock;
using storage::replicated::Pace;

// So that a long replay does not hold up delivery reports and renewals.
constexpr int max_records_per_poll = 2000;

// librdkafka sends a request for each partition, and a broker works on one request of a connection at a time. With one
// producer, a write would wait for the replication of all the others. Presence records have one more to themselves.
constexpr int32_t change_producers = 6;

// An error of librdkafka's is reported for this long after its last occurrence.
constexpr auto error_lifetime = 5s;

// These are set after the operator's properties, and so override them and their aliases.
Properties producer_overrides() {
  return {{"enable.idempotence", "true"},
          {"enable.gapless.guarantee", "false"},
          {"acks", "all"},
          {"max.in.flight", "5"},
          {"retries", "2147483647"},
          {"queuing.strategy", "fifo"},
          {"linger.ms", "0"},
          {"delivery.report.only.error", "false"},
          {"message.timeout.ms", "60000"},  // outlasts a broker's failover, since a failed write costs the state
          {"request.timeout.ms", "5000"},
          {"socket.timeout.ms", "10000"},
          {"retry.backoff.max.ms", "250"},
          {"message.max.bytes", fmt::to_string(journal_message_bytes)},
          {"queue.buffering.max.kbytes", "2147483647"},  // the log has its own bound
          {"queue.buffering.max.messages", "0"},
          {"topic.metadata.refresh.interval.ms", "5000"},
          {"allow.auto.create.topics", "false"}};
}

Properties consumer_overrides(Pace pace) {
  const bool prompt = pace == Pace::prompt;
  return {{"auto.offset.reset", "earliest"},
          {"auto.commit.enable", "false"},
          {"enable.auto.offset.store", "false"},
          {"enable.partition.eof", "false"},
          {"check.crcs", "true"},
          {"isolation.level", "read_uncommitted"},
          {"fetch.min.bytes", prompt ? "1" : "524288"},
          {"fetch.wait.max.ms", prompt ? "100" : "500"},  // a new replay waits behind the fetch of presence records
          {"fetch.error.backoff.ms", "100"},
          {"fetch.queue.backoff.ms", "10"},
          {"queued.max.messages.kbytes", "16384"},
          {"client.rack", ""},  // a follower lags
          {"socket.timeout.ms", "10000"},
          {"topic.metadata.refresh.interval.ms", "5000"},
          {"allow.auto.create.topics", "false"}};
}

// Lets librdkafka's threads call a function that can be replaced.
class Waker {
 public:
  void set(std::function<void()> wake) {
    const std::scoped_lock lock(mutex_);
    wake_ = std::move(wake);
  }

  void wake() {
    const std::scoped_lock lock(mutex_);
    if (wake_) wake_();
  }

 private:
  std::mutex mutex_;
  std::function<void()> wake_;
};

// A producer or a consumer, with the one queue that everything it has to say comes on.
class Handle {
 public:
  // A consumer reads at that pace, and a producer has none.
  Handle(std::optional<Pace> pace, const Properties& properties, const std::string& name, Waker& waker) {
    Configuration configuration;
    for (const Properties& some : {properties, pace ? consumer_overrides(*pace) : producer_overrides()}) {
      for (const auto& [key, value] : some) {
        if (key != "group.id" && key != "group.protocol" && key != "transactional.id") configuration.set(key, value);
      }
    }
    rd_kafka_conf_set_events(configuration.get(), RD_KAFKA_EVENT_DR | RD_KAFKA_EVENT_ERROR);
    rd_kafka_conf_set_opaque(configuration.get(), this);
    rd_kafka_conf_set_throttle_cb(configuration.get(), [](rd_kafka_t*, const char*, int32_t, int time, void* self) {
      static_cast<Handle*>(self)->throttled_ |= time > 0;
    });
    client_ = configuration.create(pace ? RD_KAFKA_CONSUMER : RD_KAFKA_PRODUCER);
    topic_.reset(rd_kafka_topic_new(client_.get(), name.c_str(), nullptr));
    if (!topic_)
      throw std::invalid_argument(fmt::format("client properties: {}", rd_kafka_err2str(rd_kafka_last_error())));
    queue_.reset(rd_kafka_queue_get_main(client_.get()));
    rd_kafka_queue_cb_event_enable(
        queue_.get(), [](rd_kafka_t*, void* one) { static_cast<Waker*>(one)->wake(); }, &waker);
  }

  void learn(const Addresses& addresses) { add_bootstrap_servers(client(), addresses, added_); }

  rd_kafka_t* client() const { return client_.get(); }
  rd_kafka_topic_t* topic() const { return topic_.get(); }
  rd_kafka_queue_t* queue() const { return queue_.get(); }
  auto next_event() const { return Owned<rd_kafka_event_t, rd_kafka_event_destroy>(rd_kafka_queue_poll(queue(), 0)); }
  bool take_throttled() { return std::exchange(throttled_, false); }

 private:
  bool throttled_ = false;
  Owned<rd_kafka_t, rd_kafka_destroy> client_;
  Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> topic_;
  Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> queue_;
  Addresses added_;
};

// It reads with librdkafka's simple consumer, which needs no group and no right to one.
class KafkaJournal final : public storage::JournalTopic {
 public:
  KafkaJournal(const Properties& properties, const Addresses& addresses, const JournalJanitor::Topic& topic)
      : properties_(properties),
        addresses_(addresses),
        topic_(topic),
        producers_(std::min(change_producers, topic.log_partitions) + 1),
        consumers_(connect_consumers()),
        janitor_(properties, addresses, topic) {
    for (Producer& producer : producers_) producer.handle = connect();
  }

  ~KafkaJournal() override {
    stop_all_reading();
    for (const auto* some : {&producers_, &retired_}) {
      for (const Producer& producer : *some)
        rd_kafka_purge(producer.handle->client(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    }
  }

  int32_t partitions() const override { return topic_.log_partitions; }
  void on_ready(std::function<void()> wake) override { waker_.set(std::move(wake)); }
  void trim(int32_t partition, int64_t before) override { janitor_.trim(partition, before); }

  void write(int32_t partition, uint64_t tag, std::string_view bytes) override {
    Producer& producer = partition == partitions() ? producers_.back() : producers_[partition % change_producers];
    if (rd_kafka_produce(producer.handle->topic(), partition, RD_KAFKA_MSG_F_COPY, const_cast<char*>(bytes.data()),
                         bytes.size(), nullptr, 0, std::bit_cast<void*>(tag)) == 0) {
      producer.unreported.emplace(partition, tag);
    } else {
      remember("write to", rd_kafka_last_error());
      failed_.emplace(partition, tag);
    }
  }

  void read(int32_t partition, storage::replicated::Reading reading) override {
    if (const auto before = reading_.extract(partition))
      rd_kafka_consume_stop(consumers_.at(before.mapped().pace)->topic(), partition);
    if (reading.pace == Pace::stopped) return;
    const Handle& consumer = *consumers_.at(reading.pace);
    const int64_t offset = reading.from > 0 ? reading.from : RD_KAFKA_OFFSET_BEGINNING;
    if (rd_kafka_consume_start_queue(consumer.topic(), partition, offset, consumer.queue()) == 0) {
      reading_[partition] = reading;
    } else {
      remember("read", rd_kafka_last_error());
    }
  }

  bool at_end(int32_t partition) const override {
    const auto found = reading_.find(partition);
    if (found == reading_.end()) return false;
    int64_t start = 0;
    int64_t end = -1;  // as of the last fetch
    rd_kafka_get_watermark_offsets(consumers_.at(found->second.pace)->client(), topic_.name.c_str(), partition, &start,
                                   &end);
    return end >= 0 && found->second.from >= end;
  }

  // The log has one batch in flight for a partition, so a new producer's writes cannot overtake an old one's.
  void reconnect() override {
    janitor_.reconnect();
    try {
      for (Producer& producer : producers_) retired_.push_back(std::exchange(producer, {.handle = connect()}));
      Consumers fresh = connect_consumers();
      const Positions positions = stop_all_reading();
      consumers_ = std::move(fresh);
      for (const auto& [partition, reading] : positions) read(partition, reading);
      spdlog::info("replicated log: connected anew");
    } catch (const std::invalid_argument& error) {
      spdlog::error("replicated log: keeping the certificates that are loaded: {}", error.what());
    }
  }

  void poll(Listener& listener) override {
    follow_brokers();
    for (Producer& producer : producers_) {
      poll_producer(producer, listener);
      if (producer.broken && Clock::now() >= producer.replace_at) replace(producer);
    }
    for (Producer& producer : retired_) {
      poll_producer(producer, listener);
      if (producer.broken) failed_.merge(producer.unreported);
    }
    std::erase_if(retired_, [](const Producer& producer) { return producer.unreported.empty(); });
    for (const auto& [partition, tag] : std::exchange(failed_, {})) listener.delivered(partition, tag, std::nullopt);
    for (const auto& [pace, consumer] : consumers_) poll_consumer(*consumer, listener);
    for (const auto& [partition, succeeded] : janitor_.take_trimmed()) listener.trimmed(partition, succeeded);
  }

  Trouble trouble() const override {
    const Trouble found = janitor_.trouble();
    const bool is_worse = found.text.empty() || (refused_ && !found.refused && !found.replaced);
    return is_worse && Clock::now() < error_until_ ? Trouble{.text = error_, .refused = refused_} : found;
  }

 private:
  using Writes = std::multiset<std::pair<int32_t, uint64_t>>;
  using Positions = std::map<int32_t, storage::replicated::Reading>;  // with the next offset
  using Consumers = std::map<Pace, std::unique_ptr<Handle>>;

  struct Producer {
    std::unique_ptr<Handle> handle;
    Writes unreported;
    bool broken = false;
    Clock::time_point replace_at;
  };

  std::unique_ptr<Handle> connect(std::optional<Pace> pace = std::nullopt) {
    auto handle = std::make_unique<Handle>(pace, properties_, topic_.name, waker_);
    handle->learn(addresses_);
    return handle;
  }

  Consumers connect_consumers() {
    Consumers consumers;
    for (const Pace pace : {Pace::lazy, Pace::prompt}) consumers[pace] = connect(pace);
    return consumers;
  }

  void follow_brokers() {
    if (Clock::now() < follow_at_) return;
    follow_at_ = Clock::now() + 1s;
    addresses_ = janitor_.addresses();
    for (const auto& [pace, consumer] : consumers_) consumer->learn(addresses_);
    for (const Producer& producer : producers_) producer.handle->learn(addresses_);
  }

  Positions stop_all_reading() {
    for (const auto& [partition, reading] : reading_)
      rd_kafka_consume_stop(consumers_.at(reading.pace)->topic(), partition);
    return std::exchange(reading_, {});
  }

  void poll_producer(Producer& producer, Listener& listener) {
    while (const auto event = producer.handle->next_event()) {
      if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_DR) {
        report(producer, event.get(), listener);
      } else if (rd_kafka_event_error_is_fatal(event.get()) != 0) {
        producer.broken = true;
      }
    }
    if (producer.handle->take_throttled()) listener.throttled();
  }

  void report(Producer& producer, rd_kafka_event_t* event, Listener& listener) {
    // librdkafka counts a batch's offsets up from its first, even where that is -1 for "unknown".
    bool known = true;
    while (const rd_kafka_message_t* message = rd_kafka_event_message_next(event)) {
      const auto tag = std::bit_cast<uint64_t>(message->_private);
      if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) remember("write to", message->err);
      known = known && message->err == RD_KAFKA_RESP_ERR_NO_ERROR && message->offset >= 0;
      producer.unreported.extract({message->partition, tag});
      listener.delivered(message->partition, tag, known ? std::optional(message->offset) : std::nullopt);
    }
  }

  // An idempotent producer gives up for good when it loses track of its sequence numbers.
  void replace(Producer& producer) {
    producer.replace_at = Clock::now() + 1s;
    failed_.merge(producer.unreported);
    remember("write to", rd_kafka_fatal_error(producer.handle->client(), nullptr, 0));
    try {
      producer.handle = connect();
      producer.broken = false;
    } catch (const std::invalid_argument& error) {
      error_ = error.what();
    }
  }

  void poll_consumer(const Handle& consumer, Listener& listener) {
    for (int i = 0; i < max_records_per_poll; ++i) {
      const auto event = consumer.next_event();
      if (!event) return;
      if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_FETCH) {
        const rd_kafka_message_t* message = rd_kafka_event_message_next(event.get());
        if (message == nullptr || message->err != RD_KAFKA_RESP_ERR_NO_ERROR) continue;
        if (const auto read = reading_.find(message->partition); read != reading_.end())
          read->second.from = message->offset + 1;
        listener.fetched(message->partition, message->offset,
                         {static_cast<const char*>(message->payload), message->len});
      } else if (const rd_kafka_resp_err_t code = rd_kafka_event_error(event.get());
                 code != RD_KAFKA_RESP_ERR__TRANSPORT && code != RD_KAFKA_RESP_ERR__DESTROY_BROKER &&
                 code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
        remember("read", code);
      }
    }
    waker_.wake();
  }

  void remember(std::string_view action, rd_kafka_resp_err_t code) {
    std::string text = fmt::format("cannot {} topic {}: {}", action, topic_.name, rd_kafka_err2str(code));
    if (text != error_ && Clock::now() < error_until_) return;  // two errors by turns would flood the log
    error_ = std::move(text);
    refused_ = code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    error_until_ = Clock::now() + error_lifetime;
  }

  Properties properties_;
  Addresses addresses_;
  Clock::time_point follow_at_;
  JournalJanitor::Topic topic_;
  Waker waker_;
  std::vector<Producer> producers_;
  std::vector<Producer> retired_;  // until their writes are reported
  Consumers consumers_;
  JournalJanitor janitor_;

  Positions reading_;
  Writes failed_;
  std::string error_;
  bool refused_ = false;
  Clock::time_point error_until_;
};

std::expected<JournalSettings, JournalFailure> find_or_create(Client& client, const std::string& name,
                                                              int32_t partitions) {
  auto found = describe_journal(client, name);
  if (!found) return std::unexpected(found.error());
  if (*found) return std::move(**found);
  if (const auto created = create_journal(client, name, partitions); !created) return std::unexpected(created.error());

  // Brokers learn of a new topic one by one.
  for (const auto deadline = Clock::now() + 3s; Clock::now() < deadline; std::this_thread::sleep_for(50ms)) {
    found = describe_journal(client, name);
    if (found && *found) return std::move(**found);
  }
  if (!found) return std::unexpected(found.error());
  return std::unexpected(JournalFailure{.message = fmt::format("topic {} is still being created", name)});
}

}  // namespace

std::expected<std::unique_ptr<storage::JournalTopic>, JournalFailure> open_journal_topic(Client& client,
                                                                                         const std::string& name,
                                                                                         int32_t partitions) {
  const auto settings = find_or_create(client, name, partitions);
  if (!settings) return std::unexpected(settings.error());
  if (auto objection = objection_to(*settings, name)) {
    return std::unexpected(JournalFailure{JournalFailure::Kind::refused, std::move(*objection)});
  }
  if (const auto fits = check_partition_count(client, *settings, name, partitions); !fits)
    return std::unexpected(fits.error());
  if (settings->fewest_replicas == 1) {
    spdlog::warn("topic {} has one replica, not three: a crash of that broker's machine can lose commits", name);
  } else if (settings->fewest_replicas == 2) {
    spdlog::warn("topic {} has two replicas, not three: commits stop while either broker is down", name);
  }
  try {
    return std::make_unique<KafkaJournal>(client.properties(), client.addresses(),
                                          JournalJanitor::Topic{name, settings->topic_id, partitions});
  } catch (const std::invalid_argument& error) {
    return std::unexpected(JournalFailure{JournalFailure::Kind::refused, error.what()});
  }
}

}  // namespace dogear::cluster
