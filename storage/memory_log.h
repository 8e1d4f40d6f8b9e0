#pragma once

#include "storage/log.h"

namespace dogear::storage {

// Keeps nothing, so every change is as durable as it will ever be. For `--ephemeral`.
class MemoryLog final : public Log {
 public:
  explicit MemoryLog(int32_t partitions) : partitions_(partitions) {}

  int32_t partitions() const override { return partitions_; }
  Sequence append(int32_t /*partition*/, const Change& /*change*/) override { return 0; }
  WriteStatus status(Sequence /*sequence*/) const override { return WriteStatus::durable; }
  bool leased(int32_t /*partition*/) const override { return true; }
  Health health() const override { return Health::writable; }
  void on_progress(std::function<void()> /*listener*/) override {}

 private:
  int32_t partitions_;
};

}  // namespace dogear::storage
