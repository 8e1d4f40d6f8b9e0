#include "proxy/admin/http.h"

#include <list>
#include <sstream>
#include <thread>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <spdlog/spdlog.h>

#include "proxy/relay/net/channel.h"

namespace dogear::admin {

namespace http = boost::beast::http;
using boost::system::error_code;
using namespace relay;
using namespace std::chrono_literals;

namespace {

constexpr size_t max_header_size = size_t{128} << 10;  // a group id of 32,767 bytes, percent-encoded
constexpr size_t max_connections = 256;
constexpr auto transfer_time = 30s;

enum class Until { header, end };

template <class Parser>
Task<error_code> read_message(Channel& channel, Parser& parser, Until until = Until::end) {
  error_code error;
  for (bool starved = false; !parser.is_done() && (until == Until::end || !parser.is_header_done());) {
    if (starved || channel.input().empty()) co_await channel.fill(channel.input().size() + 1);
    channel.consume(parser.put(boost::asio::buffer(channel.input()), error));
    starved = error == http::error::need_more;
    if (error && !starved) co_return error;
  }
  co_return error_code{};
}

Task<> write_message(Channel& channel, auto& message) {
  std::ostringstream text;
  text << message;
  channel.output().append(text.view());
  return channel.drain(0);
}

Task<> close_later(Loop& loop, Channel& channel) {
  co_await loop.sleep(transfer_time);
  channel.socket().close();
}

// One request and its response. The handler has a thread to itself, since it may block.
class Exchange {
 public:
  Exchange(Loop& loop, int accepted, const HttpServer::Settings& settings, std::function<void()> on_done)
      : loop_(loop),
        settings_(settings),
        on_done_(std::move(on_done)),
        channel_(Socket(loop, accepted), [this] { finish(); }) {}

  void start() { task_ = run(); }
  bool awaits_client() const { return on_done_ && !handling_; }

  void finish() {
    channel_.socket().close();
    if (on_done_) loop_.post(std::exchange(on_done_, nullptr));
  }

 private:
  Task<> run() {
    try {
      Task<> timeout = close_later(loop_, channel_);
      if (auto tls = settings_.tls()) co_await channel_.stream().accept_tls(std::move(*tls));
      http::request_parser<http::string_body> parser;
      parser.header_limit(max_header_size);
      if (const error_code error = co_await read_request(parser)) {
        response_ = {error == http::error::body_limit     ? 413U
                     : error == http::error::header_limit ? 431U
                                                          : 400U,
                     error.message() + "\n"};
      } else {
        timeout = {};
        handling_ = true;
        co_await handle(parser.release());
        handling_ = false;
        timeout = close_later(loop_, channel_);
      }
      co_await respond();
    } catch (const std::runtime_error& error) {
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

  Task<error_code> read_request(http::request_parser<http::string_body>& parser) {
    parser.body_limit(std::numeric_limits<uint64_t>::max());
    if (const error_code error = co_await read_message(channel_, parser, Until::header)) co_return error;
    const size_t limit = settings_.max_body_size(head_of(parser.get()));
    if (parser.content_length().value_or(0) > limit) co_return http::error::body_limit;
    parser.body_limit(limit);
    // curl waits for this before it sends a large file.
    if (absl::EqualsIgnoreCase(std::string(parser.get()[http::field::expect]), "100-continue")) {
      channel_.output().append("HTTP/1.1 100 Continue\r\n\r\n");
      channel_.flush();
    }
    co_return co_await read_message(channel_, parser);
  }

  Task<> handle(http::request<http::string_body> message) {
    head_ = message.method() == http::verb::head;
    HttpRequest request = head_of(message);
    request.body = std::move(message.body());
    request.caller = channel_.socket().peer_host().substr(1);
    if (const auto user = request.headers.find("dogear-user"); user != request.headers.end())
      request.caller.insert(0, user->second.substr(0, 200) + " at ");
    handler_ = std::jthread([this, asked = std::move(request)] {
      try {
        response_ = settings_.handler(asked);
      } catch (const std::exception& error) {
        spdlog::error("an HTTP request failed: {}", error.what());
        response_ = {500, "internal error\n"};
      }
      loop_.post([this] { handled_.notify(); });
    });
    co_await handled_.wait();
  }

  Task<> respond() {
    http::response<http::string_body> message;
    message.result(response_.status);
    message.set(http::field::content_type, response_.content_type);
    message.set(http::field::cache_control, "no-store");
    message.set("X-Content-Type-Options", "nosniff");
    message.set("Content-Security-Policy", "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'");
    if (response_.status == 401) message.set(http::field::www_authenticate, "Bearer");
    message.keep_alive(false);
    message.content_length(response_.body.size());
    if (!head_) message.body() = std::move(response_.body);
    co_await write_message(channel_, message);
    // Closing with input unread would reset the connection, and could cost the client the response.
    channel_.stream().finish_writing();
    while (true) {
      channel_.consume(channel_.input().size());
      co_await channel_.fill(1);
    }
  }

  Loop& loop_;
  const HttpServer::Settings& settings_;
  std::function<void()> on_done_;
  Channel channel_;
  bool head_ = false;
  bool handling_ = false;
  HttpResponse response_;
  Signal handled_;
  Task<> task_;
  std::jthread handler_;
};

Task<HttpResponse> call(Loop& loop, Channel& channel, Endpoint endpoint, std::optional<TlsContext> tls,
                        const HttpRequest& request) {
  const StopOnExit stop{loop};
  http::request<http::string_body> message;
  message.method_string(request.method);
  message.target(request.target);
  message.set(http::field::host, endpoint.text());
  for (const auto& [name, value] : request.headers) message.set(name, value);
  message.body() = request.body;
  message.prepare_payload();

  co_await channel.socket().connect(endpoint, 10s);
  if (tls) co_await channel.stream().connect_tls(*tls, endpoint.host);
  co_await write_message(channel, message);
  http::response_parser<http::string_body> parser;
  parser.body_limit(std::numeric_limits<uint64_t>::max());
  if (const error_code error = co_await read_message(channel, parser)) throw std::runtime_error(error.message());
  auto response = parser.release();
  co_return HttpResponse{response.result_int(), std::move(response.body()), response[http::field::content_type]};
}

}  // namespace

class HttpServer::State {
 public:
  explicit State(Settings settings) : settings_(std::move(settings)), listener_(loop_, settings_.endpoint) {
    listener_.start([this](int accepted) { take(accepted); });
    thread_ = std::jthread([this] { loop_.run(); });
  }

  ~State() { loop_.stop(); }

  uint16_t port() const { return listener_.port(); }

 private:
  void take(int accepted) {
    const auto place = exchanges_.emplace(exchanges_.end());
    place->emplace(loop_, accepted, settings_, [this, place] { exchanges_.erase(place); });
    (*place)->start();
    // The oldest makes way, so that silent connections cannot lock out health checks. It may be the newcomer.
    if (exchanges_.size() > max_connections) {
      const auto oldest = std::ranges::find_if(exchanges_, [](const auto& one) { return one->awaits_client(); });
      if (oldest != exchanges_.end()) (*oldest)->finish();
    }
  }

  Settings settings_;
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
