#include "proxy/admin/http/http.h"

#include <list>
#include <sstream>
#include <thread>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <spdlog/spdlog.h>

#include "proxy/net/blocking_calls.h"
#include "proxy/net/channel.h"
#include "proxy/net/proxy_header.h"

namespace dogear::admin {

namespace http = boost::beast::http;
using boost::system::error_code;
using namespace std::chrono_literals;

namespace {

constexpr size_t max_header_size = size_t{128} << 10;  // a group id of 32,767 bytes, percent-encoded
constexpr size_t write_size = size_t{256} << 10;
constexpr auto transfer_time = 30s;
constexpr auto upload_slot_wait = 20s;

enum class Until { header, end };

template <class Parser>
Task<error_code> read_message(Channel& channel, Parser& parser, Until until = Until::end) {
  error_code error;
  for (bool needs_more = false; !parser.is_done() && (until == Until::end || !parser.is_header_done());) {
    if (needs_more || channel.input().empty()) co_await channel.fill(channel.input().size() + 1);
    try {
      channel.consume(parser.put(boost::asio::buffer(channel.input()), error));
    } catch (const std::length_error&) {
      co_return http::error::header_limit;  // one field has 64 KiB or more
    }
    needs_more = error == http::error::need_more;
    if (error && !needs_more) co_return error;
    // Beast does not limit a chunk's header, or the trailer.
    if (needs_more && channel.input().size() > max_header_size) co_return http::error::header_limit;
  }
  co_return error_code{};
}

// In pieces, so that a large body is not copied whole.
Task<> write_message(Channel& channel, const auto& head, std::string_view body) {
  std::ostringstream text;
  text << head.base();
  channel.output().append(text.view());
  for (; body.size() > write_size; body.remove_prefix(write_size)) {
    channel.output().append(body.substr(0, write_size));
    co_await channel.drain(0);
  }
  channel.output().append(body);
  co_await channel.drain(0);
}

Task<> close_later(Loop& loop, Channel& channel) {
  co_await loop.sleep(transfer_time);
  channel.socket().close();
}

HttpResponse busy(size_t limit, std::string_view what) {
  return {503, fmt::format("{{\"error\":\"dogear is busy with {} {}, which is the limit; try again\"}}\n", limit, what),
          "application/json"};
}

// What all exchanges share. It outlives their handlers' threads.
struct PortState {
  HttpServer::Settings settings;
  std::atomic<size_t> files = 0;
  BlockingCalls calls;
};

// Counts towards HttpServer::max_files for as long as it is held.
using UploadSlot = std::unique_ptr<PortState, void (*)(PortState*)>;

void release_upload_slot(PortState* port) { --port->files; }

// One request and its response.
class Exchange {
 public:
  Exchange(Loop& loop, int accepted, PortState& port, std::function<void()> on_done)
      : loop_(loop),
        port_(port),
        on_done_(std::move(on_done)),
        channel_(Socket(loop, accepted), [this] { finish(); }) {}
  ~Exchange() { caller_gone_.request_stop(); }

  void start() { task_ = run(); }
  bool awaits_client() const { return on_done_ && !handling_; }

  void finish() {
    channel_.socket().close();
    if (on_done_) loop_.post(std::exchange(on_done_, nullptr));
  }

 private:
  Task<> run() {
    try {
      timeout_ = close_later(loop_, channel_);
      client_host_ = channel_.socket().peer_host();
      if (port_.settings.proxy_protocol && co_await begins_with_proxy_header(channel_.socket(), loop_))
        client_host_ = (co_await read_proxy_header(channel_.socket())).value_or(client_host_);
      if (auto tls = port_.settings.tls()) co_await channel_.stream().accept_tls(std::move(*tls));
      std::optional<HttpResponse> response = co_await read_request();
      Task<> reading = read_to_end();
      if (!response) response = co_await handle();
      request_.reset();
      upload_slot_.reset();
      timeout_ = close_later(loop_, channel_);
      co_await respond(std::move(*response));
      // Closing with input unread would reset the connection, and could cost the client the response.
      channel_.stream().finish_writing();
      co_await reading;
    } catch (const std::exception& error) {
      spdlog::debug("closing an HTTP connection: {}", error.what());
    }
    finish();
  }

  static HttpRequest head_of(const http::request<http::string_body>& message) {
    HttpRequest request{message.method() == http::verb::head ? "GET" : message.method_string(), message.target()};
    for (const auto& field : message)
      request.headers[absl::AsciiStrToLower(std::string(field.name_string()))] = field.value();
    return request;
  }

  static HttpResponse refusal(const error_code& error) {
    const unsigned status = error == http::error::body_limit ? 413 : error == http::error::header_limit ? 431 : 400;
    return {status, error.message() + "\n"};
  }

  // Fills in request_, or returns the response that refuses it.
  Task<std::optional<HttpResponse>> read_request() {
    http::request_parser<http::string_body> parser;
    parser.header_limit(max_header_size);
    parser.body_limit(std::numeric_limits<uint64_t>::max());
    if (const error_code error = co_await read_message(channel_, parser, Until::header)) co_return refusal(error);
    head_ = parser.get().method() == http::verb::head;
    HttpRequest& request = request_.emplace(head_of(parser.get()));
    request.peer_host = channel_.socket().peer_host().erase(0, 1);
    request.client_host = std::string(client_host_).erase(0, 1);
    const bool is_file = port_.settings.takes_a_file(request);
    const size_t limit = is_file ? port_.settings.max_file_size : port_.settings.max_body_size;
    if (parser.content_length().value_or(0) > limit) co_return refusal(http::error::body_limit);
    parser.body_limit(limit);
    if (is_file) co_await wait_for_upload_slot();
    if (is_file && !upload_slot_) co_return busy(HttpServer::max_files, "imports");
    // curl waits for this before it sends a large file.
    if (absl::EqualsIgnoreCase(std::string(parser.get()[http::field::expect]), "100-continue")) {
      channel_.output().append("HTTP/1.1 100 Continue\r\n\r\n");
      channel_.flush();
    }
    if (const error_code error = co_await read_message(channel_, parser)) co_return refusal(error);
    request.body = std::move(parser.get().body());
    request.caller_gone = caller_gone_.get_token();
    co_return std::nullopt;
  }

  // The body stays unread meanwhile, and so takes no memory.
  Task<> wait_for_upload_slot() {
    const auto deadline = std::chrono::steady_clock::now() + upload_slot_wait;
    while (port_.files >= HttpServer::max_files) {
      if (std::chrono::steady_clock::now() > deadline) co_return;
      co_await loop_.sleep(20ms);
    }
    ++port_.files;
    upload_slot_.reset(&port_);
    timeout_ = close_later(loop_, channel_);
  }

  // Discards further input, to notice when the client closes. One that has only shut down writing gets its response.
  Task<> read_to_end() {
    try {
      while (true) {
        channel_.consume(channel_.input().size());
        co_await channel_.fill(1);
      }
    } catch (const std::runtime_error&) {
      caller_gone_.request_stop();
    }
  }

  Task<HttpResponse> handle() {
    if (!on_done_) throw Disconnected("the connection was closed");
    try {
      if (auto response = port_.settings.answer_at_once(*request_)) co_return std::move(*response);
      if (port_.calls.running() >= HttpServer::max_calls) co_return busy(HttpServer::max_calls, "calls");
      auto work = [&port = port_, slot = std::move(upload_slot_), request = std::move(*request_)]() mutable {
        return port.settings.handler(std::move(request));
      };
      timeout_ = {};
      handling_ = true;
      Task<HttpResponse> handled = port_.calls.run(loop_, std::move(work));
      co_return co_await handled;
    } catch (const std::exception& error) {
      spdlog::error("an HTTP request failed: {}", error.what());
      co_return HttpResponse{500, "internal error\n"};
    }
  }

  Task<> respond(HttpResponse response) {
    handling_ = false;
    http::response<http::empty_body> message;
    message.result(response.status);
    message.set(http::field::content_type, response.content_type);
    message.set(http::field::cache_control, "no-store");
    message.set("X-Content-Type-Options", "nosniff");
    message.set("Content-Security-Policy", "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'");
    if (response.status == 401) message.set(http::field::www_authenticate, "Bearer");
    message.keep_alive(false);
    message.content_length(response.body.size());
    if (head_) response.body.clear();
    co_await write_message(channel_, message, response.body);
  }

  Loop& loop_;
  PortState& port_;
  std::function<void()> on_done_;
  Channel channel_;
  std::string client_host_;  // as Java prints it, with a slash in front
  std::optional<HttpRequest> request_;
  UploadSlot upload_slot_{nullptr, release_upload_slot};
  std::stop_source caller_gone_;
  bool head_ = false;
  bool handling_ = false;
  Task<> timeout_;
  Task<> task_;
};

Task<HttpResponse> call(Loop& loop, Channel& channel, Endpoint endpoint, std::optional<TlsContext> tls,
                        const HttpRequest& request) {
  const StopOnExit stop{loop};
  http::request<http::empty_body> message;
  message.method_string(request.method);
  message.target(request.target);
  message.set(http::field::host, endpoint.text());
  for (const auto& [name, value] : request.headers) message.set(name, value);
  if (request.method != "GET") message.content_length(request.body.size());

  co_await channel.socket().connect(endpoint, 10s);
  if (tls) co_await channel.stream().connect_tls(*tls, endpoint.host);
  co_await write_message(channel, message, request.body);
  http::response_parser<http::string_body> parser;
  parser.body_limit(std::numeric_limits<uint64_t>::max());
  if (const error_code error = co_await read_message(channel, parser)) throw std::runtime_error(error.message());
  auto response = parser.release();
  co_return HttpResponse{response.result_int(), std::move(response.body()), response[http::field::content_type]};
}

}  // namespace

class HttpServer::State {
 public:
  explicit State(Settings settings) : port_{std::move(settings)}, listener_(loop_, port_.settings.endpoint) {
    listener_.start([this](int accepted) { take(accepted); });
    thread_ = std::jthread([this] { loop_.run(); });
  }

  ~State() { loop_.stop(); }

  uint16_t port() const { return listener_.port(); }

 private:
  void take(int accepted) {
    const auto place = exchanges_.emplace(exchanges_.end());
    place->emplace(loop_, accepted, port_, [this, place] { exchanges_.erase(place); });
    (*place)->start();
    // Close the oldest that is waiting for its client, so that silent connections cannot lock out health checks.
    if (exchanges_.size() > max_connections) {
      const auto oldest = std::ranges::find_if(exchanges_, [](const auto& one) { return one->awaits_client(); });
      if (oldest != exchanges_.end()) (*oldest)->finish();
    }
  }

  PortState port_;
  Loop loop_;
  Listener listener_;
  std::list<std::optional<Exchange>> exchanges_;
  std::jthread thread_;
};

HttpServer::HttpServer(Settings settings) {
  try {
    state_ = std::make_unique<State>(std::move(settings));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("the HTTP port: {}", error.what()));
  }
}

HttpServer::~HttpServer() = default;

uint16_t HttpServer::port() const { return state_->port(); }

HttpResponse http_call(const Endpoint& endpoint, const std::optional<TlsContext>& tls, const HttpRequest& request) {
  if (request.target.size() > max_header_size)
    throw std::invalid_argument("a name is too long; a group id has at most 32,767 bytes");
  Loop loop;
  Channel channel(Socket(loop), [&] { loop.stop(); });
  Task<HttpResponse> response = call(loop, channel, endpoint, tls, request);
  loop.run();
  try {
    if (!response.done()) throw Disconnected("the connection was closed");
    return response.await_resume();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("no answer from dogear at {}: {}", endpoint.text(), error.what()));
  }
}

}  // namespace dogear::admin
