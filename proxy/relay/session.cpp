#include "proxy/relay/session.h"

#include <fmt/core.h>

#include "base/limits.h"
#include "protocol/messages/produce.h"
#include "proxy/coordinator/api_traits.h"
#include "proxy/net/proxy_header.h"
#include "proxy/relay/rewrite.h"

namespace dogear::relay {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

bool has_acknowledgement(std::string_view start_of_frame) {
  const RequestFrame frame = split_request(start_of_frame);
  return decode<ProduceRequestStart>(frame.body, frame.head.format()).acks != 0;
}

}  // namespace

Session::Session(Worker& worker, Socket client, BrokerId broker)
    : Connection(worker, std::move(client)),
      port_broker_(broker),
      limits_(worker.shared().limits),
      upstream_(worker.environment(), worker.loop(), client_, worker.shared().brokers,
                worker.shared().coordinator.known_topics(), worker.shared().apis, limits_, [this] { close(); }) {}

Session::Session(Worker& worker, Socket client, const KeptConnection& resumed)
    : Session(worker, std::move(client), resumed.broker) {
  broker_ = resumed.broker;
  host_ = resumed.host;
  pause_ = resumed.pause;
  client_.add_input(resumed.unread);
}

Session::~Session() {
  // Only now, since the last read may have ended after the socket was released.
  if (kept_socket_ && broker_) {
    kept_->push_back(
        {std::move(kept_socket_), *broker_, can_resume_, host_, std::string(can_resume_ ? client_.input() : "")});
  }
  --worker_.shared().connections;
  end_reservation();
}

Task<> Session::connect() {
  const Shared& shared = worker_.shared();
  if (++shared.connections > limits_.connections) {
    throw std::runtime_error(fmt::format("there are {} connections already, which is the limit", limits_.connections));
  }
  if (pause_ > 0ms) co_await worker_.loop().sleep(pause_);
  if (closed()) throw Disconnected("closed before it was resumed");
  set_awaiting(Awaiting::handshake);
  if (shared.proxy_protocol && !broker_) host_ = (co_await read_proxy_header(client_.socket())).value_or(host_);
  if (auto tls = shared.security.for_clients()) co_await client_.stream().accept_tls(std::move(*tls));
  const std::string subject = client_.stream().peer_subject();
  const std::optional<TlsContext> tls = shared.security.for_broker(subject);
  const BrokerId wanted =
      port_broker_ != Brokers::unknown ? port_broker_ : shared.brokers.named(client_.stream().server_name());
  broker_ = wanted;
  const Endpoint broker = co_await upstream_.connect(wanted, tls);
  login_.connected(broker.text(), tls ? tls->identity : 0, subject);
}

Task<> Session::read_requests() {
  try {
    co_await connect();
    responses_ = read_responses();
    while (!closed()) {
      if (client_.input().empty()) upstream_.channel().flush();  // the next read will most likely wait
      if (closed()) break;
      Task<> request = serve_request();
      if (!request.done()) flush();
      co_await request;
    }
    co_return;
  } catch (const EndOfStream&) {
    set_awaiting(Awaiting::nothing);
    closing_ = close_after_a_while();
  } catch (const std::exception& error) {
    co_return fail(error);
  }
  // A producer with acks=0 may close straight after its last request, which must still reach the broker.
  co_await settle_forwarded();
  co_await upstream_.channel().drain(0);
  upstream_.channel().stream().finish_writing();
}

Task<> Session::read_responses() {
  try {
    co_await upstream_.read_responses();
  } catch (const EndOfStream&) {
    stopping_ = true;
    closing_ = close_after_a_while();
  } catch (const TlsFailure& error) {
    co_return fail(std::runtime_error(
        fmt::format("from the broker: {}; if it requires certificates, configure [identities]", error.what())));
  } catch (const std::exception& error) {
    co_return fail(error);
  }
  // A broker's last response often says why it closes.
  co_await client_.drain(0);
  close();
}

Task<> Session::serve_request() {
  busy_ = rebalancing_ = false;
  set_awaiting(Awaiting::nothing);
  co_await client_.fill(1);
  set_awaiting(Awaiting::rest_of_frame);
  co_await client_.fill(size_prefix);
  if (!client_.stream().encrypted() && client_.input().starts_with("\x16\x03")) {
    throw Malformed("the client expects TLS, which --tls-certificate turns on");
  }
  const size_t size = frame_size(client_.input(), limits_.request_bytes);
  if (login_.take_token()) {
    co_await client_.fill(frame_size(client_.input(), limits_.request_bytes_before_login));
    login_.see_token(client_.input().substr(size_prefix, size - size_prefix));
    co_return co_await upstream_.relay_token(size);
  }
  if (size < size_prefix + RequestHead::size) throw Malformed("a frame is too short for a request");
  co_await client_.fill(size_prefix + RequestHead::size);
  if (stopping_) co_await std::suspend_always{};  // never resumed, so the request stays unread in the input
  busy_ = true;

  const RequestHead head = read_request_head(client_.input());
  const Api* known = find_api(head.key);
  if (known == nullptr) throw Malformed(fmt::format("API key {} is not offered", std::to_underlying(head.key)));
  if (head.key == ApiKey::api_versions && !known->versions.has(head.version))
    co_return co_await serve_locally(head, size);
  // In the middle of a login, the broker refuses any other request and closes.
  const bool answered = coordinator::is_answered(head) && !login_.under_way();
  if (!(answered ? upstream_.apis().of(head.key) : known->versions).has(head.version)) {
    throw Malformed(fmt::format("{} v{} is not offered", known->name, head.version));
  }
  if (!answered && worker_.shared().faults != nullptr && !login_.under_way() && co_await apply_fault_rules(head, size))
    co_return;
  co_await (answered                       ? serve_locally(head, size)
            : Login::is_sasl_request(head) ? relay_login(size)
                                           : relay(head, size));
}

Task<> Session::serve_locally(RequestHead head, size_t size) {
  co_await receive(size);
  set_awaiting(Awaiting::nothing);
  if (!router_ || router_->idle()) co_await upstream_.settle();  // otherwise only an owner's probes are in flight
  co_await client_.drain(limits_.unsent_bytes);
  const std::string_view frame = client_.input().substr(0, size);
  rebalancing_ = head.key == ApiKey::join_group || head.key == ApiKey::sync_group;
  if (!router_ && worker_.shared().peers != nullptr)
    router_ = worker_.shared().peers->route_for(*this, upstream_, host_, login_);
  if (head.key == ApiKey::api_versions) {
    co_await settle_forwarded();
    refuse_api_versions(head, upstream_.apis(), client_.output());
  }
  // Any other request is tried again if its group's partition is handed over while it is being answered.
  for (int attempts = 3; head.key != ApiKey::api_versions;) {
    if (router_ && co_await router_->pass_on(frame)) {
      worker_.stats().of(head.key, RequestStats::Handling::passed_on).requests.add();
      if (!is_small(size)) co_await settle_forwarded();  // it counts against this instance's limit until then
      break;
    }
    co_await settle_forwarded();
    RequestStats::Row& row = worker_.stats().of(head.key, RequestStats::Handling::answered);
    row.requests.add();
    const auto began = timing() ? std::nullopt : std::optional{RequestStats::Clock::now()};
    try {
      if (worker_.shared().faults != nullptr) {
        co_await serve_with_faults(upstream_, handler(), frame, nullptr);
      } else {
        co_await handler().serve(frame, nullptr);
      }
      if (began) time_reply(row, *began);
      break;
    } catch (const NotCoordinator&) {
      if (!router_ || handler().has_replied() || --attempts == 0 || client_.socket().hung_up()) throw;
      router_->refuse_if_stale();
    }
  }
  client_.consume(size);
  end_reservation();
}

coordinator::RequestHandler& Session::handler() {
  if (!handler_) handler_ = make_handler(upstream_, host_, login_.identity());
  return *handler_;
}

// For a request that would be relayed. True if a fault rule has answered it instead.
Task<bool> Session::apply_fault_rules(RequestHead head, size_t size) {
  const faults::Faults& rules = *worker_.shared().faults;
  co_await client_.fill(std::min(size, request_start_size));
  if (rules.interest_in(head.key, split_request(client_.input().substr(0, size)).client_id) ==
      faults::Faults::Interest::none)
    co_return false;
  co_await receive(size);
  set_awaiting(Awaiting::nothing);
  co_await settle_forwarded();
  co_await upstream_.settle();
  co_await client_.drain(limits_.unsent_bytes);
  const bool answered = co_await serve_with_faults(upstream_, handler(), client_.input().substr(0, size), nullptr);
  if (answered) client_.consume(size);
  end_reservation();
  co_return answered;
}

bool Session::is_small(size_t size) const {
  return size <= std::min({small_request, limits_.request_bytes_before_login, limits_.group_request_bytes});
}

void Session::end_reservation() {
  if (reserved_bytes_ > 0) worker_.shared().buffered_request_bytes -= std::exchange(reserved_bytes_, 0);
}

Task<> Session::receive_large(size_t size) {
  frame_size(client_.input(), limits_.group_request_bytes);  // throws if it is too large
  if (size - size_prefix > limits_.request_bytes_before_login) {
    if (login_.under_way()) throw Malformed("a large request came in the middle of a login");
    // Checks that the client has logged in: a broker that still wants a login answers this by closing.
    co_await upstream_.call(MetadataRequest{}, MetadataRequest::version, "dogear");
  }
  // Counting what has arrived, not what is announced, keeps silent clients from using up everybody's budget.
  for (size_t received = 0; received < size;) {
    co_await client_.fill(received + 1);
    received = std::min(client_.input().size(), size);
    if (received <= small_request) continue;
    const size_t more = received - std::exchange(reserved_bytes_, received);
    const size_t total = worker_.shared().buffered_request_bytes += more;
    if (total > limits_.buffered_request_bytes) {
      throw std::runtime_error(
          fmt::format("large requests would take over {} bytes, which is the limit", limits_.buffered_request_bytes));
    }
  }
}

Task<> Session::relay_login(size_t size) {
  has_login_ = true;
  co_await client_.fill(frame_size(client_.input(), limits_.request_bytes_before_login));
  set_awaiting(Awaiting::nothing);
  co_await settle_forwarded();
  co_await upstream_.settle();
  co_await client_.drain(limits_.unsent_bytes);
  handler_.reset();  // what it and the groups' owners know of the client's rights is for the old login
  worker_.dispose(std::move(router_));
  const std::string_view request = client_.input().substr(0, size);
  const Instant sent = worker_.environment().now();
  const std::string response = co_await upstream_.exchange(request, coordinator::BrokerConnection::Deadline::unlimited);
  client_.output().append(response);
  login_.follow(request, response, sent);
  client_.consume(size);
}

Task<> Session::relay(RequestHead head, size_t size) {
  const bool has_response = head.key != ApiKey::produce || co_await wants_acknowledgement(size);
  if (!has_response) produces_unacknowledged_ = true;
  const coordinator::Coordinator& coordinator = worker_.shared().coordinator;
  if (head.key == ApiKey::list_offsets && coordinator.expects_list_offsets() && is_small(size)) {
    co_await client_.fill(size);
    coordinator.see_list_offsets(client_.input().substr(0, size), host_);
  }
  set_awaiting(Awaiting::nothing);
  co_await settle_forwarded();
  co_await upstream_.settle(limits_.requests_in_flight - 1);
  co_await upstream_.channel().drain(limits_.unsent_bytes);
  set_awaiting(Awaiting::rest_of_frame);
  co_await upstream_.relay(head, size, has_response, worker_.stats().of(head.key, RequestStats::Handling::relayed));
}

Task<bool> Session::wants_acknowledgement(size_t size) {
  constexpr size_t usual_start_size = 1024;
  co_await client_.fill(std::min(size, usual_start_size));
  try {
    co_return has_acknowledgement(client_.input().substr(0, size));
  } catch (const Malformed&) {
    if (client_.input().size() >= size) throw;
  }
  co_await client_.fill(std::min(size, request_start_size));
  co_return has_acknowledgement(client_.input().substr(0, size));
}

void Session::flush() {
  upstream_.channel().flush();
  if (router_) router_->flush();
  if (client_.sendable() > 0) worker_.flush_soon(*this);
}

void Session::close_when_idle() {
  stopping_ = true;
  const bool in_flight = (busy_ && !parked()) || (router_ && !router_->idle());
  if (closed() || in_flight || !upstream_.idle() || !client_.output().empty() || !upstream_.channel().output().empty())
    return;
  can_resume_ = !busy_ && !has_login_ && !client_.stream().encrypted();
  // What a producer with acks=0 sends to a socket that nobody will read is lost without its knowing.
  if (kept_ != nullptr && broker_ && (can_resume_ || !produces_unacknowledged_))
    kept_socket_ = OwnedDescriptor(client_.socket().release());
  close();
}

void Session::second_passed() {
  if (closed()) return;
  if (upstream_.overdue()) return fail(std::runtime_error("the broker does not answer"));
  instances_changed();
  // A join that another has superseded is never answered.
  if (rebalancing_ && client_.socket().hung_up()) return fail(Disconnected("the client has given up its request"));
  if (upstream_.is_to_wrong_broker()) close_when_idle();
  if (awaiting_ == Awaiting::nothing) return;
  const bool handshake = awaiting_ == Awaiting::handshake;
  const size_t limit = handshake ? limits_.handshake_seconds : limits_.frame_seconds;
  if (++seconds_awaited_ <= limit) return;
  fail(std::runtime_error(
      fmt::format("{} has taken over {} s, which is the limit", handshake ? "the handshake" : "a frame", limit)));
}

void Session::instances_changed() {
  if (router_ && !closed()) router_->check_owner();
}

Task<> Session::close_after_a_while() {
  co_await worker_.loop().sleep(closing_time);
  close();
}

void Session::close() {
  if (closed()) return;
  Connection::close();
  upstream_.channel().flush();
  upstream_.channel().socket().close();
}

}  // namespace dogear::relay
