#include "proxy/relay/connection.h"

#include <spdlog/spdlog.h>

#include "base/may_warn.h"
#include "proxy/faults/intercept.h"
#include "proxy/relay/rewrite.h"

namespace dogear::relay {

using namespace std::chrono_literals;
using WriteStatus = storage::Log::WriteStatus;

Connection::Connection(Worker& worker, Socket socket)
    : worker_(worker), channel_(std::move(socket), [this] { close(); }), host_(channel_.socket().peer_host()) {}

std::unique_ptr<coordinator::RequestHandler> Connection::make_handler(coordinator::BrokerConnection& broker,
                                                                      const std::string& host,
                                                                      coordinator::Identity identity) {
  return worker_.shared().coordinator.connect(
      {*this, broker, worker_.loop(), worker_.topics_on(broker.broker()), host, std::move(identity)});
}

Task<bool> Connection::serve_with_faults(coordinator::BrokerConnection& broker, coordinator::RequestHandler& handler,
                                         std::string_view frame, const LogPartitions* scope) {
  const Shared& shared = worker_.shared();
  const auto pass_on = [this](std::string_view response, const protocol::RequestHead& head) {
    holds_addresses(head) ? rewrite_addresses(response, head, worker_.shared().brokers, channel_.output())
                          : channel_.output().append(response);
  };
  return faults::serve_with_faults(
      {channel_, worker_.loop(), broker, handler, *shared.coordinator.event_log(), pass_on}, *shared.faults, frame,
      scope);
}

void Connection::hold_until(storage::Sequence sequence) {
  const storage::Log& log = worker_.shared().coordinator.log();
  if (log.status(sequence) == WriteStatus::durable) return;
  channel_.hold_until(sequence);
  if (std::exchange(awaits_log_, true)) return;
  worker_.release_when_durable(*this);
  // The log may have moved on, or failed, just before the worker asked to be told.
  if (log.status(sequence) != WriteStatus::pending) worker_.log_progressed();
}

void Connection::time_reply(RequestStats::Row& row, RequestStats::Clock::time_point began) {
  if (channel_.holds() == 0) return row.time(began);
  timed_ = &row;
  timed_began_ = began;
  holds_before_timed_ = channel_.holds();
}

void Connection::release_replies() {
  const storage::Log& log = worker_.shared().coordinator.log();
  WriteStatus status = WriteStatus::durable;
  while (channel_.holds() > 0) {
    status = log.status(channel_.first_hold());
    if (status != WriteStatus::durable) break;
    channel_.release_first_hold();
    seconds_held_ = 0;
    if (timing() && --holds_before_timed_ == 0) std::exchange(timed_, nullptr)->time(timed_began_);
  }
  awaits_log_ = status == WriteStatus::pending;
  if (awaits_log_) worker_.release_when_durable(*this);
  channel_.flush();
  if (status == WriteStatus::lost) close();
}

void Connection::give_up_on_log(bool stopped) {
  const bool held = channel_.holds() > 0;
  if (closed_ || !(held || (stopped && parked()))) return;
  if (stopped || ++seconds_held_ > durability_time / 1s)
    fail(std::runtime_error("the offset log is not being written"));
}

void Connection::fail(const std::exception& error) {
  const bool ordinary = closed_ || dynamic_cast<const Disconnected*>(&error) != nullptr ||
                        dynamic_cast<const NotCoordinator*>(&error) != nullptr;
  const auto level = !ordinary && may_warn() ? spdlog::level::warn : spdlog::level::debug;
  spdlog::log(level, "closing the connection from {}: {}", host_.substr(1), error.what());
  channel_.flush();
  close();
}

void Connection::close() {
  if (std::exchange(closed_, true)) return;
  channel_.socket().close();
  worker_.remove(*this);
}

}  // namespace dogear::relay
