// An HTTP server and client, with one request on each connection. They use Boost.Beast, which this header hides.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "proxy/net/endpoint.h"
#include "proxy/net/tls.h"

namespace dogear::admin {

struct HttpRequest {
  std::string method;
  std::string target;                          // the path and query, as sent
  std::map<std::string, std::string> headers;  // names in lower case
  std::string body;
  std::string caller;           // User::text(), which the API fills in
  std::stop_token caller_gone;  // set once the client has closed its side of the connection
  std::string peer_host;        // of the connection
  std::string client_host;      // the same, or what a PROXY header has said
};

struct HttpResponse {
  unsigned status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
};

class HttpServer {
 public:
  // Beyond this, the oldest connection without a running handler is closed. It exceeds max_calls, so there is one.
  static constexpr size_t max_connections = 192;
  static constexpr size_t max_calls = 128;  // running handlers; a further call gets 503
  static constexpr size_t max_files = 2;    // uploads being received or handled; a further one waits

  // Includes the listener's, the event loop's and that of a connection being accepted, but not what handlers open.
  static constexpr size_t max_descriptors = max_connections + 8;

  struct Settings {
    Endpoint endpoint;
    size_t max_body_size = 0;
    size_t max_file_size = 0;
    std::function<bool(const HttpRequest&)> takes_a_file;  // is given the request without its body
    std::function<std::optional<TlsContext>()> tls;        // for each connection

    // answer_at_once must not block. What it does not answer goes to `handler`, on a thread of its own.
    std::function<std::optional<HttpResponse>(const HttpRequest&)> answer_at_once;
    std::function<HttpResponse(HttpRequest)> handler;

    bool proxy_protocol = false;  // a connection may begin with a PROXY header
  };

  // Serves from here on. Throws std::runtime_error if it cannot listen.
  explicit HttpServer(Settings settings);
  ~HttpServer();

  uint16_t port() const;

 private:
  class State;

  std::unique_ptr<State> state_;
};

// Blocks. Throws std::runtime_error, naming the endpoint and the cause.
HttpResponse http_call(const Endpoint& endpoint, const std::optional<TlsContext>& tls, const HttpRequest& request);

}  // namespace dogear::admin
