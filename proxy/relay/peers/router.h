#pragma once

#include <map>

#include "proxy/relay/login.h"
#include "proxy/relay/peers/tunnel.h"

namespace dogear::relay {

// Sends one client's group requests to the instances that own the groups. A request about groups of several instances
// is split, and their answers are merged.
class Router {
 public:
  Router(Connection& client, BrokerLine& broker, const std::string& host, const Login& login);

  // False if the request is this instance's to answer. Otherwise its response will reach the client in turn, though
  // perhaps after this has ended. Throws std::runtime_error if no owner is found in time.
  Task<bool> pass_on(std::string_view frame);

  // Waits until every response has come. Nothing else may write to the client or its broker before that.
  Task<> settle() { return last_ == nullptr || last_->idle() ? Task<>{} : last_->settle(); }
  bool idle() const { return last_ == nullptr || last_->idle(); }
  bool waits_in_vain() const { return last_ != nullptr && last_->waits_in_vain(); }
  void flush();

 private:
  using Shares = shards::Directory::Shares;

  void refuse_if_stale() const;
  Task<Shares> find_owners(std::vector<int32_t> partitions);
  Task<> open_tunnel(const std::string& address);
  Tunnel* tunnel_to(const std::string& address);
  Task<Tunnel*> switch_to(const std::string& address);

  template <class Request>
  Task<bool> pass_on_batch(std::string_view frame);

  Connection& client_;
  BrokerLine& broker_;
  const std::string& host_;
  const Login& login_;
  const shards::Shards& shards_;
  const shards::Directory& directory_;
  const storage::replicated::Instant began_ = storage::replicated::BootClock::now();
  std::map<std::string, std::unique_ptr<Tunnel>> tunnels_;
  Tunnel* last_ = nullptr;  // the only one that may have requests in flight
};

}  // namespace dogear::relay
