#pragma once

#include <map>
#include <set>

#include "proxy/relay/worker.h"

namespace dogear::relay {

// The thread that notices when a broker through which members reach their groups stops answering, and stops those
// groups' timers. Any relayed response shows that a broker is there. Only a quiet one is sent an ApiVersions request.
class BrokerWatch {
 public:
  explicit BrokerWatch(const Shared& shared);
  BrokerWatch(BrokerWatch&&) = delete;
  ~BrokerWatch();

 private:
  struct Watched {
    Instant heard;
    Instant named = heard;  // by a request
    Instant asked;
    bool refuses = false;  // connections, since it was last heard
    size_t next_target = 0;
    Task<> question;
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
