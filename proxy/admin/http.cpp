#include "proxy/admin/http.h"

#include <thread>

#include <absl/strings/ascii.h>
#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <spdlog/spdlog.h>

namespace dogear::admin {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;

namespace {

constexpr size_t max_header_size = size_t{128} << 10;  // a group id of 32,767 bytes, percent-encoded
constexpr size_t max_body_size = size_t{1} << 20;
constexpr size_t max_connections = 256;
constexpr size_t handler_threads = 8;
constexpr auto transfer_time = 30s;

// One request and its response.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(tcp::socket socket, asio::thread_pool& pool, std::shared_ptr<const HttpServer::Handler> handler)
      : socket_(std::move(socket)), timer_(socket_.get_executor()), pool_(pool), handler_(std::move(handler)) {
    parser_.header_limit(max_header_size);
    parser_.body_limit(max_body_size);
  }

  void read() {
    limit_time();
    http::async_read(socket_, buffer_, parser_, [self = shared_from_this()](const error_code& error, size_t) {
      self->timer_.cancel();
      if (!error) return asio::post(self->pool_, [self] { self->handle(); });
      if (error == http::error::end_of_stream || error == asio::error::operation_aborted) return;
      const unsigned status = error == http::error::body_limit ? 413 : error == http::error::header_limit ? 431 : 400;
      self->write({status, error.message() + "\n"});
    });
  }

 private:
  void handle() {
    auto& message = parser_.get();
    const bool head = message.method() == http::verb::head;
    HttpRequest request{head ? "GET" : message.method_string(), message.target(), {}, std::move(message.body())};
    for (const auto& field : message) {
      request.headers[absl::AsciiStrToLower(std::string(field.name_string()))] = field.value();
    }
    HttpResponse response;
    try {
      response = (*handler_)(request);
    } catch (const std::exception& error) {
      spdlog::error("an HTTP request failed: {}", error.what());
      response = {500, "internal error\n"};
    }
    if (head) response.body.clear();
    asio::post(socket_.get_executor(),
               [self = shared_from_this(), done = std::move(response)]() mutable { self->write(std::move(done)); });
  }

  void write(HttpResponse response) {
    response_.result(response.status);
    response_.set(http::field::content_type, response.content_type);
    response_.set(http::field::cache_control, "no-store");
    response_.set("X-Content-Type-Options", "nosniff");
    response_.keep_alive(false);
    response_.body() = std::move(response.body);
    response_.prepare_payload();
    limit_time();
    http::async_write(socket_, response_,
                      [self = shared_from_this()](const error_code&, size_t) { self->timer_.cancel(); });
  }

  void limit_time() {
    timer_.expires_after(transfer_time);
    timer_.async_wait([self = shared_from_this()](error_code error) {
      if (!error) std::ignore = self->socket_.close(error);
    });
  }

  tcp::socket socket_;
  asio::steady_timer timer_;
  asio::thread_pool& pool_;
  std::shared_ptr<const HttpServer::Handler> handler_;
  boost::beast::flat_buffer buffer_;
  http::request_parser<http::string_body> parser_;
  http::response<http::string_body> response_;
};

tcp::resolver::results_type resolve(asio::io_context& context, const relay::Endpoint& endpoint) {
  return tcp::resolver(context).resolve(endpoint.host, fmt::to_string(endpoint.port));
}

}  // namespace

class HttpServer::State {
 public:
  State(const relay::Endpoint& endpoint, Handler handler)
      : handler_(std::make_shared<const Handler>(std::move(handler))),
        acceptor_(context_, resolve(context_, endpoint).begin()->endpoint()),
        pause_(context_) {
    accept();
    thread_ = std::thread([this] { context_.run(); });
  }

  ~State() {
    context_.stop();
    thread_.join();
  }

 private:
  void accept() {
    acceptor_.async_accept([this](const error_code& error, tcp::socket socket) {
      // Each exchange holds the handler, which makes its use count the number of connections.
      if (!error && std::cmp_less_equal(handler_.use_count(), max_connections)) {
        std::make_shared<Exchange>(std::move(socket), pool_, handler_)->read();
      }
      pause_.expires_after(error ? 100ms : 0ms);
      pause_.async_wait([this](const error_code&) { accept(); });
    });
  }

  std::shared_ptr<const Handler> handler_;
  asio::io_context context_;
  tcp::acceptor acceptor_;
  asio::steady_timer pause_;
  asio::thread_pool pool_{handler_threads};
  std::thread thread_;
};

HttpServer::HttpServer(const relay::Endpoint& endpoint, Handler handler) {
  try {
    state_ = std::make_unique<State>(endpoint, std::move(handler));
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error(fmt::format("cannot listen for HTTP on {}: {}", endpoint.text(), error.code().message()));
  }
}

HttpServer::~HttpServer() = default;

HttpResponse http_call(const relay::Endpoint& endpoint, const HttpRequest& request) {
  http::request<http::string_body> message;
  message.method_string(request.method);
  message.target(request.target);
  message.set(http::field::host, endpoint.text());
  for (const auto& [name, value] : request.headers) message.set(name, value);
  message.body() = request.body;
  message.prepare_payload();
  try {
    asio::io_context context;
    tcp::socket socket(context);
    asio::connect(socket, resolve(context, endpoint));
    http::write(socket, message);
    boost::beast::flat_buffer buffer;
    http::response_parser<http::string_body> parser;
    parser.body_limit(std::numeric_limits<uint64_t>::max());
    http::read(socket, buffer, parser);
    auto response = parser.release();
    return {response.result_int(), std::move(response.body()), response[http::field::content_type]};
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error(fmt::format("no answer from dogear at {}: {}", endpoint.text(), error.code().message()));
  }
}

}  // namespace dogear::admin
