#include "proxy/relay/session.h"

#include <spdlog/spdlog.h>

#include "protocol/messages/produce.h"
#include "proxy/relay/limits.h"
#include "proxy/relay/rewrite.h"

namespace dogear::relay {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

// Clients reconnect in a loop, and whatever ended one connection usually ends the next.
bool may_warn() {
  thread_local std::chrono::steady_clock::time_point allowance;
  constexpr int burst = 10;
  const auto now = std::chrono::steady_clock::now();
  if (allowance > now + burst * 1s) return false;
  allowance = std::max(allowance, now) + 1s;
  return true;
}

bool has_acknowledgement(std::string_view start_of_frame) {
  const RequestFrame frame = split_request(start_of_frame);
  return decode<ProduceRequestStart>(frame.body, frame.head.format()).acks != 0;
}

}  // namespace

Session::Session(Worker& worker, Socket client)
    : worker_(worker),
      client_(std::move(client), [this] { close(); }),
      upstream_(worker.loop(), client_, worker.services().brokers, worker.services().apis, [this] { close(); }),
      host_(client_.socket().peer_host()) {}

void Session::start(BrokerId broker) { requests_ = read_requests(broker); }

Task<> Session::read_requests(BrokerId broker) {
  try {
    co_await upstream_.connect(broker);
    responses_ = read_responses();
    while (!closed_) {
      Task<> request = serve_request();
      if (!request.done()) flush();
      co_await request;
    }
    co_return;
  } catch (const EndOfStream&) {
    closing_ = close_after_a_while();
  } catch (const std::exception& error) {
    co_return fail(error);
  }
  // A producer with acks=0 may close straight after its last request, which must still reach the broker.
  co_await upstream_.channel().drain(0);
  upstream_.channel().socket().finish_writing();
}

Task<> Session::read_responses() {
  try {
    co_await upstream_.read_responses();
  } catch (const EndOfStream&) {
    stopping_ = true;
    closing_ = close_after_a_while();
  } catch (const std::exception& error) {
    co_return fail(error);
  }
  // A broker's last response often says why it closes.
  co_await client_.drain(0);
  close();
}

Task<> Session::serve_request() {
  busy_ = false;
  co_await client_.fill(size_prefix);
  const size_t size = frame_size(client_.input(), limits::request_size);
  if (tokens_due_ > 0) {
    --tokens_due_;
    co_return co_await upstream_.relay_token(size);
  }
  if (size < size_prefix + RequestHead::size) throw Malformed("a frame is too short for a request");
  co_await client_.fill(size_prefix + RequestHead::size);
  if (stopping_) co_await std::suspend_always{};
  busy_ = true;

  const RequestHead head = read_request_head(client_.input());
  const Api* known = find_api(head.key);
  if (known == nullptr) throw Malformed(fmt::format("API key {} is not offered", std::to_underlying(head.key)));
  const bool too_new = head.key == ApiKey::api_versions && !known->versions.has(head.version);
  const bool local = Local::takes(head);
  if (!too_new && !(local ? upstream_.apis().of(head.key) : known->versions).has(head.version)) {
    throw Malformed(fmt::format("{} v{} is not offered", known->name, head.version));
  }
  if (!too_new && !local) co_return co_await relay(head, size);

  co_await client_.fill(frame_size(client_.input(), limits::local_request_size));
  co_await upstream_.settle();
  co_await client_.drain(Channel::high_water);
  if (too_new) {
    refuse_api_versions(head, upstream_.apis(), client_.output());
  } else {
    if (!local_) local_.emplace(worker_, upstream_, client_, host_, [this](auto sequence) { hold_until(sequence); });
    co_await local_->serve(client_.input().substr(0, size));
  }
  client_.consume(size);
}

Task<> Session::relay(RequestHead head, size_t size) {
  if (head.key == ApiKey::sasl_handshake) co_await begin_login(head, size);
  const bool has_response = head.key != ApiKey::produce || co_await wants_acknowledgement(size);
  co_await upstream_.settle(limits::relayed_requests_in_flight);
  co_await upstream_.channel().drain(Channel::high_water);
  co_await upstream_.relay(head, size, has_response);
}

Task<> Session::begin_login(RequestHead head, size_t size) {
  local_.reset();  // its verdicts were for the login before
  if (head.version > 0) co_return;
  co_await client_.fill(frame_size(client_.input(), limits::request_start_size));
  const auto mechanism = decode<std::string_view>(split_request(client_.input().substr(0, size)).body, {});
  if (mechanism == "GSSAPI") throw Malformed("Kerberos needs SaslHandshake v1");  // its tokens cannot be counted
  tokens_due_ = mechanism.starts_with("SCRAM") ? 2 : 1;
}

Task<bool> Session::wants_acknowledgement(size_t size) {
  constexpr size_t usual_start_size = 1024;
  co_await client_.fill(std::min(size, usual_start_size));
  try {
    co_return has_acknowledgement(client_.input().substr(0, size));
  } catch (const Malformed&) {
    if (client_.input().size() >= size) throw;
  }
  co_await client_.fill(std::min(size, limits::request_start_size));
  co_return has_acknowledgement(client_.input().substr(0, size));
}

void Session::hold_until(storage::Sequence sequence) {
  const storage::Log& log = worker_.services().shards.log();
  if (sequence <= log.durable()) return;
  client_.hold_until(sequence);
  if (std::exchange(awaits_log_, true)) return;
  worker_.release_when_durable(*this);
  // The log may have moved on, or failed, just before the worker asked to be told.
  if (sequence <= log.durable() || log.health() == storage::Log::Health::failed) worker_.log_progressed();
}

void Session::release_replies(storage::Sequence durable, bool log_failed) {
  awaits_log_ = false;
  client_.release(durable);
  if (!client_.holding()) return;
  if (log_failed) return close();
  if (!std::exchange(awaits_log_, true)) worker_.release_when_durable(*this);
}

void Session::flush() {
  upstream_.channel().flush();
  client_.flush();
}

void Session::close_when_idle() {
  stopping_ = true;
  const bool in_flight = busy_ && !(local_ && local_->parked());
  if (!in_flight && upstream_.idle() && client_.output().empty() && upstream_.channel().output().empty()) close();
}

void Session::close_if_overdue() {
  if (upstream_.overdue()) fail(std::runtime_error("the broker does not answer"));
}

Task<> Session::close_after_a_while() {
  co_await worker_.loop().sleep(limits::closing_time);
  close();
}

void Session::fail(const std::exception& error) {
  const bool ordinary = closed_ || dynamic_cast<const Disconnected*>(&error) != nullptr;
  const auto level = !ordinary && may_warn() ? spdlog::level::warn : spdlog::level::debug;
  spdlog::log(level, "closing the connection from {}: {}", host_.substr(1), error.what());
  flush();
  close();
}

void Session::close() {
  if (std::exchange(closed_, true)) return;
  client_.socket().close();
  upstream_.channel().socket().close();
  worker_.remove(*this);
}

}  // namespace dogear::relay
