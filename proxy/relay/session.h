#pragma once

#include <memory>

#include "proxy/relay/other_instances.h"
#include "proxy/relay/upstream.h"

namespace dogear::relay {

// One client's connection, and the broker connection that goes with it. When either ends, so does the other.
//
// Replies leave in request order because they are written in that order. A request that dogear answers begins only when
// all before it have their replies, as on a broker; a reply that waits for the log waits in the output, so the next
// request does not.
class Session final : public Connection {
 public:
  // `broker` is the one whose port the client has connected to.
  Session(Worker& worker, Socket client, BrokerId broker);
  Session(Worker& worker, Socket client, const KeptConnection& resumed);
  ~Session() override;

  void start() override { requests_ = read_requests(); }
  void close_when_idle() override;
  void keep_open_in(std::vector<KeptConnection>& kept) override { kept_ = &kept; }
  void second_passed() override;
  void instances_changed() override;
  std::optional<BrokerId> clients_broker() const override { return broker_.value_or(port_broker_); }

 private:
  Task<> read_requests();
  Task<> read_responses();
  Task<> connect();
  Task<> serve_request();
  Task<> serve_locally(protocol::RequestHead head, size_t size);
  Task<bool> apply_fault_rules(protocol::RequestHead head, size_t size);
  coordinator::RequestHandler& handler();
  bool is_small(size_t size) const;
  Task<> receive(size_t size) { return is_small(size) ? client_.fill(size) : receive_large(size); }
  Task<> receive_large(size_t size);
  void end_reservation();
  Task<> relay(protocol::RequestHead head, size_t size);
  Task<> relay_login(size_t size);
  Task<bool> wants_acknowledgement(size_t size);
  Task<> settle_forwarded() { return router_ ? router_->settle() : Task<>{}; }
  void flush();
  Task<> close_after_a_while();
  void close() override;
  bool parked() const override { return handler_ && handler_->parked(); }

  enum class Awaiting { nothing, handshake, rest_of_frame };

  void set_awaiting(Awaiting what) {
    awaiting_ = what;
    seconds_awaited_ = 0;
  }

  const BrokerId port_broker_;
  const Limits& limits_;
  Channel& client_ = channel_;
  Upstream upstream_;
  std::unique_ptr<coordinator::RequestHandler> handler_;  // made at the first request that needs it
  Login login_;
  std::unique_ptr<Router> router_;  // likewise; only with the replicated log
  Awaiting awaiting_ = Awaiting::nothing;
  size_t seconds_awaited_ = 0;
  size_t reserved_bytes_ = 0;  // its part of Shared::buffered_request_bytes
  bool busy_ = false;          // a request has begun, and is not yet answered or relayed
  bool rebalancing_ = false;   // it is answering a JoinGroup or a SyncGroup, and does not read meanwhile
  bool stopping_ = false;

  // For a restart.
  std::optional<BrokerId> broker_;  // the one that the client wants; null until after the TLS handshake
  std::chrono::milliseconds pause_{0};
  bool has_login_ = false;
  bool produces_unacknowledged_ = false;
  std::vector<KeptConnection>* kept_ = nullptr;
  OwnedDescriptor kept_socket_;
  bool can_resume_ = false;

  Task<> closing_;
  Task<> responses_;
  Task<> requests_;
};

}  // namespace dogear::relay
