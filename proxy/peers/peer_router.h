#pragma once

#include <map>

#include "proxy/coordinator/api_traits.h"
#include "proxy/peers/peer_client.h"

namespace dogear::peers {

// A request about groups of several instances is split, and their answers are merged.
class PeerRouter final : public relay::Router {
 public:
  PeerRouter(const Peers& peers, relay::Connection& client, coordinator::BrokerConnection& broker,
             const std::string& host, const relay::Login& login);

  Task<bool> pass_on(std::string_view frame) override;
  Task<> settle() override { return idle() ? Task<>{} : last_->settle(); }
  bool idle() const override { return last_ == nullptr || last_->idle(); }
  bool waits_in_vain() const override { return last_ != nullptr && last_->waits_in_vain(); }
  void flush() override;

 private:
  using Shares = Directory::Shares;

  void refuse_if_stale() const;
  Task<Shares> find_owners(std::vector<int32_t> partitions);
  Task<> connect_to(const std::string& address);
  PeerClient* client_of(const std::string& address);
  Task<PeerClient*> switch_to(const std::string& address);

  template <coordinator::GroupsIn field>
  Task<bool> pass_on_whole(std::string_view frame);
  template <class Request>
  Task<bool> pass_on_batch(std::string_view frame);

  const Peers& peers_;
  relay::Connection& client_;
  coordinator::BrokerConnection& broker_;
  const std::string& host_;
  const relay::Login& login_;
  const coordinator::Coordinator& coordinator_;
  const Directory& directory_ = peers_.directory;
  const storage::replicated::BootInstant began_ = storage::replicated::BootClock::now(coordinator_.environment());
  std::map<std::string, std::unique_ptr<PeerClient>> peer_clients_;
  PeerClient* last_ = nullptr;  // the only one that may have requests in flight
};

}  // namespace dogear::peers
