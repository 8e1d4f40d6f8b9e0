// What the relay needs from the links between instances in replicated mode. proxy/peers implements it.
#pragma once

#include "proxy/relay/connection.h"
#include "proxy/relay/login.h"

namespace dogear::relay {

// Sends one client's group requests to the instances that own the groups.
class Router {
 public:
  virtual ~Router() = default;

  // False if the request is this instance's to answer. Otherwise its response will reach the client in order, though
  // perhaps after this has ended. Throws std::runtime_error if no owner is found in time.
  virtual Task<bool> pass_on(std::string_view frame) = 0;
  // Waits until every response has come. Nothing else may write to the client or its broker before that.
  virtual Task<> settle() = 0;
  virtual bool idle() const = 0;
  // Throws Disconnected if this instance was frozen or cut off, so that the client may have given up its request and
  // sent newer ones through another instance.
  virtual void refuse_if_stale() const = 0;
  // Stops waiting for an instance that is frozen or cut off. That may close the client's connection.
  virtual void check_owner() = 0;
  virtual void flush() = 0;
};

class OtherInstances {
 public:
  virtual ~OtherInstances() = default;

  virtual std::unique_ptr<Router> route_for(Connection& client, coordinator::BrokerConnection& broker,
                                            const std::string& host, const Login& login) const = 0;
  // A connection to the peer port.
  virtual std::unique_ptr<Connection> accept(Worker& worker, Socket socket) const = 0;
  // A counter that goes up when an instance may have become unreachable. Each router's `check_owner` is then due.
  virtual uint64_t absences() const = 0;
};

}  // namespace dogear::relay
