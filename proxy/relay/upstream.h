#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "base/environment.h"
#include "base/limits.h"
#include "proxy/coordinator/connections.h"
#include "proxy/coordinator/known_topics.h"
#include "proxy/net/channel.h"
#include "proxy/relay/brokers.h"
#include "proxy/relay/request_stats.h"

namespace dogear::relay {

// One client's connection to a broker. It carries the client's requests and dogear's own, which therefore have the
// client's identity. A broker answers in order, so each response is for the oldest request that awaits one.
class Upstream final : public coordinator::BrokerConnection {
 public:
  Upstream(const Environment& environment, Loop& loop, Channel& client, Brokers& brokers,
           coordinator::KnownTopics& topics, const coordinator::VersionTable& apis, const Limits& limits,
           std::function<void()> on_broken)
      : environment_(environment),
        channel_(Socket(loop), std::move(on_broken)),
        client_(client),
        brokers_(brokers),
        topics_(topics),
        limits_(limits),
        apis_(apis) {}

  ~Upstream() override;

  // To that broker, or to any if it is Brokers::unknown, and gives its address. Throws std::runtime_error if none can
  // be reached.
  Task<Endpoint> connect(BrokerId broker, std::optional<TlsContext> tls);

  // If the wanted broker's address is unknown, `connect` takes any broker instead. True once that address has become
  // known, and is not the one that was taken.
  bool is_to_wrong_broker() const;

  BrokerId broker() const override { return broker_; }
  const coordinator::VersionTable& apis() const override { return apis_; }
  Task<std::string> exchange(std::string_view frame, Deadline deadline) override;
  Channel& channel() { return channel_; }

  // Passes on the request at the front of the client's input. Its response will go to the client.
  Task<> relay(const protocol::RequestHead& head, size_t size, bool has_response, RequestStats::Row& stats);

  // The same for a SASL token after SaslHandshake v0. Neither it nor its response has a header.
  Task<> relay_token(size_t size);

  // Waits until at most this many requests await a response.
  Task<> settle(size_t most = 0) { return awaited_.size() <= most ? Task<>{} : wait_for_responses(most); }
  bool idle() const { return awaited_.empty(); }
  bool overdue() const { return !idle() && awaited_.front().deadline < environment_.now(); }

  // Reads responses until the connection fails, and throws why.
  Task<> read_responses();

 private:
  struct Awaited {
    protocol::RequestHead head;
    std::shared_ptr<std::optional<std::string>> own_response;  // where the response goes, if not to the client
    Instant deadline = Instant::max();
    bool is_token = false;
    RequestStats::Row* stats = nullptr;
    Instant began;
  };

  Task<> wait_for_responses(size_t most);
  Task<> read_response();
  void note_activity();

  const Environment& environment_;
  Channel channel_;
  Channel& client_;
  Brokers& brokers_;
  coordinator::KnownTopics& topics_;
  const Limits& limits_;
  coordinator::VersionTable apis_;
  BrokerId broker_ = Brokers::unknown;
  std::optional<Brokers::Target> substitute_;  // the broker that was wanted, and the address that was used
  Brokers::Activity* activity_ = nullptr;
  bool counted_ = false;  // in `activity_->connections`
  std::deque<Awaited> awaited_;
  Signal answered_;
};

}  // namespace dogear::relay
