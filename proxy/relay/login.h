// A verdict is the cached answer to a probe.
//
// Connections to one broker share their verdicts only if they have the same certificate, and the same login or none.
// The same login is the same bytes for PLAIN and OAUTHBEARER, since two tokens of one subject can have different
// rights, and the same mechanism, user, extensions and salt for SCRAM. Other mechanisms share nothing. SaslAuthenticate
// v0 and SaslHandshake v0 do not tell a login's lifetime, so after those every request is checked anew.
#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "protocol/frame.h"
#include "proxy/coordinator/identity.h"

namespace dogear::relay {

// Follows a connection's SASL exchanges, which pass through. The broker alone decides whether a client is logged in,
// by answering probes or not; this says when a probe must not be sent, whom else its verdict may serve, and for how
// long.
class Login {
 public:
  static bool is_sasl_request(const protocol::RequestHead& head) {
    return head.key == protocol::ApiKey::sasl_handshake || head.key == protocol::ApiKey::sasl_authenticate;
  }

  // Takes the frames of such a request and its response. Throws protocol::Malformed.
  void follow(std::string_view request, std::string_view response, Instant sent);

  bool under_way() const { return steps_left_ > 0; }

  // After SaslHandshake v0 the exchange is bare tokens, without headers. True if the next frame is one.
  bool take_token();
  void see_token(std::string_view token);

  // Notes what identifies the client before any login. `certificate` is TlsContext::identity, or 0 for none.
  void connected(std::string_view broker, uint64_t certificate, std::string_view subject = {});

  // Its key is a digest under a secret of this process, so it means nothing elsewhere.
  coordinator::Identity identity() const;

 private:
  enum class Mechanism { same_token_each_time, scram, other };

  void note_step(std::string_view token, std::string_view challenge);

  std::string connection_;
  bool has_certificate_ = false;
  std::string subject_;  // of the client's own certificate
  std::string mechanism_name_;
  std::optional<std::string> user_;  // in the login's first message
  Mechanism mechanism_ = Mechanism::same_token_each_time;
  std::string credential_;  // a digest; empty without a login
  int steps_left_ = 0;
  bool bare_tokens_ = false;
  Instant expiry_ = Instant::max();  // the broker closes the connection at its first request after this
};

}  // namespace dogear::relay
