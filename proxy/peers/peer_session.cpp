#include "proxy/peers/peer_session.h"

#include "proxy/peers/ping.h"

namespace dogear::peers {

using namespace protocol;

std::unique_ptr<relay::Connection> Peers::accept(relay::Worker& worker, Socket socket) const {
  return std::make_unique<PeerSession>(worker, std::move(socket), *this);
}

Task<> PeerSession::read_frames() {
  try {
    co_await accept_link(worker_.loop(), channel_, peers_);
    while (!closed()) {
      Task<LinkFrame> next = read_frame(channel_);
      if (!next.done()) request_arrived_.notify();
      const LinkFrame frame = co_await next;
      take(frame);
      channel_.consume(frame.size);
    }
  } catch (const std::exception& error) {
    fail(error);
  }
}

void PeerSession::take(const LinkFrame& frame) {
  if (ending_sent_) return;
  const bool opening = !handler_ && !called_;
  if (frame.kind == LinkMessage::kafka && handler_) {
    requests_.push_back({std::string(frame.body), std::exchange(next_scope_, std::nullopt)});
  } else if (frame.kind == LinkMessage::scope) {
    next_scope_ = decode<LogPartitions>(frame.body, link_format);
  } else if (frame.kind == LinkMessage::probe_response && !probes_.empty()) {
    probes_.front()->emplace(frame.body);
    probes_.pop_front();
    seconds_unanswered_ = 0;
    probe_answered_.notify();
  } else if (frame.kind == LinkMessage::introduction && opening) {
    introduce(decode<Introduction>(frame.body, link_format));
  } else if (frame.kind == LinkMessage::ping && opening) {
    take_ping(frame.body, storage::replicated::Contact::Kind::called, peers_.directory);
    write_ping(channel_, peers_.directory);
    seconds_since_ping_ = 0;
  } else if (frame.kind == LinkMessage::call && opening) {
    called_ = true;
    answering_ = answer_call(std::string(frame.body));
  } else {
    throw Malformed("another instance sent a message that was not due");
  }
}

void PeerSession::introduce(const Introduction& client) {
  broker_ = client.broker;
  apis_ = coordinator::VersionTable(client.apis);
  client_host_ = client.host;
  instance_ = client.instance;
  knows_end_messages_ = client.knows_end_messages.value_or(false);
  // Rights may depend on the address that brokers see, which is the other instance's. Identity keys differ between
  // instances, so cached rights are never shared across them.
  handler_ = make_handler(
      *this, client_host_,
      {client.identity.value_or(Bytes{}).data,
       client.login_ms < 0 ? never : worker_.environment().now() + std::chrono::milliseconds{client.login_ms},
       client.anonymous.value_or(false), client.user.value_or(""), client.via.value_or("")});
  serving_ = serve_requests();
}

Task<> PeerSession::serve_requests() {
  try {
    while (!closed() && !ending_sent_) {
      if (requests_.empty()) {
        channel_.flush();
        co_await request_arrived_.wait();
        continue;
      }
      co_await channel_.drain(worker_.shared().limits.unsent_bytes);
      const Request& request = requests_.front();
      Task<> serving = serve(request.frame, request.scope ? &*request.scope : nullptr);
      if (!serving.done()) channel_.flush();
      co_await serving;
      requests_.pop_front();
    }
    co_return;
  } catch (const NotCoordinator&) {
    if (knows_end_messages_ && !handler_->has_replied()) co_return give_back();
  } catch (const std::exception& error) {
    co_return fail(error);
  }
  // The partition's last changes are being handed over with it, and their replies should still go out.
  co_await channel_.drain(0);
  close();
}

// The other end closes the link. If this one did, a reset could overtake the last replies.
void PeerSession::give_back() {
  ending_sent_ = true;
  seconds_unanswered_ = 0;
  write_message(channel_, LinkMessage::not_owner, {});
  channel_.flush();
}

void PeerSession::close() {
  if (knows_end_messages_ && !std::exchange(ending_sent_, true)) {
    write_message(channel_, LinkMessage::hang_up, {});
    channel_.flush();
  }
  Connection::close();
}

// A group's requests are matched against the fault rules on its owner, so that they are counted in one place.
Task<> PeerSession::serve(std::string_view frame, const LogPartitions* scope) {
  if (worker_.shared().faults != nullptr && co_await serve_with_faults(*this, *handler_, frame, scope)) co_return;
  co_await handler_->serve(frame, scope);
}

Task<std::string> PeerSession::exchange(std::string_view frame, Deadline deadline) {
  const auto response = probes_.emplace_back(std::make_shared<std::optional<std::string>>());
  write_message(channel_, LinkMessage::probe, encode(std::to_underlying(deadline), {}), frame);
  channel_.flush();
  while (!*response) co_await probe_answered_.wait();
  co_return std::move(**response);
}

Task<> PeerSession::answer_call(std::string request) {
  const Peers& peers = peers_;
  try {
    auto work = [&peers, asked = std::move(request), gone = caller_gone_.get_token()] {
      return peers.answer_call(asked, gone);
    };
    Task<std::string> response = peers.calls.run(worker_.loop(), std::move(work));
    write_message(channel_, LinkMessage::call_response, co_await response);
    channel_.flush();
  } catch (const std::exception& error) {
    fail(error);
  }
}

// A whole group may be waiting for a probe. The other instance limits its time, unless it is frozen.
void PeerSession::second_passed() {
  constexpr int seconds_to_wait_for_ping = 30;
  if (seconds_since_ping_ && ++*seconds_since_ping_ > seconds_to_wait_for_ping) return close();
  if (ending_sent_ && ++seconds_unanswered_ > closing_time.count()) return close();
  if (ending_sent_ || probes_.empty() || ++seconds_unanswered_ < 2) return;
  const storage::ReplicatedLog& log = peers_.directory.log();
  const auto alive = log.instances();
  if (log.fell_silent(instance_) ||
      std::ranges::find(alive, instance_, &storage::ReplicatedLog::Instance::address) == alive.end())
    fail(Disconnected("its instance has fallen silent"));
}

void PeerSession::close_when_idle() {
  if (ending_sent_) return;
  if (knows_end_messages_ && requests_.empty()) return give_back();
  const bool in_flight = called_ || (!requests_.empty() && !handler_->parked());
  if (!in_flight && channel_.output().empty()) close();
}

}  // namespace dogear::peers
