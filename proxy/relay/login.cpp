#include "proxy/relay/login.h"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/messages/sasl.h"
#include "protocol/text.h"
#include "proxy/net/digest.h"
#include "proxy/relay/sasl_user.h"

namespace dogear::relay {

using namespace protocol;

namespace {

std::string digest_of(std::string_view earlier, std::string_view more) {
  static const std::string secret = random_bytes(32);
  return hmac_sha256(secret, fmt::format("{} {}{}", earlier.size(), earlier, more));
}

// A SCRAM message's fields are parted by commas, which a name can have only as an escape.
std::string without_nonce(std::string_view message) {
  const size_t start = message.starts_with("r=") ? 0 : message.find(",r=");
  if (start == std::string_view::npos) return std::string(message);
  return std::string(message).erase(start, message.find(',', start + 1) - start);
}

}  // namespace

void Login::connected(std::string_view broker, uint64_t certificate, std::string_view subject) {
  subject_ = subject;
  connection_ = fmt::format("{} {}", broker, certificate);
  has_certificate_ = certificate != 0;
}

coordinator::Identity Login::identity() const {
  const bool known = mechanism_ != Mechanism::other && !bare_tokens_ && !under_way();
  constexpr size_t longest_name = 500;
  const bool has_logged_in = !credential_.empty() && !under_way();
  const std::string name = has_logged_in ? user_.value_or("") : subject_;
  return {known ? digest_of(connection_, credential_) : "", expiry_, credential_.empty() && !has_certificate_,
          valid_utf8(utf8_prefix(name, longest_name)),
          has_logged_in  ? "sasl"
          : name.empty() ? ""
                         : "certificate"};
}

// SCRAM's first step has the user's name, and the salt of the password. The second only proves that password.
void Login::note_step(std::string_view token, std::string_view challenge) {
  see_token(token);
  if (mechanism_ != Mechanism::scram) {
    credential_ = digest_of(credential_, token);
  } else if (steps_left_ == 2) {
    credential_ = digest_of(digest_of(credential_, without_nonce(token)), without_nonce(challenge));
  }
}

void Login::follow(std::string_view request, std::string_view response, Instant sent) {
  const RequestFrame asked = split_request(request);
  if (asked.head.key == ApiKey::sasl_handshake) {
    if (read_response<SaslHandshakeResponse>(response, asked.head).error != Error::none) return;
    const std::string mechanism = decode<SaslHandshakeRequest>(asked.body, {}).mechanism;
    bare_tokens_ = asked.head.version == 0;
    if (bare_tokens_ && mechanism == "GSSAPI") throw Malformed("Kerberos needs SaslHandshake v1");
    // Counting too few steps is safe: a probe that comes early is refused, as the client's own request would be.
    steps_left_ = mechanism.starts_with("SCRAM") ? 2 : 1;
    mechanism_ = steps_left_ == 2                                     ? Mechanism::scram
                 : mechanism == "PLAIN" || mechanism == "OAUTHBEARER" ? Mechanism::same_token_each_time
                                                                      : Mechanism::other;
    credential_ = digest_of({}, mechanism);
    mechanism_name_ = mechanism;
    user_.reset();
    expiry_ = Instant::min();  // older versions are not told of a lifetime, though it applies to them
    return;
  }
  const auto answer = read_response<SaslAuthenticateResponse>(response, asked.head);
  if (answer.error != Error::none) return;
  note_step(decode<SaslAuthenticateRequest>(asked.body, asked.head.format()).token.data, answer.token.data);
  steps_left_ = std::max(steps_left_ - 1, 0);
  if (under_way() || asked.head.version == 0) return;
  constexpr int64_t year_ms = int64_t{365} * 24 * 3600 * 1000;
  const bool expires = answer.lifetime_ms > 0 && answer.lifetime_ms < year_ms;
  expiry_ = expires ? sent + std::chrono::milliseconds{answer.lifetime_ms} : Instant::max();
}

void Login::see_token(std::string_view token) {
  if (!user_) user_ = sasl_user(mechanism_name_, token);
}

bool Login::take_token() {
  if (!bare_tokens_ || !under_way()) return false;
  --steps_left_;
  return true;
}

}  // namespace dogear::relay
