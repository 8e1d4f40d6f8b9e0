#pragma once

#include <map>
#include <set>
#include <thread>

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
    Instant heard = Instant::clock::now();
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
  Loop loop_;
  std::map<BrokerId, Watched> watched_;
  std::set<BrokerId> silent_;
  Task<> running_;
  std::thread thread_;
};

}  // namespace dogear::relay
