#pragma once

#include <chrono>
#include <string_view>

#include "protocol/frame.h"

namespace dogear::relay {

// Follows a connection's SASL exchanges, which pass through. The broker alone decides whether a client is logged in,
// by answering probes or not; this says when a probe must not be sent, and how long its verdict may be kept.
class Login {
 public:
  static bool is_part_of_one(const protocol::RequestHead& head) {
    return head.key == protocol::ApiKey::sasl_handshake || head.key == protocol::ApiKey::sasl_authenticate;
  }

  // Takes the frames of such a request and its response. Throws protocol::Malformed.
  void follow(std::string_view request, std::string_view response, Instant sent);

  bool under_way() const { return steps_left_ > 0; }

  // After SaslHandshake v0 the exchange is bare tokens, without headers. True if the next frame is one.
  bool take_token();

  // The broker closes the connection at its first request after this.
  Instant expiry() const { return expiry_; }

 private:
  int steps_left_ = 0;
  bool bare_tokens_ = false;
  Instant expiry_ = Instant::max();
};

}  // namespace dogear::relay
