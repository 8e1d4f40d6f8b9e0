#include "proxy/coordinator/mirror/pass_queue.h"

#include <algorithm>

namespace dogear::coordinator {

PassQueue::Place::Place(PassQueue& queue, Environment& environment, std::span<const GroupId> wanted, IfBusy if_busy)
    : queue_(queue), groups_(wanted.begin(), wanted.end()) {
  const auto is_busy = [this](const GroupId& id) { return is_in_earlier_pass(id); };
  std::unique_lock lock(queue.mutex_);
  own_ = queue.passes_.emplace(queue.passes_.end());
  if (if_busy == IfBusy::leave_out) std::erase_if(groups_, is_busy);
  own_->insert(groups_.begin(), groups_.end());
  while (std::ranges::any_of(groups_, is_busy)) {
    lock.unlock();
    environment.sleep_for(std::chrono::milliseconds{1});
    lock.lock();
  }
}

PassQueue::Place::~Place() {
  const std::scoped_lock lock(queue_.mutex_);
  queue_.passes_.erase(own_);
}

bool PassQueue::Place::is_in_earlier_pass(const GroupId& id) const {
  return std::any_of(queue_.passes_.begin(), own_, [&](const std::set<GroupId>& pass) { return pass.contains(id); });
}

}  // namespace dogear::coordinator
