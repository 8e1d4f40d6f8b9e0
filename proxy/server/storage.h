#pragma once

#include <expected>
#include <memory>

#include "proxy/cluster/rdkafka/client.h"
#include "proxy/config/config.h"
#include "proxy/peers/directory.h"
#include "storage/local/local_log.h"
#include "storage/memory_log.h"

namespace dogear::server {

// The log that `--storage` names, from opening to closing.
class Storage {
 public:
  // Opens and replays a local folder at once, so that a bad one is refused without waiting for the cluster.
  Storage(const config::Config& config, coordinator::Coordinator& coordinator);

  // Ties the log to the cluster. Returns an error if a retry may help, and throws if it cannot.
  std::expected<void, std::string> connect(cluster::Client& client, const std::string& cluster_id);
  void start(const cluster::Description& cluster);

  // Whether every partition has an owner. Throws if the log has failed.
  bool ready() const;

  // Whether other instances can take over this one's partitions.
  bool has_successors() const { return replicated_ && replicated_->instances().size() > 1; }
  void reload_certificates();
  void hand_over();
  void close();

  // Null in the other modes.
  storage::LocalLog* local() const { return local_.get(); }
  const peers::Directory* directory() const { return directory_ ? &*directory_ : nullptr; }

 private:
  const config::Config& config_;
  coordinator::Coordinator& coordinator_;
  std::optional<storage::MemoryLog> memory_;
  std::unique_ptr<storage::LocalLog> local_;
  std::unique_ptr<storage::ReplicatedLog> replicated_;
  std::optional<peers::Directory> directory_;
};

// `dogear log import`: moves the data folder's records into the replicated log.
void import_folder(const config::Config& config);

}  // namespace dogear::server
