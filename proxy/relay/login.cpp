#include "proxy/relay/login.h"

#include <algorithm>

#include "protocol/messages/sasl.h"

namespace dogear::relay {

using namespace protocol;

void Login::follow(std::string_view request, std::string_view response, Instant sent) {
  const RequestFrame asked = split_request(request);
  if (asked.head.key == ApiKey::sasl_handshake) {
    if (read_response<SaslHandshakeResponse>(response, asked.head).error != Error::none) return;
    const std::string mechanism = decode<SaslHandshakeRequest>(asked.body, {}).mechanism;
    bare_tokens_ = asked.head.version == 0;
    if (bare_tokens_ && mechanism == "GSSAPI") throw Malformed("Kerberos needs SaslHandshake v1");
    // Counting too few steps is safe: a probe that comes early is refused, as the client's own request would be.
    steps_left_ = mechanism.starts_with("SCRAM") ? 2 : 1;
    expiry_ = Instant::min();  // older versions are not told of a lifetime, though it applies to them
    return;
  }
  const auto answer = read_response<SaslAuthenticateResponse>(response, asked.head);
  if (answer.error != Error::none) return;
  steps_left_ = std::max(steps_left_ - 1, 0);
  if (under_way() || asked.head.version == 0) return;
  constexpr int64_t year_ms = int64_t{365} * 24 * 3600 * 1000;
  const bool expires = answer.lifetime_ms > 0 && answer.lifetime_ms < year_ms;
  expiry_ = expires ? sent + std::chrono::milliseconds{answer.lifetime_ms} : Instant::max();
}

bool Login::take_token() {
  if (!bare_tokens_ || !under_way()) return false;
  --steps_left_;
  return true;
}

}  // namespace dogear::relay
