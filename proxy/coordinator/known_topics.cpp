#include "proxy/coordinator/known_topics.h"

#include "protocol/messages/topics.h"

namespace dogear::coordinator {
namespace {

constexpr std::chrono::minutes unused_topic_time{10};

}  // namespace

std::optional<Topic> KnownTopics::find(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? std::optional{found->second} : std::nullopt;
}

std::optional<Topic> KnownTopics::find(const Uuid& id) {
  const std::scoped_lock lock(mutex_);
  const auto found = names_.find(id);
  return found != names_.end() ? std::optional{by_name_.at(found->second)} : std::nullopt;
}

void KnownTopics::learn(const Topic& topic) {
  if (!confirm(topic.error, topic.name, topic.id)) note_change(topic.asked - Instant::duration{1});
  if (topic.error != Error::none) return;
  const std::scoped_lock lock(mutex_);
  Topic& known = by_name_[topic.name];
  names_.erase(known.id);
  known = {.name = topic.name, .id = topic.id, .partitions = topic.partitions, .asked = topic.asked};
  if (!topic.id.empty()) names_[topic.id] = topic.name;

  if (topic.asked < tidied_ + unused_topic_time) return;
  tidied_ = topic.asked;
  absl::erase_if(by_name_, [&](const auto& one) { return one.second.asked + unused_topic_time < topic.asked; });
  absl::erase_if(names_, [&](const auto& one) { return !by_name_.contains(one.second); });
  absl::erase_if(doubts_, [&](const auto& one) { return !by_name_.contains(one.first); });
}

void KnownTopics::see_metadata(std::string_view topics, protocol::Format format, Instant now) {
  if (format.version == 0) return note_change(now);
  try {
    protocol::each_topic_in_metadata(topics, format, [&](Error error, std::string_view name, const Uuid& id) {
      if (!confirm(error, name, id)) note_change(now);
      if (error == Error::none && id.empty()) note_doubt(name, now);
    });
  } catch (const protocol::Malformed&) {
    note_change(now);  // the response is the client's to judge
  }
}

void KnownTopics::note_change(Instant time) {
  const std::scoped_lock lock(mutex_);
  changed_ = std::max(changed(), time);
}

void KnownTopics::note_doubt(std::string_view name, Instant now) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_name_.find(absl::string_view(name.data(), name.size()));
  if (found == by_name_.end()) return;
  last_doubt_ = doubts_[found->first] = std::max(now, last_doubt_.load());
}

bool KnownTopics::is_in_doubt(const Topic& topic) {
  if (topic.asked > last_doubt_.load()) return false;
  const std::scoped_lock lock(mutex_);
  const auto found = doubts_.find(topic.name);
  return found != doubts_.end() && topic.asked <= found->second;
}

bool KnownTopics::confirm(Error error, std::string_view name, const Uuid& id) {
  const std::scoped_lock lock(mutex_);
  if (const auto named = names_.find(id); error == Error::unknown_topic_id && named != names_.end())
    name = named->second;
  const auto found = by_name_.find(absl::string_view(name.data(), name.size()));
  if (found == by_name_.end()) return true;
  const bool gone = error == Error::unknown_topic_or_partition || error == Error::unknown_topic_id;
  if (!gone && (id.empty() || id == found->second.id)) return true;
  names_.erase(found->second.id);
  by_name_.erase(found);
  return false;
}

}  // namespace dogear::coordinator
