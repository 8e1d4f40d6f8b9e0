#pragma once

#include <map>
#include <set>

#include "proxy/relay/worker.h"

namespace dogear::relay {

// Members reach a local group through one broker's port, so they cannot be heard while that broker is down. This thread
// notices such an outage, and has those groups' timers stopped. Any relayed response shows that a broker is up, so only
// a quiet one is sent an ApiVersions request.
class BrokerWatch {
 public:
  explicit BrokerWatch(const Shared& shared);
  BrokerWatch(BrokerWatch&&) = delete;
  ~BrokerWatch();

 private:
  struct Watched {
    Instant heard;
    Instant used = heard;  // when a group request last came through it
    Instant asked;
    bool check_failed = false;  // the last check failed, and nothing has been heard since
    size_t next_target = 0;
    Task<> check;
  };

  Task<> run();
  bool is_silent(BrokerId id, Watched& broker);
  Task<> ask(BrokerId id, Watched& broker);
  void tell_groups();

  const Shared& shared_;
  Environment& environment_ = shared_.coordinator.environment();
  Loop loop_;
  std::map<BrokerId, Watched> watched_;
  std::set<BrokerId> silent_;
  Task<> running_;
  const std::unique_ptr<BackgroundThread> thread_ = environment_.make_thread("broker-watch");
};

}  // namespace dogear::relay
