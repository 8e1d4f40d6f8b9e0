#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "storage/replicated/topic_actions.h"

namespace dogear::storage {

// The Kafka topic under the replicated log. One thread at a time calls it, and no call waits for the network.
class JournalTopic {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;

    // Once for each write. With an offset, the record is there on all replicas in sync. Without, it may be anywhere,
    // or nowhere, or arrive later.
    virtual void delivered(int32_t partition, uint64_t tag, std::optional<int64_t> offset) = 0;

    // In order. Reading goes on from the first record if the next one has been deleted.
    virtual void fetched(int32_t partition, int64_t offset, std::string_view bytes) = 0;

    virtual void trimmed(int32_t partition, bool succeeded) = 0;

    // A broker has slowed this instance's writes down, to keep them within a quota.
    virtual void throttled() {}
  };

  struct Trouble {
    std::string text;       // empty if all is well
    bool replaced = false;  // the name now belongs to another topic
    bool refused = false;   // by the cluster, which is no outage that will pass
  };

  virtual ~JournalTopic() = default;

  // Those that hold changes. The topic has one more, with this number, for presence records.
  virtual int32_t partitions() const = 0;

  // `wake` is called, on any thread, when `poll` has something to give. Once this returns, the last one is not running.
  virtual void on_ready(std::function<void()> wake) = 0;
  virtual void poll(Listener& listener) = 0;

  virtual void write(int32_t partition, uint64_t tag, std::string_view bytes) = 0;
  virtual void read(int32_t partition, replicated::Reading reading) = 0;  // in place of any earlier reading
  virtual bool at_end(int32_t partition) const = 0;                       // as far as it has heard
  virtual void trim(int32_t partition, int64_t before) = 0;

  // Later writes and reads use new connections. Earlier writes are still reported, and reading goes on where it was.
  virtual void reconnect() {}

  virtual Trouble trouble() const = 0;

  void perform(int32_t partition, const replicated::TopicActions& actions);
};

}  // namespace dogear::storage
