#include "proxy/coordinator/offsets/imports.h"

#include <absl/cleanup/cleanup.h>
#include <spdlog/spdlog.h>

#include "base/may_warn.h"

namespace dogear::coordinator {

using namespace groups;

void Imports::run(const ShardAccess& access, const ImportSteps& steps) {
  const auto batch = static_cast<int64_t>(access.environment().random_number() >> 1 | 1);  // above 0
  std::unique_lock lock(mutex_);
  running_.insert(batch);
  lock.unlock();
  const absl::Cleanup end = [&] {
    lock.lock();
    running_.erase(batch);
  };
  set_open(access, batch, true);
  try {
    steps.apply(batch);
  } catch (const std::runtime_error& error) {
    try {
      steps.take_back(batch);
      set_open(access, batch, false);
    } catch (const std::runtime_error& worse) {
      throw Refusal(Refusal::unavailable, fmt::format("{}. What was imported is put back as soon as it can be: {}",
                                                      error.what(), worse.what()));
    }
    throw;
  }
  try {
    set_open(access, batch, false);
  } catch (const std::runtime_error& error) {
    throw Refusal(Refusal::unavailable,
                  fmt::format("{}. Either all groups keep their new offsets, or none does", error.what()));
  }
}

void Imports::set_open(const ShardAccess& access, int64_t batch, bool open) const {
  const LogPartitions first{shards_.partition_of({})};
  ShardAccess(access, &first).run_on_partitions_durably([&](StepContext& step, PartitionGroups& state) {
    state.set_import_open(step, batch, open);
  });
}

std::vector<int64_t> Imports::abandoned(const ShardAccess& access) {
  if (!shards_.serves(shards_.partition_of({}))) return {};
  std::vector<int64_t> batches;
  access.run_with_partition({}, [&](StepContext&, Group&, const PartitionGroups& state) {
    const std::scoped_lock lock(mutex_);
    std::ranges::set_difference(state.open_imports(), running_, std::back_inserter(batches));
  });
  return batches;
}

void Imports::take_back_abandoned(const TakeBack& take_back) {
  const ShardAccess access(shards_);
  for (const int64_t batch : abandoned(access)) {
    take_back(batch);
    set_open(access, batch, false);
    spdlog::warn("an import of offsets was cut short, and has been taken back");
  }
}

void Imports::start_recovery(TakeBack take_back) {
  const auto round = [this, on_all = std::move(take_back)](const std::stop_token&) {
    try {
      take_back_abandoned(on_all);
    } catch (const std::runtime_error& error) {
      if (may_warn())
        spdlog::warn("an import of offsets was cut short, and cannot be taken back yet: {}", error.what());
    }
    return shards_.environment().now() + std::chrono::milliseconds{250};
  };
  thread_->start(round({}), round);
}

void Imports::cancel(int64_t batch) {
  constexpr size_t max_remembered = 1000;
  const std::scoped_lock lock(mutex_);
  cancelled_.push_back(batch);
  if (cancelled_.size() > max_remembered) cancelled_.pop_front();
}

bool Imports::is_cancelled(int64_t batch) {
  const std::scoped_lock lock(mutex_);
  return std::ranges::find(cancelled_, batch) != cancelled_.end();
}

}  // namespace dogear::coordinator
