// What the two logs stand on in the simulation.
#pragma once

#include <deque>

#include "storage/local/store.h"
#include "storage/log.h"
#include "storage/replicated/journal_topic.h"
#include "tests/simulation/world/model_cluster.h"
#include "tests/unit/storage/simulated_disk.h"

namespace dogear::simulation {

constexpr int32_t log_partitions = 3;

// The local log's journal, recovery and compaction, on a simulated disk. One simulated thread stands for its three.
class DiskLog final : public storage::Log {
 public:
  DiskLog(Process& process, storage::testing::SimulatedDisk& disk, const storage::Replay& replay);

  int32_t partitions() const override { return log_partitions; }
  storage::Sequence append(int32_t partition, const storage::Change& change) override;
  WriteStatus status(storage::Sequence sequence) const override;
  bool leased(int32_t /*partition*/) const override { return true; }
  Health health() const override { return process_.dead() ? Health::failed : Health::writable; }
  void on_progress(std::function<void()> listener) override { listener_ = std::move(listener); }

 private:
  void write_waiting();

  Process& process_;
  storage::Store store_;
  protocol::Buffer waiting_;
  storage::Sequence appended_ = 0;
  storage::Sequence durable_ = 0;
  std::function<void()> listener_;
  const std::unique_ptr<BackgroundThread> writer_ = process_.make_thread("log-writer");
};

// The topic under the replicated log. While there are faults, writes are lost, or land after they have been reported as
// failed. It must outlive its connections.
class LogTopic {
 public:
  explicit LogTopic(const ModelCluster& cluster) : cluster_(cluster) {}

  std::unique_ptr<storage::JournalTopic> connect(Process& process);

 private:
  class Connection;

  struct Partition {
    int64_t start = 0;
    std::deque<std::string> records;
    Signal grown;
  };

  bool reachable() const { return cluster_.state() == ModelCluster::State::up; }

  const ModelCluster& cluster_;
  std::array<Partition, log_partitions + 1> partitions_;
};

}  // namespace dogear::simulation
