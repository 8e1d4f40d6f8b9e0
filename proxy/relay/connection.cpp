#include "proxy/relay/connection.h"

#include <spdlog/spdlog.h>

#include "proxy/shards/errand.h"

namespace dogear::relay {

using namespace std::chrono_literals;
using Fate = storage::Log::Fate;

bool may_warn() {
  thread_local std::chrono::steady_clock::time_point allowance;
  constexpr int burst = 10;
  const auto now = std::chrono::steady_clock::now();
  if (allowance > now + burst * 1s) return false;
  allowance = std::max(allowance, now) + 1s;
  return true;
}

Connection::Connection(Worker& worker, Socket socket)
    : worker_(worker), channel_(std::move(socket), [this] { close(); }), host_(channel_.socket().peer_host()) {}

void Connection::hold_until(storage::Sequence sequence) {
  const storage::Log& log = worker_.services().shards.log();
  if (log.fate(sequence) == Fate::durable) return;
  channel_.hold_until(sequence);
  if (std::exchange(awaits_log_, true)) return;
  worker_.release_when_durable(*this);
  // The log may have moved on, or failed, just before the worker asked to be told.
  if (log.fate(sequence) != Fate::pending) worker_.log_progressed();
}

void Connection::time_reply(RequestStats::Row& row, RequestStats::Clock::time_point began) {
  if (channel_.holds() == 0) return row.time(began);
  timed_ = &row;
  timed_began_ = began;
  holds_before_timed_ = channel_.holds();
}

void Connection::release_replies() {
  const storage::Log& log = worker_.services().shards.log();
  Fate fate = Fate::durable;
  while (channel_.holds() > 0) {
    fate = log.fate(channel_.first_hold());
    if (fate != Fate::durable) break;
    channel_.release_first_hold();
    seconds_held_ = 0;
    if (timing() && --holds_before_timed_ == 0) std::exchange(timed_, nullptr)->time(timed_began_);
  }
  awaits_log_ = fate == Fate::pending;
  if (awaits_log_) worker_.release_when_durable(*this);
  channel_.flush();
  if (fate == Fate::lost) close();
}

void Connection::give_up_on_log(bool stopped) {
  const bool held = channel_.holds() > 0;
  if (closed_ || !(held || (stopped && parked()))) return;
  if (stopped || ++seconds_held_ > durability_time / 1s)
    fail(std::runtime_error("the offset log is not being written"));
}

void Connection::fail(const std::exception& error) {
  const bool ordinary = closed_ || dynamic_cast<const Disconnected*>(&error) != nullptr ||
                        dynamic_cast<const shards::Elsewhere*>(&error) != nullptr;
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
