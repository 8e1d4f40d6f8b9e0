#include "proxy/net/socket.h"

#include <poll.h>

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <spdlog/spdlog.h>

namespace dogear {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;

namespace {

// Naming the executor spares each operation a type-erased call.
using Executor = asio::io_context::executor_type;
using TcpSocket = asio::basic_stream_socket<tcp, Executor>;

// Where a handler leaves its result. The task that started the operation may have been cancelled meanwhile.
struct Completion {
  Signal done;
  error_code error;
  size_t count = 0;

  void finish(const error_code& result, size_t bytes = 0) {
    error = result;
    count = bytes;
    done.notify();
  }

  void check() const {
    if (error) throw Disconnected(error.message());
  }
};

void tune(TcpSocket& socket) {
  error_code ignored;  // a connection that is already reset fails at its first read
  std::ignore = socket.non_blocking(true, ignored);
  std::ignore = socket.set_option(tcp::no_delay(true), ignored);
  std::ignore = socket.set_option(tcp::socket::keep_alive(true), ignored);
}

}  // namespace

struct Loop::State {
  asio::io_context context{1};
};

Loop::Loop() : state_(std::make_unique<State>()) {}
Loop::~Loop() = default;

void Loop::run() {
  const auto guard = asio::make_work_guard(state_->context);
  state_->context.restart();
  state_->context.run();
}

void Loop::stop() {
  post([this] { state_->context.stop(); });
}

void Loop::post(std::move_only_function<void()> work) { asio::post(state_->context, std::move(work)); }

Task<> Loop::sleep(std::chrono::milliseconds duration) {
  const auto completion = std::make_shared<Completion>();
  asio::steady_timer timer(state_->context, duration);
  timer.async_wait([completion](const error_code& error) { completion->finish(error); });
  co_await completion->done.wait();
}

struct Socket::State {
  explicit State(asio::io_context& context) : socket(context) {}

  TcpSocket socket;
  Completion in;
  Completion out;
  bool closed = false;
  bool released = false;
};

Socket::Socket(Loop& loop) : state_(std::make_shared<State>(loop.state_->context)) {}

Socket::Socket(Loop& loop, int accepted) : Socket(loop) {
  error_code error;
  // Asio uses the protocol only to open sockets, so this serves IPv6 too.
  if (state_->socket.assign(tcp::v4(), accepted, error)) ::close(accepted);
  tune(state_->socket);
}

Socket::~Socket() {
  if (state_) close();
}

Task<> Socket::connect(Endpoint endpoint, std::chrono::milliseconds timeout) {
  const std::shared_ptr<State> state = state_;
  const auto found = std::make_shared<std::vector<tcp::endpoint>>();
  error_code is_name;
  if (const auto address = asio::ip::make_address(endpoint.host, is_name); !is_name) {
    found->emplace_back(address, endpoint.port);
  } else {
    tcp::resolver resolver(state->socket.get_executor());
    resolver.async_resolve(endpoint.host, fmt::to_string(endpoint.port),
                           [state, found](auto error, const auto& results) {
                             found->assign(results.begin(), results.end());
                             state->out.finish(error);
                           });
    co_await state->out.done.wait();
    if (state->out.error) throw ConnectFailure(state->out.error.message());
  }

  for (const tcp::endpoint& address : *found) {
    if (state->closed) throw Disconnected("closed while connecting");
    asio::steady_timer timer(state->socket.get_executor(), timeout);
    const auto attempt = std::make_shared<bool>();
    timer.async_wait([state, current = std::weak_ptr(attempt)](error_code error) {
      if (!error && !current.expired()) std::ignore = state->socket.close(error);
    });
    state->socket.async_connect(address, [state](const error_code& error) { state->out.finish(error); });
    co_await state->out.done.wait();
    if (!state->socket.is_open() || state->out.error == asio::error::operation_aborted) {
      state->out.error = asio::error::timed_out;
    }
    if (!state->out.error) co_return tune(state->socket);
    error_code ignored;
    std::ignore = state->socket.close(ignored);
  }
  if (state->out.error == asio::error::connection_refused) throw ConnectionRefused(state->out.error.message());
  throw ConnectFailure(state->out.error.message());
}

Task<size_t> Socket::read_some(std::span<char> space) {
  state_->socket.async_read_some(asio::buffer(space.data(), space.size()),
                                 [state = state_](const error_code& error, size_t n) { state->in.finish(error, n); });
  co_await state_->in.done.wait();
  if (state_->closed && !state_->released) throw Disconnected("closed");
  if (state_->in.error != asio::error::eof) state_->in.check();
  co_return state_->in.count;
}

size_t Socket::write_some(std::string_view bytes, bool more) {
  error_code error;
  const size_t written = state_->socket.send(asio::buffer(bytes), more ? MSG_MORE : 0, error);
  if (error && error != asio::error::would_block) throw Disconnected(error.message());
  return written;
}

Task<> Socket::readable() {
  state_->socket.async_wait(TcpSocket::wait_read, [state = state_](const error_code& e) { state->in.finish(e); });
  co_await state_->in.done.wait();
  state_->in.check();
}

Task<> Socket::writable() {
  state_->socket.async_wait(TcpSocket::wait_write, [state = state_](const error_code& e) { state->out.finish(e); });
  co_await state_->out.done.wait();
  state_->out.check();
}

void Socket::finish_writing() {
  error_code ignored;
  std::ignore = state_->socket.shutdown(TcpSocket::shutdown_send, ignored);
}

void Socket::close() {
  state_->closed = true;
  error_code ignored;
  std::ignore = state_->socket.close(ignored);
}

void Socket::drop_late_data(std::chrono::milliseconds time) {
  const auto timeout = static_cast<unsigned>(time.count());
  setsockopt(descriptor(), IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout, sizeof timeout);
  error_code ignored;
  std::ignore = state_->socket.set_option(tcp::socket::linger(true, 0), ignored);
}

int Socket::release() {
  state_->released = true;
  error_code ignored;
  return state_->socket.release(ignored);
}

bool Socket::hung_up() const {
  pollfd wanted{.fd = descriptor(), .events = POLLRDHUP};
  return poll(&wanted, 1, 0) > 0;
}

int Socket::descriptor() const { return state_->socket.native_handle(); }

std::string Socket::peer_host() const {
  error_code ignored;
  const asio::ip::address address = state_->socket.remote_endpoint(ignored).address();
  const auto bytes =
      (address.is_v4() ? make_address_v6(asio::ip::v4_mapped, address.to_v4()) : address.to_v6()).to_bytes();
  return java_host(std::string(bytes.begin(), bytes.end()));
}

struct Listener::State : std::enable_shared_from_this<State> {
  explicit State(asio::io_context& context) : acceptor(context), pause(context) {}

  void accept_next() {
    acceptor.async_accept([self = shared_from_this()](error_code error, tcp::socket socket) {
      if (!self->acceptor.is_open()) return;
      if (!error) {
        self->failing = false;
        self->accept(socket.release(error));
        return self->accept_next();
      }
      // Most likely out of descriptors, and trying again at once would spin.
      if (!std::exchange(self->failing, true)) spdlog::warn("cannot accept a connection: {}", error.message());
      self->pause.expires_after(100ms);
      self->pause.async_wait([self](const error_code&) { self->accept_next(); });
    });
  }

  tcp::acceptor acceptor;
  asio::steady_timer pause;
  std::function<void(int)> accept;
  uint16_t port = 0;
  bool failing = false;
};

Listener::Listener(Loop& loop, const Endpoint& endpoint) : state_(std::make_shared<State>(loop.state_->context)) {
  try {
    const auto found = tcp::resolver(loop.state_->context).resolve(endpoint.host, fmt::to_string(endpoint.port));
    const auto v4 = std::ranges::find_if(found, [](auto& one) { return one.endpoint().address().is_v4(); });
    state_->acceptor = tcp::acceptor(loop.state_->context, (v4 != found.end() ? v4 : found.begin())->endpoint());
    state_->port = state_->acceptor.local_endpoint().port();
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error(fmt::format("cannot listen on {}: {}", endpoint.text(), error.code().message()));
  }
}

Listener::Listener(Loop& loop, int listening) : state_(std::make_shared<State>(loop.state_->context)) {
  state_->acceptor.assign(tcp::v4(), listening);  // which serves IPv6 too, as for a Socket
  state_->port = state_->acceptor.local_endpoint().port();
}

uint16_t Listener::port() const { return state_->port; }

int Listener::descriptor() const { return state_->acceptor.native_handle(); }

Listener::~Listener() {
  if (!state_) return;
  asio::post(state_->acceptor.get_executor(), [state = state_] {
    // Asio's own close would leave it in epoll's list, if a copy of the descriptor is being kept.
    error_code error;
    if (const int listening = state->acceptor.release(error); !error) ::close(listening);
  });
}

void Listener::start(std::function<void(int)> accept) {
  state_->accept = std::move(accept);
  asio::post(state_->acceptor.get_executor(), [state = state_] { state->accept_next(); });
}

}  // namespace dogear
