// Boost.Beast, behind an interface that does not bring its headers.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "proxy/relay/net/endpoint.h"
#include "proxy/relay/net/tls.h"

namespace dogear::admin {

struct HttpRequest {
  std::string method;
  std::string target;                          // the path and query, as sent
  std::map<std::string, std::string> headers;  // names in lower case
  std::string body;
  std::string caller;  // its host, and any name that it gives, for the record
};

struct HttpResponse {
  unsigned status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
};

class HttpServer {
 public:
  struct Settings {
    relay::Endpoint endpoint;
    std::function<size_t(const HttpRequest&)> max_body_size;  // is given the request without its body
    std::function<std::optional<relay::TlsContext>()> tls;    // for each connection
    std::function<HttpResponse(const HttpRequest&)> handler;  // on a thread of its own; it may block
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
HttpResponse http_call(const relay::Endpoint& endpoint, const std::optional<relay::TlsContext>& tls,
                       const HttpRequest& request);

}  // namespace dogear::admin
