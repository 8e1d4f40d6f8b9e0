#include "proxy/relay/worker.h"

#include "proxy/relay/limits.h"
#include "proxy/relay/session.h"

namespace dogear::relay {

using namespace std::chrono_literals;

Worker::Worker(const Services& services)
    : services_(services), background_(tidy_up()), thread_([this] { loop_.run(); }) {}

Worker::~Worker() {
  if (!thread_.joinable()) return;
  stop();
  join();
}

void Worker::take(int accepted, BrokerId broker) {
  loop_.post([this, accepted, broker] {
    Socket socket(loop_, accepted);
    if (stopping_) return;
    auto session = std::make_unique<Session>(*this, std::move(socket));
    Session* key = session.get();
    sessions_.emplace(key, std::move(session));
    key->start(broker);
  });
}

void Worker::remove(Session& session) {
  // Later, since one of the session's own coroutines is running.
  loop_.post([this, doomed = &session] {
    std::erase(holding_, doomed);
    sessions_.erase(doomed);
  });
}

void Worker::release_when_durable(Session& session) {
  holding_.push_back(&session);
  wants_progress_ = true;
}

void Worker::log_progressed() {
  if (wants_progress_.exchange(false)) loop_.post([this] { release_replies(); });
}

void Worker::release_replies() {
  // Asking for the next wake-up before looking at the log means that no progress falls between the two.
  wants_progress_ = true;
  const storage::Log& log = services_.shards.log();
  const bool failed = log.health() == storage::Log::Health::failed;
  const storage::Sequence durable = log.durable();
  for (Session* session : std::exchange(holding_, {})) session->release_replies(durable, failed);
  if (holding_.empty()) wants_progress_ = false;
}

Task<> Worker::tidy_up() {
  while (true) {
    co_await loop_.sleep(1s);
    for (auto& [key, session] : sessions_) session->second_passed();
    for (auto& [broker, catalog] : catalogs_) catalog.forget_unused();
  }
}

void Worker::stop() {
  loop_.post([this] { background_ = wind_down(); });
}

Task<> Worker::wind_down() {
  stopping_ = true;
  const auto deadline = std::chrono::steady_clock::now() + stopping_time;
  while (!sessions_.empty() && std::chrono::steady_clock::now() < deadline) {
    for (auto& [key, session] : sessions_) session->close_when_idle();
    co_await loop_.sleep(10ms);
  }
  holding_.clear();
  sessions_.clear();
  loop_.stop();
}

void Worker::join() { thread_.join(); }

}  // namespace dogear::relay
