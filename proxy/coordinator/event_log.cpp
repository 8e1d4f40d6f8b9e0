#include "proxy/coordinator/event_log.h"

#include <algorithm>
#include <utility>

namespace dogear::coordinator {
namespace {

size_t size_of(const EventLog::Entry& entry) {
  size_t bytes = sizeof entry + entry.client_id.size() + entry.member.text.size() + entry.text.size();
  for (const EventLog::Offset& one : entry.offsets) bytes += sizeof one + one.topic.size();
  for (const TopicPartition& one : entry.partitions) bytes += sizeof one + one.first.size();
  return bytes;
}

size_t size_of(const GroupId& group) {
  constexpr size_t empty_log = 1024;  // mostly the deque's first block
  return empty_log + group.text.size();
}

}  // namespace

void EventLog::add(const GroupId& group, Entry entry) {
  const std::scoped_lock lock(mutex_);
  const auto [found, is_new] = groups_.try_emplace(group);
  Kept& events = found->second;
  by_touch_.erase(std::exchange(events.touched, ++touches_));
  by_touch_.emplace(events.touched, &found->first);
  constexpr size_t max_clients = 100;
  if (entry.kind != "fault" && !entry.client_id.empty() && events.clients.size() < max_clients)
    events.clients.insert(std::hash<std::string>{}(entry.client_id));
  entry.number = ++events.last;
  entry.time = environment_.wall_clock();
  bytes_ += size_of(entry) + (is_new ? size_of(group) : 0);
  events.entries.push_back(std::move(entry));
  while (bytes_ > max_bytes && groups_.size() > 1) forget(groups_.find(*by_touch_.begin()->second));
  while (!events.entries.empty() && (events.entries.size() > max_of_a_group || bytes_ > max_bytes)) {
    bytes_ -= size_of(events.entries.front());
    events.entries.pop_front();
    ++events.dropped;
  }
}

void EventLog::add_for_client(const Entry& entry) {
  constexpr size_t max_groups = 100;
  std::vector<GroupId> chosen;
  {
    const std::scoped_lock lock(mutex_);
    size_t seen = 0;
    for (auto next = by_touch_.rbegin(); next != by_touch_.rend() && seen < max_groups; ++next, ++seen) {
      if (tests_ == Tests::one || groups_.at(*next->second).clients.contains(std::hash<std::string>{}(entry.client_id)))
        chosen.push_back(*next->second);
    }
  }
  for (const GroupId& group : chosen) add(group, entry);
}

EventLog::Events EventLog::read(const GroupId& group, uint64_t after) const {
  const std::scoped_lock lock(mutex_);
  const auto found = groups_.find(group);
  if (found == groups_.end()) return {};
  const Events& events = found->second;
  return {{std::ranges::upper_bound(events.entries, after, {}, &Entry::number), events.entries.end()},
          events.last,
          events.dropped,
          true};
}

void EventLog::clear(const GroupId& group) {
  const std::scoped_lock lock(mutex_);
  const auto found = groups_.find(group);
  if (found == groups_.end()) return;
  for (const Entry& entry : found->second.entries) bytes_ -= size_of(entry);
  static_cast<Events&>(found->second) = {};
}

void EventLog::forget(std::map<GroupId, Kept>::iterator events) {
  bytes_ -= size_of(events->first);
  for (const Entry& entry : events->second.entries) bytes_ -= size_of(entry);
  by_touch_.erase(events->second.touched);
  groups_.erase(events);
}

}  // namespace dogear::coordinator
