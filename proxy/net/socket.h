// Event loops and TCP sockets. They wrap Asio, whose headers only socket.cpp includes.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include "base/executor.h"
#include "proxy/net/endpoint.h"

namespace dogear {

// The peer is gone, or was never there.
class Disconnected : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// No connection was made at all.
class ConnectFailure : public Disconnected {
 public:
  using Disconnected::Disconnected;
};

// The host has answered that nothing listens on the port.
class ConnectionRefused : public ConnectFailure {
 public:
  using ConnectFailure::ConnectFailure;
};

// An event loop for one thread. `post` and `stop` may be called from others.
class Loop final : public Executor {
 public:
  Loop();
  ~Loop() override;

  void run();  // until `stop`
  void stop();
  void post(std::move_only_function<void()> work) override;
  Task<> sleep(std::chrono::milliseconds duration) override;

 private:
  friend class Socket;
  friend class Listener;
  struct State;

  std::unique_ptr<State> state_;
};

// Ends `run` when a coroutine does, however it ends.
struct StopOnExit {
  Loop& loop;

  ~StopOnExit() { loop.stop(); }
};

// A TCP connection, used on its loop's thread. It allows one wait in each direction at a time. Failures, closing
// included, throw Disconnected.
class Socket {
 public:
  explicit Socket(Loop& loop);
  Socket(Loop& loop, int accepted);
  Socket(Socket&&) noexcept = default;
  Socket& operator=(Socket&& other) noexcept {
    state_.swap(other.state_);
    return *this;
  }
  ~Socket();

  Task<> connect(Endpoint endpoint, std::chrono::milliseconds timeout);

  // 0 is the end of the stream.
  Task<size_t> read_some(std::span<char> space);

  // Does not wait: 0 means that the socket is full. With `more`, the bytes leave with the next ones, or in 200 ms.
  size_t write_some(std::string_view bytes, bool more = false);

  Task<> readable();
  Task<> writable();
  void finish_writing();
  void close();

  // Gives the descriptor away. Waits fail as after `close`, but a read that has already happened still gives its bytes.
  int release();

  // For data that must not arrive late. The connection fails if the peer has not acknowledged a write in this time, and
  // closing it discards what is still unsent.
  void drop_late_data(std::chrono::milliseconds time);

  // Whether the peer has closed or finished writing, though what it sent may be unread.
  bool hung_up() const;

  int descriptor() const;  // negative once closed

  // In the form of `java_host`, such as "/10.0.0.1".
  std::string peer_host() const;

 private:
  struct State;

  std::shared_ptr<State> state_;
};

// Listens from construction, and accepts on the loop's thread from `start`. Throws std::runtime_error if it cannot.
// Any thread may construct and start it; destroying it closes the port soon after.
class Listener {
 public:
  Listener(Loop& loop, const Endpoint& endpoint);
  Listener(Loop& loop, int listening);  // takes over that descriptor
  Listener(Listener&&) noexcept = default;
  ~Listener();

  uint16_t port() const;  // which the system chose, if the endpoint had 0
  int descriptor() const;

  // `accept` owns the descriptor that it is given.
  void start(std::function<void(int)> accept);

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace dogear
