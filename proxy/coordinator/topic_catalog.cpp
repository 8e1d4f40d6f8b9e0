#include "proxy/coordinator/topic_catalog.h"

namespace dogear::coordinator {

using namespace std::chrono_literals;

namespace {

constexpr auto probe_interval = 50ms;
constexpr int probe_burst = 20;

// Reached only when the broker is slow to answer the probes.
constexpr auto max_answer_age = 1s;

}  // namespace

const Topic* TopicCatalog::recent(const std::string& name, Instant now) {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return nullptr;
  Entry& entry = found->second;
  if (entry.allowance < now + probe_burst * probe_interval) {
    entry.allowance = std::max(entry.allowance, now) + probe_interval;
    return nullptr;
  }
  return now < entry.topic.asked + max_answer_age ? &entry.topic : nullptr;
}

const std::string* TopicCatalog::name_of(const Uuid& id) const {
  const auto found = names_.find(id);
  return found == names_.end() ? nullptr : &found->second;
}

void TopicCatalog::learn(const Topic& topic) {
  if (topic.error == Error::unknown_topic_or_partition) return forget(topic.name);
  if (topic.error == Error::unknown_topic_id) {
    if (const std::string* name = name_of(topic.id)) forget(std::string(*name));
  }
  if (topic.error != Error::none) return;

  Entry& entry = by_name_[topic.name];
  if (topic.asked < entry.topic.asked) return;
  if (entry.topic.id != topic.id) {
    names_.erase(entry.topic.id);
    names_[topic.id] = topic.name;
  }
  entry.topic = topic;
}

void TopicCatalog::forget(const std::string& name) {
  if (auto entry = by_name_.extract(name)) names_.erase(entry.mapped().topic.id);
}

void TopicCatalog::forget_unused(Instant now) {
  absl::erase_if(by_name_, [&](const auto& one) { return one.second.topic.asked + max_answer_age < now; });
  absl::erase_if(names_, [&](const auto& one) { return !by_name_.contains(one.second); });
}

}  // namespace dogear::coordinator
