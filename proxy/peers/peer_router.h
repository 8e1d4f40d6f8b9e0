#pragma once

#include <deque>
#include <map>

#include "proxy/coordinator/api_traits.h"
#include "proxy/peers/peer_client.h"

namespace dogear::peers {

// Sends one client's group requests to their owners, over one link for each owner.
//
// A request about groups of several instances is split, and their answers are merged. One that its owner gives back is
// sent to the next owner, so the client does not notice a handover.
class PeerRouter final : public relay::Router {
 public:
  PeerRouter(const Peers& peers, relay::Connection& client, coordinator::BrokerConnection& broker,
             const std::string& host, const relay::Login& login);

  Task<bool> pass_on(std::string_view frame) override;
  Task<> settle() override { return idle() ? Task<>{} : wait_until_idle(); }
  bool idle() const override { return given_back_.empty() && (last_ == nullptr || last_->idle()); }
  void refuse_if_stale() const override;
  void check_owner() override;
  void flush() override;

 private:
  using Shares = Directory::Shares;

  // How this instance's own partitions are served. The parts of a split request all go over links, even to itself.
  enum class OwnShare { answered_here, over_a_link };

  // How the requests of one API are routed.
  struct Routing {
    LogPartitions (*partitions_of)(std::string_view frame, const coordinator::Coordinator& coordinator) = nullptr;
    Task<> (PeerRouter::*collect)(std::string_view frame) = nullptr;
  };

  static const Routing& routing_of(std::string_view frame);
  Task<> wait_until_idle();
  bool is_stale() const;
  Instant deadline() const;
  Task<> pause();
  Task<Shares> find_owners(LogPartitions partitions, OwnShare own, Instant until);
  Task<> connect_to(const std::string& address, int32_t partition);
  PeerClient* client_of(const std::string& address);
  Task<> send_again();

  // These put the response into the client's output, while nothing else is in flight.
  Task<> collect_whole(std::string_view frame);
  template <class Request>
  Task<> collect_parts(std::string_view frame);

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
  std::deque<std::string> given_back_;
  Signal given_back_changed_;
  Task<> sending_again_;
};

}  // namespace dogear::peers
