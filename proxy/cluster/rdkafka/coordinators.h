#pragma once

#include <mutex>

#include <absl/container/flat_hash_map.h>

#include "proxy/cluster/cluster.h"

namespace dogear::cluster {

class Client;

// Finds the groups' coordinators, many at a time, and remembers them. Any thread may use it.
class Coordinators {
 public:
  explicit Coordinators(Client& client) : client_(client) {}

  // In the same order. It waits for groups that have no coordinator just now.
  std::vector<Result<BrokerId>> find(std::span<const GroupId> groups, Patience patience);

  // Takes what became of a request to the group's coordinator.
  void note_failure(const GroupId& group, Error error);
  void forget_all();

 private:
  void ask(std::span<const GroupId> groups, std::span<const size_t> wanted, Patience patience,
           std::vector<Result<BrokerId>>& found);

  Client& client_;
  std::mutex mutex_;
  absl::flat_hash_map<size_t, BrokerId> known_;  // by the hash of the id, since a wrong entry only costs a retry
};

// A request to the wrong broker, or to one that is away or still loading.
inline bool lacks_coordinator(Error error) {
  return error == Error::request_timed_out || error == Error::not_coordinator ||
         error == Error::coordinator_not_available || error == Error::coordinator_load_in_progress;
}

}  // namespace dogear::cluster
