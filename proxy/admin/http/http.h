// Boost.Beast, behind an interface that does not bring its headers.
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
  std::string caller;           // for the history; the API fills it in
  std::stop_token caller_gone;  // or has closed its side of the connection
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
  // Calls leave room for other connections, of which the oldest makes way for a newcomer.
  static constexpr size_t max_connections = 192;
  static constexpr size_t max_calls = 128;  // of the handler; a further one gets 503
  static constexpr size_t max_files = 2;    // being received or handled; a further one waits its turn

  // With the newcomer's, the listener's and the loop's. It does not count what handlers open.
  static constexpr size_t max_descriptors = max_connections + 8;

  struct Settings {
    Endpoint endpoint;
    size_t max_body_size = 0;
    size_t max_file_size = 0;
    std::function<bool(const HttpRequest&)> takes_a_file;  // is given the request without its body
    std::function<std::optional<TlsContext>()> tls;        // for each connection

    // The first must not block. What it does not answer goes to the second, on a thread of its own.
    std::function<std::optional<HttpResponse>(const HttpRequest&)> answer_at_once;
    std::function<HttpResponse(HttpRequest)> handler;

    bool proxy_protocol = false;  // a connection may begin with that header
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
