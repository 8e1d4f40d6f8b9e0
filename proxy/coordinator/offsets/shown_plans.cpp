#include "proxy/coordinator/offsets/shown_plans.h"

#include <algorithm>

namespace dogear::coordinator {

namespace {

constexpr size_t max_plans = 1000;
constexpr size_t max_plan_bytes = size_t{128} << 20;  // of all

size_t memory_of(const EditPlan& plan) {
  size_t bytes = plan.group.text.size();
  for (const groups::PlannedChange& one : plan.changes)
    bytes += sizeof(one) + one.request.topic.size() + one.request.metadata.size() + one.request.note.size();
  return bytes;
}

}  // namespace

bool ShownPlans::keep(const EditPlan& plan, Instant now) {
  size_t bytes = memory_of(plan);
  if (bytes > max_plan_bytes) return false;
  auto copy = std::make_shared<EditPlan>(plan);
  copy->disturbance = {};
  const std::scoped_lock lock(mutex_);
  plans_.push_back({std::move(copy), now + kept_time, bytes});
  bytes = 0;
  for (const Kept& one : plans_) bytes += one.bytes;
  for (; bytes > max_plan_bytes || plans_.size() > max_plans || plans_.front().until <= now; plans_.pop_front())
    bytes -= plans_.front().bytes;
  return true;
}

std::shared_ptr<const EditPlan> ShownPlans::find(const GroupId& group, const std::string& id, Instant now) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(plans_, id, [](const Kept& one) { return std::string_view(one.plan->id); });
  return found != plans_.end() && found->plan->group == group && now < found->until ? found->plan : nullptr;
}

void ShownPlans::forget(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  plans_.remove_if([&](const Kept& one) { return one.plan->id == id; });
}

}  // namespace dogear::coordinator
