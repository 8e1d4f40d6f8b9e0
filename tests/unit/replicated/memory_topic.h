#pragma once

#include <limits>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "storage/replicated/journal_topic.h"

namespace dogear::testing {

// A topic in memory, which must outlive its connections. Any thread may call it.
class MemoryTopic {
 public:
  explicit MemoryTopic(int32_t partitions) : partitions_(partitions + 1) {}

  std::unique_ptr<storage::JournalTopic> connect(const std::string& name);

  // The connection's writes wait, and it hears nothing.
  void cut_off(const std::string& name);

  // Only its barriers and changes wait. Presence records come and go.
  void delay_changes(const std::string& name);

  // Ends both.
  void reconnect(const std::string& name);

  // After so many more writes of changes, all others fail.
  void fail_after(size_t writes);

  void recreate();
  size_t bytes(int32_t partition) const;

 private:
  class Connection;
  struct Partition {
    std::vector<std::string> records;
    int64_t start = 0;
  };

  mutable std::mutex mutex_;
  std::vector<Partition> partitions_;
  std::set<Connection*> connections_;
  std::set<std::string> cut_off_;
  std::set<std::string> delayed_;
  size_t writes_left_ = std::numeric_limits<size_t>::max();
};

}  // namespace dogear::testing
