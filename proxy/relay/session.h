#pragma once

#include <memory>

#include "proxy/relay/local/local.h"
#include "proxy/relay/login.h"
#include "proxy/relay/net/channel.h"
#include "proxy/relay/upstream.h"
#include "proxy/relay/worker.h"

namespace dogear::relay {

// One client's connection, and the broker connection that goes with it. When either ends, so does the other.
//
// Replies leave in request order because they are written in that order. A request that dogear answers begins only when
// all before it have their replies, as on a broker; a reply that waits for the log waits in the output, so the next
// request does not.
class Session {
 public:
  Session(Worker& worker, Socket client);
  ~Session();

  void start(BrokerId broker);

  // The worker calls this once for each `release_when_durable`.
  void release_replies(storage::Sequence durable, bool log_failed);

  // Begins no further request, and closes if none is under way.
  void close_when_idle();

  // Closes the connection if one side has kept it waiting for too long.
  void second_passed();

 private:
  Task<> read_requests(BrokerId broker);
  Task<> read_responses();
  Task<> connect(BrokerId broker);
  Task<> serve_request();
  Task<> serve_locally(protocol::RequestHead head, size_t size);
  Task<> receive_whole(size_t size);
  Task<> relay(protocol::RequestHead head, size_t size);
  Task<> relay_login(size_t size);
  Task<bool> wants_acknowledgement(size_t size);
  void hold_until(storage::Sequence sequence);
  void flush();
  Task<> close_after_a_while();
  void fail(const std::exception& error);
  void close();

  enum class Awaiting { nothing, handshake, rest_of_frame };

  void await(Awaiting what) {
    awaiting_ = what;
    seconds_awaited_ = 0;
  }

  Worker& worker_;
  const Limits& limits_;
  Channel client_;
  Upstream upstream_;
  std::optional<Local> local_;  // from its first request
  std::string host_;
  Login login_;
  Awaiting awaiting_ = Awaiting::nothing;
  size_t seconds_awaited_ = 0;
  size_t reserved_bytes_ = 0;  // its part of the buffered request bytes
  bool busy_ = false;
  bool awaits_log_ = false;
  bool stopping_ = false;
  bool closed_ = false;
  Task<> closing_;
  Task<> responses_;
  Task<> requests_;
};

}  // namespace dogear::relay
