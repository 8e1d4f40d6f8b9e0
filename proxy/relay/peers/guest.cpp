#include "proxy/relay/peers/guest.h"

#include "proxy/relay/faults/intercept.h"

namespace dogear::relay {

using namespace protocol;

Task<> Guest::read_frames() {
  try {
    co_await accept_link(worker_.loop(), channel_, *worker_.services().peers);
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

void Guest::take(const LinkFrame& frame) {
  const bool opening = !local_ && !called_;
  if (frame.kind == LinkMessage::kafka && local_) {
    requests_.push_back({std::string(frame.body), std::exchange(next_scope_, std::nullopt)});
  } else if (frame.kind == LinkMessage::scope) {
    next_scope_ = decode<shards::Errand::Partitions>(frame.body, link_format);
  } else if (frame.kind == LinkMessage::probe_response && !probes_.empty()) {
    probes_.front()->emplace(frame.body);
    probes_.pop_front();
    seconds_unanswered_ = 0;
    probe_answered_.notify();
  } else if (frame.kind == LinkMessage::introduction && opening) {
    introduce(decode<Introduction>(frame.body, link_format));
  } else if (frame.kind == LinkMessage::call && opening) {
    called_ = true;
    answering_ = answer_call(std::string(frame.body));
  } else {
    throw Malformed("another instance sent a message that was not due");
  }
}

void Guest::introduce(const Introduction& client) {
  broker_ = client.broker;
  apis_ = ApiTable(client.apis);
  client_host_ = client.host;
  instance_ = client.instance;
  local_.emplace(*this, static_cast<BrokerLine&>(*this), client_host_);
  local_->access.expire_by(
      client.login_ms < 0 ? groups::never : groups::Instant::clock::now() + std::chrono::milliseconds{client.login_ms});
  serving_ = serve_requests();
}

Task<> Guest::serve_requests() {
  try {
    while (!closed()) {
      if (requests_.empty()) {
        channel_.flush();
        co_await request_arrived_.wait();
        continue;
      }
      co_await channel_.drain(worker_.services().limits.unsent_bytes);
      const Request& request = requests_.front();
      Task<> serving = serve(request.frame, request.scope ? &*request.scope : nullptr);
      if (!serving.done()) channel_.flush();
      co_await serving;
      requests_.pop_front();
    }
    co_return;
  } catch (const shards::Elsewhere&) {  // NOLINT(bugprone-empty-catch): a handler cannot wait
  } catch (const std::exception& error) {
    co_return fail(error);
  }
  // The partition's last changes are being handed over with it, and their replies should still go out.
  co_await channel_.drain(0);
  close();
}

// A group's requests meet the fault rules on its owner, so that they are counted in one place.
Task<> Guest::serve(std::string_view frame, const shards::Errand::Partitions* scope) {
  if (Faults* faults = worker_.services().faults;
      faults != nullptr && co_await serve_with_faults(*local_, *faults, frame, scope))
    co_return;
  co_await local_->serve(frame, scope);
}

Task<std::string> Guest::exchange(std::string_view frame, Patience patience) {
  const auto response = probes_.emplace_back(std::make_shared<std::optional<std::string>>());
  write_message(channel_, LinkMessage::probe, encode(std::to_underlying(patience), {}), frame);
  channel_.flush();
  while (!*response) co_await probe_answered_.wait();
  co_return std::move(**response);
}

Task<> Guest::answer_call(std::string request) {
  const Peers& peers = *worker_.services().peers;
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
void Guest::second_passed() {
  if (probes_.empty() || ++seconds_unanswered_ < 2) return;
  const auto alive = worker_.services().peers->directory.log().instances();
  if (std::ranges::find(alive, instance_, &storage::ReplicatedLog::Instance::address) == alive.end())
    fail(Disconnected("its instance has fallen silent"));
}

void Guest::close_when_idle() {
  const bool in_flight = called_ || (!requests_.empty() && !local_->parked());
  if (!in_flight && channel_.output().empty()) close();
}

}  // namespace dogear::relay
