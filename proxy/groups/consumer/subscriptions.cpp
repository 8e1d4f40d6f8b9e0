#include "proxy/groups/consumer/subscriptions.h"

#include <algorithm>

#include "proxy/groups/common/counts.h"
#include "proxy/groups/common/sizes.h"
#include "storage/records/key_value.h"

namespace dogear::groups {

using namespace std::chrono_literals;
using storage::ResolvedRegexRecord;

namespace {

constexpr auto topic_interval = 500ms;

// Resolving a pattern lists every topic, which is done less often the more there are.
std::chrono::milliseconds pattern_interval(size_t partitions) {
  return std::min<std::chrono::milliseconds>(3s + partitions * 1ms, 5min);
}

// How long an overdue pattern waits for the member that resolved it last, before another may. It is the brokers'
// default limit on the heartbeat interval.
constexpr auto resolver_timeout = 15s;

}  // namespace

std::vector<std::string> as_set(std::vector<std::string> names) {
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

Subscriptions::Topic& Subscriptions::topic_named(const std::string& name) {
  const auto [topic, is_new] = topics_.try_emplace(name);
  if (is_new) bytes_ += listed_bytes(name);
  return topic->second;
}

size_t Subscriptions::record_bytes(const std::string& regex, const std::vector<std::string>& matches) const {
  size_t bytes = record_bytes(regex);
  for (const std::string& name : matches) bytes += listed_bytes(name);
  return bytes;
}

size_t Subscriptions::growth(const MetadataSnapshot& snapshot) const {
  size_t bytes = 0;
  for (const auto& [name, shape] : snapshot.topics) {
    const auto known = topics_.find(name);
    if (known == topics_.end()) bytes += listed_bytes(name);
    if (shape && (known == topics_.end() || !known->second.shape)) bytes += record_bytes(name);
  }
  if (snapshot.regex.empty()) return bytes;
  const auto known = patterns_.find(snapshot.regex);
  const size_t before = known != patterns_.end() ? record_bytes(snapshot.regex, known->second.topics) : 0;
  return bytes + std::max(record_bytes(snapshot.regex, snapshot.matches), before) - before;
}

void Subscriptions::apply(const std::string& name, const std::optional<TopicShape>& shape) {
  Topic& topic = topic_named(name);
  if (topic.shape) {
    names_.erase(topic.shape->id);
    bytes_ -= record_bytes(name);
  }
  topic.shape = shape;
  if (!shape) return;
  names_[shape->id] = name;
  bytes_ += record_bytes(name);
}

void Subscriptions::apply(const std::string& regex, std::optional<ResolvedRegexRecord> record) {
  if (const auto old = patterns_.find(regex); old != patterns_.end()) bytes_ -= record_bytes(regex, old->second.topics);
  if (record) {
    bytes_ += record_bytes(regex, record->topics);
    patterns_[regex].topics = std::move(record->topics);
  } else {
    patterns_.erase(regex);
  }
}

void Subscriptions::set_shape(StepContext& step, const std::string& name, const std::optional<TopicShape>& shape) {
  shape ? storage::add_value(step.effects.change, *shape, group_, name)
        : storage::add_tombstone<TopicShape>(step.effects.change, group_, name);
  apply(name, shape);
}

void Subscriptions::set_matches(StepContext& step, const std::string& regex, std::vector<std::string> topics) {
  ResolvedRegexRecord record{.topics = std::move(topics), .resolved = step.wall_clock};
  storage::add_value(step.effects.change, record, group_, regex);
  apply(regex, std::move(record));
}

void Subscriptions::count(const Subscriber& subscriber, int change) {
  for (const std::string& name : subscriber.topics) adjust(by_name_, name, change);
  if (subscriber.regex && !subscriber.regex->empty()) adjust(by_regex_, *subscriber.regex, change);
}

void Subscriptions::add_to_query(Instant now, const MemberId& member, const Subscriber& subscriber,
                                 MetadataQuery& query) const {
  for (const auto* names : {&subscriber.topics, &matches_of(subscriber)}) {
    for (const std::string& name : *names) {
      const auto found = topics_.find(name);
      if (found == topics_.end() || now >= found->second.checked + topic_interval) query.topics.push_back(name);
    }
  }
  const std::string regex = subscriber.regex.value_or("");
  const auto found = patterns_.find(regex);
  if (found == patterns_.end() ||
      now >= found->second.due + (found->second.resolver == member ? 0s : resolver_timeout)) {
    query.regex = regex;
  }
}

bool Subscriptions::learn_topics(StepContext& step, const MetadataSnapshot& snapshot) {
  bool changed = false;
  for (auto [name, shape] : snapshot.topics) {
    Topic& known = topic_named(name);
    if (snapshot.asked < known.checked) continue;
    known.checked = snapshot.asked;
    // Topics never shrink, so the broker that said so lags.
    if (shape && known.shape && shape->id == known.shape->id) {
      shape->partitions = std::max(shape->partitions, known.shape->partitions);
    }
    if (shape == known.shape) continue;
    set_shape(step, name, shape);
    changed = true;
  }
  return changed;
}

bool Subscriptions::learn_matches(StepContext& step, const MemberId& member, const MetadataSnapshot& snapshot) {
  if (!by_regex_.contains(snapshot.regex)) return false;
  const auto known = patterns_.find(snapshot.regex);
  const bool changed = known == patterns_.end() || known->second.topics != snapshot.matches;
  if (changed) set_matches(step, snapshot.regex, snapshot.matches);
  Pattern& pattern = patterns_.at(snapshot.regex);
  pattern.resolver = member;
  pattern.due = snapshot.asked + pattern_interval(snapshot.partitions_listed);
  return changed;
}

void Subscriptions::forget_unused_regexes(StepContext& step) {
  std::erase_if(patterns_, [&](const auto& one) {
    if (by_regex_.contains(one.first)) return false;
    storage::add_tombstone<ResolvedRegexRecord>(step.effects.change, group_, one.first);
    bytes_ -= record_bytes(one.first, one.second.topics);
    return true;
  });
}

void Subscriptions::forget_unused(StepContext& step, const std::function<bool(const Uuid&)>& held) {
  for (auto next = topics_.begin(); next != topics_.end();) {
    const auto one = next++;
    const std::optional<TopicShape>& shape = one->second.shape;
    if (includes(one->first) || (shape && held(shape->id))) continue;
    if (shape) set_shape(step, one->first, std::nullopt);
    bytes_ -= listed_bytes(one->first);
    topics_.erase(one);
  }
}

void Subscriptions::erase(StepContext& step) const {
  for (const auto& [regex, pattern] : patterns_) {
    storage::add_tombstone<ResolvedRegexRecord>(step.effects.change, group_, regex);
  }
  for (const auto& [name, topic] : topics_) {
    if (topic.shape) storage::add_tombstone<TopicShape>(step.effects.change, group_, name);
  }
}

bool Subscriptions::includes(const std::string& topic) const {
  return by_name_.contains(topic) || std::ranges::any_of(patterns_, [&](const auto& one) {
           return std::ranges::binary_search(one.second.topics, topic);
         });
}

const TopicShape* Subscriptions::shape_of(const std::string& topic) const {
  const auto found = topics_.find(topic);
  return found != topics_.end() && found->second.shape ? &*found->second.shape : nullptr;
}

const std::string* Subscriptions::name_of(const Uuid& id) const {
  const auto found = names_.find(id);
  return found == names_.end() ? nullptr : &found->second;
}

Partitions Subscriptions::by_id(const std::vector<protocol::NamedPartitions>& topics) const {
  Partitions partitions;
  for (const protocol::NamedPartitions& topic : topics) {
    const TopicShape* shape = shape_of(topic.name);
    if (shape == nullptr) continue;
    for (const int32_t index : topic.partitions) partitions.push_back({shape->id, index});
  }
  std::ranges::sort(partitions);
  return partitions;
}

std::vector<protocol::NamedPartitions> Subscriptions::by_name(const Partitions& partitions) const {
  std::vector<protocol::NamedPartitions> topics;
  for (protocol::TopicPartitions& topic : by_topic(partitions)) {
    if (const std::string* name = name_of(topic.topic)) topics.push_back({*name, std::move(topic.partitions)});
  }
  return topics;
}

std::vector<const TopicShape*> Subscriptions::shapes_of(const Subscriber& subscriber) const {
  std::vector<const TopicShape*> shapes;
  for (const auto* names : {&subscriber.topics, &matches_of(subscriber)}) {
    for (const std::string& name : *names) {
      if (const TopicShape* shape = shape_of(name)) shapes.push_back(shape);
    }
  }
  std::ranges::sort(shapes, {}, &TopicShape::id);
  shapes.erase(std::ranges::unique(shapes).begin(), shapes.end());
  return shapes;
}

const std::vector<std::string>& Subscriptions::matches_of(const Subscriber& subscriber) const {
  static const std::vector<std::string> none;
  const auto found = subscriber.regex ? patterns_.find(*subscriber.regex) : patterns_.end();
  return found == patterns_.end() ? none : found->second.topics;
}

}  // namespace dogear::groups
