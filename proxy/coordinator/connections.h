// What the coordinator needs of a client's two connections in order to answer its requests.
#pragma once

#include "base/executor.h"
#include "protocol/frame.h"
#include "proxy/coordinator/identity.h"
#include "proxy/coordinator/topic_catalog.h"
#include "proxy/coordinator/version_table.h"
#include "storage/log.h"

namespace dogear::coordinator {

constexpr BrokerId unknown_broker = -1;

// A client's own connection to its broker, as the handlers use it. What is sent on it has the client's identity. The
// connection itself may be on another instance.
class BrokerConnection {
 public:
  // dogear's own requests time out. A client's may wait as long as the broker likes.
  enum class Deadline : int8_t { limited, unlimited };

  virtual ~BrokerConnection() = default;

  virtual BrokerId broker() const = 0;
  virtual const VersionTable& apis() const = 0;

  // Gives the response's frame. The request is sent before this returns, so call it only between two of the client's
  // own requests.
  virtual Task<std::string> exchange(std::string_view frame, Deadline deadline) = 0;

  // The same for a request of dogear's own.
  template <class Request>
  Task<typename Request::Response> call(const Request& request, protocol::Version version, std::string_view client_id) {
    const protocol::RequestHead head{Request::key, version};
    protocol::Buffer frame;
    protocol::write_request(frame, head, client_id, request);
    co_return protocol::read_response<typename Request::Response>(co_await exchange(frame.view(), Deadline::limited),
                                                                  head);
  }
};

// Where a client's replies go.
class ClientConnection {
 public:
  virtual ~ClientConnection() = default;

  virtual protocol::Buffer& output() = 0;
  // Keeps back what is written next, until that change is durable. If it is lost, the connection is closed.
  virtual void hold_until(storage::Sequence sequence) = 0;
  // Members reach their groups through this broker, so its outage must be reported to the coordinator.
  virtual void watch_broker(BrokerId broker) = 0;
};

// Answers one client's group and offset requests, one at a time, on its connection's thread.
class RequestHandler {
 public:
  // What these refer to outlives the handler. Another login takes another handler.
  struct Connections {
    ClientConnection& client;
    BrokerConnection& broker;
    Executor& executor;
    TopicCatalog& topics;  // of that broker, which the thread's connections share
    const std::string& client_host;
    Identity identity;
  };

  virtual ~RequestHandler() = default;

  // Ends when the reply is in the client's output. Throws protocol::Malformed and NotCoordinator. A listing covers the
  // partitions of `scope`, or else all.
  virtual Task<> serve(std::string_view frame, const LogPartitions* scope) = 0;
  // Whether the request waits for other members of its group.
  virtual bool parked() const = 0;
  // Whether any of the reply has been written. If not, a request that threw NotCoordinator can go to the next owner.
  virtual bool has_replied() const = 0;

  // These two are for fault rules. `divert_replies` sends replies to that buffer instead of the client, until it is
  // called with null.
  virtual void divert_replies(protocol::Buffer* elsewhere) = 0;
  virtual Task<std::vector<Topic>> find_topics(const std::vector<Uuid>& ids, std::string_view client_id) = 0;
};

}  // namespace dogear::coordinator
