#include "tests/unit/replicated/memory_topic.h"

#include <map>
#include <utility>

namespace dogear::testing {

class MemoryTopic::Connection final : public storage::JournalTopic {
 public:
  Connection(MemoryTopic& topic, std::string name) : topic_(topic), name_(std::move(name)) {
    const std::scoped_lock lock(topic_.mutex_);
    topic_.connections_.insert(this);
  }
  ~Connection() override {
    const std::scoped_lock lock(topic_.mutex_);
    topic_.connections_.erase(this);
  }

  int32_t partitions() const override { return static_cast<int32_t>(topic_.partitions_.size()) - 1; }
  Trouble trouble() const override { return {}; }

  bool at_end(int32_t partition) const override {
    const std::scoped_lock lock(topic_.mutex_);
    return positions_.contains(partition) &&
           positions_.at(partition) >= std::ssize(topic_.partitions_[partition].records) - 1;
  }

  void on_ready(std::function<void()> wake) override {
    const std::scoped_lock lock(topic_.mutex_);
    wake_ = std::move(wake);
  }

  void read(int32_t partition, storage::replicated::Reading reading) override {
    positions_[partition] = reading.from;
    if (reading.pace == storage::replicated::Pace::stopped) positions_.erase(partition);
    wake_();
  }

  void write(int32_t partition, uint64_t tag, std::string_view bytes) override {
    writes_.push_back({partition, tag, std::string(bytes)});
    wake_();
  }

  void trim(int32_t partition, int64_t before) override { trims_[partition] = before; }

  void poll(Listener& listener) override {
    const std::scoped_lock lock(topic_.mutex_);
    if (topic_.cut_off_.contains(name_)) return;
    for (const Write& write : std::exchange(writes_, {})) {
      if (write.partition != partitions() && topic_.delayed_.contains(name_)) {
        writes_.push_back(write);
      } else {
        listener.delivered(write.partition, write.tag, land(write));
      }
    }
    for (const auto& [partition, before] : std::exchange(trims_, {})) {
      topic_.partitions_[partition].start = std::max(topic_.partitions_[partition].start, before);
      listener.trimmed(partition, true);
    }
    for (auto& [partition, position] : positions_) {
      const auto& [records, start] = topic_.partitions_[partition];
      for (position = std::max(position, start); position < std::ssize(records); ++position) {
        listener.fetched(partition, position, records[position]);
      }
    }
  }

 private:
  struct Write {
    int32_t partition = 0;
    uint64_t tag = 0;
    std::string bytes;
  };

  std::optional<int64_t> land(const Write& write) {
    if (write.partition == partitions()) {
      for (const Connection* other : topic_.connections_) {
        if (other->wake_) other->wake_();
      }
    } else if (write.bytes.size() > renewal_bytes) {
      if (topic_.writes_left_ == 0) return std::nullopt;
      --topic_.writes_left_;
    }
    std::vector<std::string>& records = topic_.partitions_[write.partition].records;
    records.push_back(write.bytes);
    return std::ssize(records) - 1;
  }

  static constexpr size_t renewal_bytes = 10;

  MemoryTopic& topic_;
  std::string name_;
  std::function<void()> wake_;
  std::vector<Write> writes_;
  std::map<int32_t, int64_t> positions_;
  std::map<int32_t, int64_t> trims_;
};

std::unique_ptr<storage::JournalTopic> MemoryTopic::connect(const std::string& name) {
  return std::make_unique<Connection>(*this, name);
}

void MemoryTopic::cut_off(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  cut_off_.insert(name);
}

void MemoryTopic::delay_changes(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  delayed_.insert(name);
}

void MemoryTopic::reconnect(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  cut_off_.erase(name);
  delayed_.erase(name);
}

void MemoryTopic::fail_after(size_t writes) {
  const std::scoped_lock lock(mutex_);
  writes_left_ = writes;
}

void MemoryTopic::recreate() {
  const std::scoped_lock lock(mutex_);
  for (Partition& partition : partitions_) partition = {};
}

size_t MemoryTopic::bytes(int32_t partition) const {
  const std::scoped_lock lock(mutex_);
  const auto& [records, start] = partitions_[partition];
  size_t total = 0;
  for (size_t i = start; i < records.size(); ++i) total += records[i].size();
  return total;
}

}  // namespace dogear::testing
