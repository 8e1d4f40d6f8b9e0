#include "proxy/relay/login.h"

#include <set>

#include <doctest/doctest.h>

#include "protocol/messages/sasl.h"

namespace dogear::relay {
namespace {

using namespace protocol;
using Steps = std::vector<std::pair<std::string, std::string>>;  // a token, and the broker's answer

void exchange(Login& login, const RequestHead& head, const auto& request, const auto& response) {
  Buffer asked;
  Buffer answered;
  write_request(asked, head, "client", request);
  write_response(answered, head, response);
  login.follow(asked.view(), answered.view(), {});
}

std::string key_after(const std::string& mechanism, const Steps& steps, std::string_view broker = "b:1",
                      uint64_t certificate = 0) {
  Login login;
  login.connected(broker, certificate);
  if (!mechanism.empty())
    exchange(login, {ApiKey::sasl_handshake, 1}, SaslHandshakeRequest{mechanism}, SaslHandshakeResponse{});
  for (const auto& [token, answer] : steps) {
    exchange(login, {ApiKey::sasl_authenticate, 2}, SaslAuthenticateRequest{{token}},
             SaslAuthenticateResponse{.token = {answer}});
  }
  return login.identity().key;
}

Steps scram(const std::string& start, const std::string& nonce, const std::string& salt, const std::string& end = "") {
  return {{start + ",r=" + nonce + end, "r=" + nonce + "x,s=" + salt + ",i=4096"}, {"c=biws,p=" + nonce, "v=" + nonce}};
}

TEST_CASE("the same login at the same broker has the same key, whatever its nonces") {
  CHECK(key_after("", {}) == key_after("", {}));
  CHECK(key_after("PLAIN", {{"alice secret", ""}}) == key_after("PLAIN", {{"alice secret", ""}}));
  CHECK(key_after("SCRAM-SHA-256", scram("n,,n=alice", "1", "salt")) ==
        key_after("SCRAM-SHA-256", scram("n,,n=alice", "2", "salt")));
}

TEST_CASE("logins that differ in anything that a broker could go by have different keys") {
  const std::vector<std::string> keys{
      key_after("", {}),
      key_after("", {}, "b:2"),
      key_after("", {}, "b:1", 1),
      key_after("", {}, "b:1", 2),
      key_after("PLAIN", {{"alice secret", ""}}),
      key_after("PLAIN", {{"alice secret", ""}}, "b:1", 1),
      key_after("PLAIN", {{"alice other", ""}}),
      key_after("PLAIN", {{"bob secret", ""}}),
      key_after("OAUTHBEARER", {{"alice secret", ""}}),
      key_after("OAUTHBEARER", {{"alice's second token", ""}}),
      key_after("SCRAM-SHA-256", scram("n,,n=alice", "1", "salt")),
      key_after("SCRAM-SHA-512", scram("n,,n=alice", "1", "salt")),
      key_after("SCRAM-SHA-256", scram("n,,n=bob", "1", "salt")),
      key_after("SCRAM-SHA-256", scram("n,a=bob,n=alice", "1", "salt")),
      key_after("SCRAM-SHA-256", scram("n,,n=alice", "1", "pepper")),
      key_after("SCRAM-SHA-256", scram("n,,n=alice", "1", "salt", ",tokenauth=true")),
  };
  CHECK(std::set(keys.begin(), keys.end()).size() == keys.size());
  for (const std::string& key : keys) CHECK((!key.empty() && !key.contains("secret")));
}

TEST_CASE("a login that is unfinished, or of another mechanism, shares with nobody") {
  CHECK(key_after("PLAIN", {}).empty());
  CHECK(key_after("SCRAM-SHA-256", {scram("n,,n=alice", "1", "salt").front()}).empty());
  CHECK(key_after("GSSAPI", {{"ticket", ""}}).empty());
}

}  // namespace
}  // namespace dogear::relay
