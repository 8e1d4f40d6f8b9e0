// Requests that dogear encodes itself, and sends on librdkafka's connections. For cluster/ alone.
#pragma once

#include "protocol/frame.h"
#include "proxy/cluster/rdkafka/calls.h"

namespace dogear::cluster {

constexpr BrokerId any_broker = RD_KAFKA_ANY_BROKER;

inline Failure failure(Error error) { return failure(static_cast<rd_kafka_resp_err_t>(error)); }

// Requests of one API that are in flight together. A broker that lacks the version gives unsupported_version.
template <class Request>
class Requests {
 public:
  using Response = Request::Response;

  Requests(Client& client, protocol::Version version)
      : calls_(client, call_timeout), format_(protocol::api(Request::key).format(version)) {}

  // A request that has not left by `send_by` fails instead.
  void send(BrokerId broker, const Request& request, Instant send_by = never) {
    const std::string body = protocol::encode(request, format_);
    calls_.start([&](auto* handle, auto* options, auto* queue) {
      rd_kafka_send_encoded(handle, broker, std::to_underlying(Request::key), format_.version, format_.flexible ? 1 : 0,
                            body.data(), body.size(), send_by.time_since_epoch() / std::chrono::microseconds{1},
                            options, queue);
    });
  }

  // In the order of `send`.
  std::vector<Result<Response>> finish(Patience patience = Patience::usual) {
    const std::vector<Result<Event>> events = calls_.finish(patience);
    std::vector<Result<Response>> responses;
    responses.reserve(events.size());
    for (const Result<Event>& event : events)
      responses.push_back(event ? read(*event) : std::unexpected(event.error()));
    return responses;
  }

 private:
  Result<Response> read(const Event& event) const {
    size_t size = 0;
    const char* bytes = rd_kafka_event_encoded_response(event.get(), &size);
    protocol::Reader reader({bytes, size}, format_);
    reader.trust_lengths();  // a group may have millions of offsets
    try {
      return reader.read<Response>();
    } catch (const protocol::Malformed& error) {
      return std::unexpected(failure(RD_KAFKA_RESP_ERR__BAD_MSG, error.what()));
    }
  }

  Calls calls_;
  const protocol::Format format_;
};

// Only for requests that change nothing, since it may send one twice: librdkafka drops its bootstrap connection once it
// knows the brokers, with whatever is in flight on it.
template <class Request>
Result<typename Request::Response> ask_any_broker(Client& client, const Request& request,
                                                  Patience patience = Patience::usual) {
  const auto ask = [&] {
    Requests<Request> requests(client, Request::version);
    requests.send(any_broker, request);
    return std::move(requests.finish(patience).front());
  };
  Result<typename Request::Response> response = ask();
  if (!response && response.error().message.contains(rd_kafka_err2str(RD_KAFKA_RESP_ERR__DESTROY_BROKER))) return ask();
  return response;
}

}  // namespace dogear::cluster
