#include "storage/replicated/pending_writes.h"

#include <algorithm>
#include <utility>

#include "storage/replicated/image.h"

namespace dogear::storage::replicated {
namespace {

constexpr size_t remembered_losses = 64;
constexpr size_t kept_capacity = 64 * kibibyte;

}  // namespace

PendingWrites::Appended PendingWrites::append(std::string_view change) {
  const std::scoped_lock lock(mutex_);
  ++appended_;
  if (!open_) {
    lose_pending();
    return {.number = appended_};
  }
  changes_ += change;
  unacknowledged_.fetch_add(change.size(), std::memory_order_relaxed);
  const bool first = !waiting_;
  if (first) waiting_ = true;
  return {appended_, first || appended_ == expected_};
}

Log::WriteStatus PendingWrites::status(uint64_t number) const {
  if (number > settled_) return Log::WriteStatus::pending;
  if (number > last_lost_ || number == 0) return Log::WriteStatus::durable;
  const std::scoped_lock lock(mutex_);
  const auto holds = [&](const auto& range) { return number >= range.first && number <= range.second; };
  return std::ranges::any_of(lost_, holds) ? Log::WriteStatus::lost : Log::WriteStatus::durable;
}

void PendingWrites::open() {
  const std::scoped_lock lock(mutex_);
  open_ = true;
}

bool PendingWrites::has_all_expected() const {
  const std::scoped_lock lock(mutex_);
  return appended_ >= expected_;
}

void PendingWrites::take(std::string& batch) {
  if (batch.capacity() > kept_capacity) release(batch);
  batch.clear();
  const std::scoped_lock lock(mutex_);
  batch.swap(changes_);
  waiting_ = false;
  taken_ = appended_;
  taken_bytes_ = batch.size();
}

bool PendingWrites::acknowledge() {
  if (taken_ <= settled_) return false;
  const std::scoped_lock lock(mutex_);
  expected_ = appended_ + (taken_ - settled_);
  unacknowledged_ -= std::exchange(taken_bytes_, 0);
  settled_ = taken_;
  return true;
}

void PendingWrites::close() {
  const std::scoped_lock lock(mutex_);
  open_ = false;
  waiting_ = false;
  unacknowledged_ -= std::exchange(taken_bytes_, 0) + changes_.size();
  release(changes_);
  lose_pending();
}

void PendingWrites::lose_pending() {
  if (settled_ == appended_) return;
  if (lost_.empty() || lost_.back().second != settled_) lost_.emplace_back(settled_ + 1, 0);
  lost_.back().second = appended_;
  if (lost_.size() > remembered_losses) {
    // To call a durable change lost is safe, and the other way round is not.
    lost_[1].first = lost_[0].first;
    lost_.pop_front();
  }
  last_lost_ = appended_;  // first, because `status` reads it second
  settled_ = appended_;
}

}  // namespace dogear::storage::replicated
