// The shape that all of librdkafka's admin calls share. For cluster/ alone.
#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <vector>

#include "proxy/cluster/rdkafka/client.h"
#include "proxy/cluster/rdkafka/handles.h"

namespace dogear::cluster {

constexpr std::chrono::seconds call_timeout{5};

// The kernel gives up on what a broker has not acknowledged in this time, and does not deliver it when the network
// heals.
constexpr std::chrono::seconds delivery_timeout{4};

// An event must not outlive the handle that made it.
struct DestroyEvent {
  std::shared_ptr<rd_kafka_t> handle;

  void operator()(rd_kafka_event_t* event) const { rd_kafka_event_destroy(event); }
};
using Event = std::unique_ptr<rd_kafka_event_t, DestroyEvent>;

Failure failure(rd_kafka_resp_err_t code, const char* message = nullptr);

// The array that one of librdkafka's accessors gives.
template <class Accessor, class Object>
auto items(Accessor accessor, const Object* object) {
  size_t count = 0;
  auto* first = accessor(object, &count);
  return std::span(first, count);
}

// Admin calls that are in flight together.
class Calls {
 public:
  Calls(Client& client, std::chrono::milliseconds timeout);

  // `send` takes the client, the options and the queue, as librdkafka's functions do.
  void start(auto send) {
    const Options options = next_options();
    send(handle_.get(), options.get(), queue_.get());
  }

  static std::shared_ptr<rd_kafka_t> handle_of(Client& client) { return client.handle(); }

  // Gives the results in the order of `start`. A call that is given up on is left running, since letting it time out
  // would close its connection.
  std::vector<Result<Event>> finish(Patience patience = Patience::usual);

 private:
  using Options = Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy>;

  Options next_options();

  Client& client_;
  Client::Handle handle_;
  std::chrono::milliseconds timeout_;
  Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> queue_;
  size_t started_ = 0;
};

Result<Event> call(Client& client, std::chrono::milliseconds timeout, auto send) {
  Calls calls(client, timeout);
  calls.start(send);
  return std::move(calls.finish().front());
}

enum class WithRights { no, yes };

Result<Event> call_describe_topics(Client& client, std::vector<const char*> names, WithRights with_rights);

enum class Creation { trial, real };
// Gives the topic's own error.
Result<rd_kafka_resp_err_t> call_create_topic(Client& client, const std::string& topic, int32_t partitions,
                                              Creation creation);

}  // namespace dogear::cluster
