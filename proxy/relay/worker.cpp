#include "proxy/relay/worker.h"

#include "proxy/relay/session.h"

namespace dogear::relay {

using namespace std::chrono_literals;

Worker::Worker(const Shared& shared) : shared_(shared), background_(check_each_second()) {
  thread_->start({}, [this](const std::stop_token&) {
    loop_.run();
    return never;
  });
}

Worker::~Worker() {
  if (!thread_) return;
  stop();
  join();
}

void Worker::accept(int accepted, Descriptors descriptors, std::function<std::unique_ptr<Connection>(Socket)> make) {
  loop_.post([this, accepted, share = std::move(descriptors), open = std::move(make)]() mutable {
    Socket socket(loop_, accepted);
    if (stopping_) return;
    std::unique_ptr<Connection> connection = open(std::move(socket));
    Connection* added = connection.get();
    added->admit(++accepted_, std::move(share));
    connections_.emplace(accepted_, std::move(connection));
    added->start();
  });
}

void Worker::take(int accepted, Descriptors descriptors, BrokerId broker) {
  accept(accepted, std::move(descriptors),
         [this, broker](Socket socket) { return std::make_unique<Session>(*this, std::move(socket), broker); });
}

void Worker::resume(KeptConnection connection, Descriptors descriptors) {
  const int accepted = connection.socket.release();
  accept(accepted, std::move(descriptors),
         [this, kept = std::make_shared<KeptConnection>(std::move(connection))](Socket socket) {
           return std::make_unique<Session>(*this, std::move(socket), *kept);
         });
}

void Worker::take_peer(int accepted, Descriptors descriptors) {
  accept(accepted, std::move(descriptors),
         [this](Socket socket) { return shared_.peers->accept(*this, std::move(socket)); });
}

void Worker::remove(Connection& connection) {
  // Later, since one of the connection's own coroutines is running.
  loop_.post([this, removed = &connection, number = connection.number()] {
    std::erase(holding_, removed);
    std::erase(unflushed_, removed);
    connections_.erase(number);
  });
}

void Worker::release_when_durable(Connection& connection) {
  holding_.push_back(&connection);
  wants_progress_ = true;
}

// Flushes many connections in one go. A client's thread then wakes once for several replies, and the CPU's cache does
// not alternate between the kernel's code and dogear's.
void Worker::flush_soon(Connection& connection) {
  unflushed_.push_back(&connection);
  if (unflushed_.size() > 1) return;
  loop_.post([this] {
    for (Connection* one : std::exchange(unflushed_, {})) one->channel().flush();
  });
}

void Worker::log_progressed() {
  if (wants_progress_.exchange(false)) loop_.post([this] { release_replies(); });
}

void Worker::release_replies() {
  // Asking for the next wake-up before looking at the log means that no progress falls between the two.
  wants_progress_ = true;
  for (Connection* connection : std::exchange(holding_, {})) connection->release_replies();
  if (holding_.empty()) wants_progress_ = false;
}

Task<> Worker::check_each_second() {
  while (true) {
    co_await loop_.sleep(1s);
    const bool log_stopped = !connections_.empty() && shared_.coordinator.log_stopped();
    for (auto& [number, connection] : connections_) {
      connection->give_up_on_log(log_stopped);
      connection->second_passed();
    }
    for (auto& [broker, catalog] : catalogs_) catalog.forget_unused(environment().now());
  }
}

void Worker::follow_instances() {
  loop_.post([this] { following_ = report_instance_changes(); });
}

Task<> Worker::report_instance_changes() {
  for (uint64_t seen = 0; !stopping_; co_await loop_.sleep(50ms)) {
    if (const uint64_t absences = shared_.peers->absences(); std::exchange(seen, absences) == absences) continue;
    for (auto& [number, connection] : connections_) connection->instances_changed();
  }
}

void Worker::dismiss_clients() {
  loop_.post([this] { dismissing_ = close_idle_clients(); });
}

// Broker by broker, since a client that loses all its connections at once bootstraps again, and Java then rebalances.
// The balancer closes whatever is left soon after the last step.
Task<> Worker::close_idle_clients() {
  constexpr int steps = 3;
  constexpr auto step_time = 100ms;
  for (const Instant began = environment().now(); !stopping_; co_await loop_.sleep(10ms)) {
    const auto step = (environment().now() - began) / step_time;
    for (auto& [number, connection] : connections_) {
      if (const auto broker = connection->clients_broker(); broker && *broker % steps <= step)
        connection->close_when_idle();
    }
    has_dismissed_ = step >= steps - 1;
  }
}

void Worker::stop(ClientSockets sockets) {
  loop_.post([this, sockets] { background_ = shut_down(sockets); });
}

Task<> Worker::shut_down(ClientSockets sockets) {
  while (!dismissing_.done() && !has_dismissed_) co_await loop_.sleep(10ms);
  stopping_ = true;
  if (sockets == ClientSockets::keep) {
    for (auto& [number, connection] : connections_) connection->keep_open_in(kept_);
  }
  const auto deadline = environment().now() + stopping_time;
  while (!connections_.empty() && environment().now() < deadline) {
    for (auto& [number, connection] : connections_) connection->close_when_idle();
    co_await loop_.sleep(10ms);
  }
  holding_.clear();
  unflushed_.clear();
  connections_.clear();
  loop_.stop();
}

void Worker::join() { thread_.reset(); }

}  // namespace dogear::relay
