#pragma once

#include "protocol/frame.h"
#include "proxy/relay/api_table.h"
#include "proxy/relay/net/task.h"

namespace dogear::relay {

// A client's own connection to its broker, as the handlers use it. What is sent on it has the client's identity. The
// connection itself may be on another instance.
class BrokerLine {
 public:
  enum class Patience : int8_t { limited, unlimited };

  virtual ~BrokerLine() = default;

  virtual BrokerId broker() const = 0;
  virtual const ApiTable& apis() const = 0;

  // Gives the response's frame. The request is sent before this returns, which must be between two of the client's.
  virtual Task<std::string> exchange(std::string_view frame, Patience patience) = 0;

  // The same for a request of dogear's own.
  template <class Request>
  Task<typename Request::Response> call(const Request& request, protocol::Version version, std::string_view client_id) {
    const protocol::RequestHead head{Request::key, version};
    protocol::Buffer frame;
    protocol::write_request(frame, head, client_id, request);
    co_return protocol::read_response<typename Request::Response>(co_await exchange(frame.view(), Patience::limited),
                                                                  head);
  }
};

}  // namespace dogear::relay
