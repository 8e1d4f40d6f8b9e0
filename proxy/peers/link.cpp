#include "proxy/peers/link.h"

#include <sys/socket.h>

#include <array>

#include <fmt/core.h>
#include <openssl/crypto.h>

#include "base/limits.h"
#include "proxy/net/digest.h"
#include "storage/replicated/instance_address.h"

namespace dogear::peers {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

constexpr std::string_view greeting = "dogear link 1\n";
constexpr size_t nonce_size = 32;
constexpr size_t opening_limit = 1024;
constexpr auto hello_time = 100ms;

std::string nonce() { return random_bytes(nonce_size); }

std::string proof(const Peers& peers, const std::string& secret, std::string_view side, std::string_view challenge,
                  std::string_view own) {
  return hmac_sha256(secret, fmt::format("{}{}{}{}", side, challenge, own, peers.deployment));
}

bool is_same_proof(std::string_view given, std::string_view expected) {
  return given.size() == expected.size() && CRYPTO_memcmp(given.data(), expected.data(), given.size()) == 0;
}

Malformed not_a_peer() { return Malformed{"what is at the other end is not a dogear peer, or differs about TLS"}; }

std::runtime_error wrong_secret() {
  return std::runtime_error("the other instance has another DOGEAR_PEER_SECRET, or is of another deployment");
}

Task<std::string> expect(Channel& channel, LinkMessage kind, size_t limit = opening_limit) {
  channel.flush();
  const LinkFrame frame = co_await read_frame(channel, limit);
  if (frame.kind != kind) throw not_a_peer();
  std::string body(frame.body);
  channel.consume(frame.size);
  co_return body;
}

// False if the other side has another secret.
Task<bool> prove_as_caller(Channel& channel, const Peers& peers, const std::string& secret) {
  const std::string challenge = co_await expect(channel, LinkMessage::challenge);
  if (!challenge.starts_with(greeting)) throw Malformed("the other instance's release has another kind of link");
  const std::string own = nonce();
  write_message(channel, LinkMessage::proof, own, proof(peers, secret, "caller", challenge, own));
  const std::string answer = co_await expect(channel, LinkMessage::proof);
  co_return is_same_proof(answer, proof(peers, secret, "called", challenge, own));
}

// False if the other side does not speak TLS, and need not. A bad certificate always fails, or it would go unnoticed
// until TLS is required.
Task<bool> try_tls(Channel& channel, const Peers& peers, TlsContext tls, std::string host) {
  try {
    co_await channel.stream().connect_tls(std::move(tls), std::move(host));
    co_return true;
  } catch (const UntrustedCertificate&) {
    throw;
  } catch (const std::runtime_error&) {
    const bool given_up = channel.socket().descriptor() < 0;
    if (!peers.tls_optional || given_up) throw;
    co_return false;
  }
}

// A caller with TLS sends its ClientHello at once, and one without waits for the challenge.
Task<bool> speaks_first(Loop& loop, Channel& channel) {
  constexpr auto pause = 2ms;
  for (auto waited = 0ms;; waited += pause) {
    char first = 0;
    if (recv(channel.socket().descriptor(), &first, 1, MSG_PEEK | MSG_DONTWAIT) > 0) co_return true;
    if (waited >= hello_time) co_return false;
    co_await loop.sleep(pause);
  }
}

// Limits the opening of a link, since connecting succeeds even if the other process is frozen.
Task<> close_after(Loop& loop, Channel& channel, std::chrono::milliseconds time) {
  co_await loop.sleep(time);
  channel.socket().close();
}

Task<> close_unless(Loop& loop, Channel& channel, const std::function<bool()>& wanted) {
  while (wanted()) co_await loop.sleep(100ms);
  channel.socket().close();
}

Task<std::string> call(Loop& loop, Channel& channel, const Peers& peers, const std::string& address,
                       std::string_view request, bool& sent) {
  const StopOnExit stop{loop};
  co_await open_link(loop, channel, peers, address);
  sent = true;
  write_message(channel, LinkMessage::call, request);
  co_return co_await expect(channel, LinkMessage::call_response, std::numeric_limits<int32_t>::max());
}

}  // namespace

void write_message(Channel& channel, LinkMessage kind, std::string_view body, std::string_view more) {
  const size_t size = sizeof kind + body.size() + more.size();
  if (size > std::numeric_limits<int32_t>::max()) throw Malformed("a message is too large for another instance");
  Writer writer(channel.output());
  writer(-static_cast<int32_t>(size));
  writer(std::to_underlying(kind));
  writer.raw(body);
  writer.raw(more);
}

Task<LinkFrame> read_frame(Channel& channel, size_t limit) {
  co_await channel.fill(size_prefix);
  const int64_t length = decode<int32_t>(channel.input(), {});
  if (std::cmp_greater(std::abs(length), limit)) throw not_a_peer();
  const size_t size = size_prefix + std::abs(length);
  co_await channel.fill(size);
  const std::string_view whole = channel.input().substr(0, size);
  if (length >= 0) co_return {LinkMessage::kafka, whole, size};
  co_return {LinkMessage{static_cast<int8_t>(whole[size_prefix])}, whole.substr(size_prefix + 1), size};
}

Task<> open_link(Loop& loop, Channel& channel, const Peers& peers, std::string address) {
  if (peers.secret.empty()) throw std::runtime_error("this instance runs without --peer");
  if (address.starts_with(storage::replicated::no_peer_port)) throw std::runtime_error("it runs without --peer");
  const Endpoint endpoint = Endpoint::parse(address);
  co_await channel.socket().connect(endpoint, link_time);
  const Task<> timeout = close_after(loop, channel, link_time);

  // The other side closes at the first thing that it does not accept, so each attempt takes a connection.
  std::optional<TlsContext> tls = peers.security.to_peers();
  for (const std::string* secret = &peers.secret;;) {
    if (tls && !co_await try_tls(channel, peers, *tls, endpoint.host)) {
      tls.reset();
    } else if (co_await prove_as_caller(channel, peers, *secret)) {
      co_return;
    } else if (secret == &peers.secret && !peers.previous_secret.empty()) {
      secret = &peers.previous_secret;
    } else {
      throw wrong_secret();
    }
    channel.replace_socket(Socket(loop));
    co_await channel.socket().connect(endpoint, link_time);
  }
}

Task<> accept_link(Loop& loop, Channel& channel, const Peers& peers) {
  const Task<> timeout = close_after(loop, channel, link_time);
  if (auto tls = peers.security.for_peers(); tls && (!peers.tls_optional || co_await speaks_first(loop, channel)))
    co_await channel.stream().accept_tls(std::move(*tls));

  const std::string challenge = std::string(greeting) + nonce();
  write_message(channel, LinkMessage::challenge, challenge);
  const std::string answer = co_await expect(channel, LinkMessage::proof);
  const std::string theirs = answer.substr(0, nonce_size);
  for (const std::string* secret : {&peers.secret, &peers.previous_secret}) {
    if (secret->empty() ||
        !is_same_proof(answer.substr(theirs.size()), proof(peers, *secret, "caller", challenge, theirs)))
      continue;
    write_message(channel, LinkMessage::proof, proof(peers, *secret, "called", challenge, theirs));
    co_return channel.flush();
  }
  write_message(channel, LinkMessage::proof, "");  // so that the caller can say why, too
  throw wrong_secret();
}

std::string call_peer(const Peers& peers, const std::string& address, std::string_view request,
                      const std::function<bool()>& still_wanted) {
  Loop loop;
  Channel channel(Socket(loop), [&] { loop.stop(); });
  bool sent = false;
  Task<std::string> response = call(loop, channel, peers, address, request, sent);
  const Task<> watch = close_unless(loop, channel, still_wanted);
  loop.run();
  try {
    if (!response.done()) throw Disconnected("the connection was closed");
    return response.await_resume();
  } catch (const std::exception& error) {
    throw Unreachable(
        fmt::format("no answer from the instance at {}: {}", storage::replicated::host_and_port(address), error.what()),
        sent);
  }
}

}  // namespace dogear::peers
