#pragma once

#include <map>

#include "proxy/peers/link.h"

namespace dogear::peers {

// Pings the other instances, and tells the log how that goes. Presence records alone would take seconds to show that
// one was killed, and would never show that it cannot be reached.
class PeerWatch {
 public:
  PeerWatch(const Peers& peers, Environment& environment);
  ~PeerWatch();

 private:
  Task<> follow_instances();
  Task<> watch(std::string address);
  Task<> keep_pinging(Channel& link);

  const Peers& peers_;
  storage::ReplicatedLog& log_ = peers_.directory.log();
  Loop loop_;
  const std::unique_ptr<BackgroundThread> thread_;
};

}  // namespace dogear::peers
