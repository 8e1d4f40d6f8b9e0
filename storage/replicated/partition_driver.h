#pragma once

#include <atomic>
#include <string>

#include "storage/replicated/instance_registry.h"
#include "storage/replicated/job_queues.h"
#include "storage/replicated/journal_topic.h"
#include "storage/replicated/partition.h"
#include "storage/replicated/pending_writes.h"
#include "storage/replicated/replicated_log.h"

namespace dogear::storage::replicated {

// Brings one partition to the state that the registry asks for, and keeps the state machine in step with it. It is for
// the log's thread, apart from `writes` and `leased`.
class PartitionDriver {
 public:
  // What all partitions share.
  struct Common {
    Environment& environment;
    const Tuning& tuning;
    JournalTopic& topic;
    InstanceRegistry& registry;
    JobQueues& loaders;    // with a queue for each partition
    JobQueues& compactor;  // the same
    StateMachine* state_machine = nullptr;

    std::atomic<uint64_t> unacknowledged = 0;
    ReplicatedLog::Stats stats;
    bool pieces_allowed = false;
    BootInstant quiet_until;  // an owner writes nothing before this time
    BootInstant wake_at;      // for the next step
    bool progressed = false;  // the status of some write has changed
    std::string fatal;        // why the log must stop for good; empty if it need not
  };

  PartitionDriver(Common& common, int32_t partition);

  PendingWrites& writes() { return writes_; }
  const PendingWrites& writes() const { return writes_; }
  bool leased(BootInstant now) const { return now < lease_end_.load(); }

  void step(BootInstant now);
  void delivered(uint64_t tag, std::optional<int64_t> offset, BootInstant now);
  void fetched(int64_t offset, std::string_view bytes, BootInstant now);
  void throttled(BootInstant now) { machine_.throttled(now); }

  // Stops serving. Without `tell`, the StateMachine is not called, since it may be gone.
  void close(bool tell);

  bool taken() const { return taken_; }
  bool served() const { return service_ == Service::served; }
  bool stands_by() const { return !taken_ && loaded_ && caught_up_; }
  size_t topic_bytes() const { return taken_ ? machine_.topic_bytes() : 0; }
  const std::string& refusal() const { return refusal_; }

 private:
  enum class Service { none, starting, served };

  void follow_or_take(InstanceRegistry::DesiredState desired, BootInstant now);
  size_t load();
  void compact();
  void serve(BootInstant now);
  bool waits_for_more_writes(BootInstant now);
  void acknowledge(BootInstant now);
  void give_up(BootInstant now);
  void stop_serving();
  void unload();
  void handle_end(BootInstant now);

  Common& common_;
  const int32_t partition_;
  PendingWrites writes_;
  std::atomic<BootInstant> lease_end_;

  Partition machine_;
  bool active_ = false;  // it was followed or taken, and its end has not been dealt with
  bool taken_ = false;
  bool loaded_ = false;     // the state machine holds records, or soon will
  bool caught_up_ = false;  // with the topic, at some time since then
  Service service_ = Service::none;
  BootInstant retry_at_;
  BootInstant wanted_at_;  // when the registry last had a use for it
  BootInstant owned_since_;
  BootInstant gather_until_;
  std::string refusal_;
  std::string batch_;

  // Jobs write these, so they are read only while their queue is idle.
  std::string load_failure_;
  std::optional<std::pair<Partition::Folding, std::string>> folded_;
};

}  // namespace dogear::storage::replicated
