// The log as a replicated topic on the cluster, which several instances share. Each partition has one owner at a time.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "storage/log.h"
#include "storage/replicated/contact.h"

namespace dogear::storage {

class JournalTopic;

// If a change is durable, so are all that were appended to its partition before it and since the last
// `StateMachine::serve`. The health is `failed` after `close`, and once the topic turns out to be replaced, half
// imported or of a newer release: `Stats::failure` says which.
class ReplicatedLog : public Log {
 public:
  struct Options {
    std::string address;  // where the other instances reach this one
    replicated::Tuning tuning;
    Environment& environment = real_environment();
    bool pings = false;  // whether `note` will tell of the other instances
  };

  struct Instance {
    std::string address;
    std::vector<int32_t> partitions;  // that it serves
    bool self = false;
    bool pings = false;  // whether it sends and answers pings, which the first release does not
  };

  struct Stats {
    uint64_t writes = 0;
    uint64_t unacknowledged_bytes = 0;
    uint64_t topic_bytes = 0;  // that a takeover of this instance's partitions would read
    uint64_t standbys = 0;     // partitions that it keeps loaded, in case their owner fails
    uint64_t takeovers = 0;
    uint64_t partitions_lost = 0;
    uint64_t compactions_done = 0;
    uint64_t compactions_failed = 0;
    std::string failure;  // the latest, until things work again
  };

  // Does nothing until `start`.
  static std::unique_ptr<ReplicatedLog> open(std::unique_ptr<JournalTopic> topic, Options options);

  // Joins the other instances and begins to take its share.
  virtual void start(StateMachine& state_machine) = 0;

  // Hands its partitions over and stops the threads, within seconds. The destructor stops without handing over.
  virtual void close() = 0;

  // The address of the other instance that serves the partition, as far as this one has heard. Only a hint: that
  // instance knows for itself. Cheap enough for every request.
  virtual std::optional<std::string> owner_of(int32_t partition) const = 0;

  // Those that are alive, this one included.
  virtual std::vector<Instance> instances() const = 0;

  // Whether the instance at that address has been given up for dead or is out of reach, and so may never answer.
  virtual bool fell_silent(const std::string& address) const = 0;

  // Whether this instance has been frozen or cut off since then, for so long that its clients may have gone on
  // through others.
  virtual bool away_since(replicated::BootInstant time) const = 0;

  // Goes up when `fell_silent` or `away_since` may have turned true.
  virtual uint64_t absences() const = 0;

  // Reports the outcome of a ping to or from another instance.
  virtual void note(replicated::Contact contact) = 0;

  // Whether this instance is reading the topic, which it tells the others in its pings.
  virtual bool reads_topic() const = 0;

  // Why clients should be sent to other instances. Empty if they need not.
  virtual std::string why_not_ready() const = 0;

  // Connects to the cluster anew, reading certificates again. Nothing in flight is lost.
  virtual void reconnect() = 0;

  virtual Stats stats() const = 0;

  // While the brokers are away the log still takes writes, but none of them is acknowledged.
  bool is_cut_off() const { return health() == Health::writable && !reads_topic() && !stats().failure.empty(); }
};

}  // namespace dogear::storage
