#include "proxy/coordinator/event_log.h"

#include <algorithm>
#include <utility>

namespace dogear::coordinator {
namespace {

size_t size_of(const EventLog::Entry& entry) {
  size_t bytes = sizeof entry + entry.client_id.size() + entry.member.text.size() + entry.text.size();
  for (const EventLog::Offset& one : entry.offsets) bytes += sizeof one + one.topic.size();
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

EventLog::Events EventLog::read(const GroupId& group, uint64_t after) const {
  const std::scoped_lock lock(mutex_);
  const auto found = groups_.find(group);
  if (found == groups_.end()) return {};
  const Events& events = found->second;
  return {{std::ranges::upper_bound(events.entries, after, {}, &Entry::number), events.entries.end()},
          events.last,
          events.dropped};
}

void EventLog::clear(const GroupId& group) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = groups_.find(group); found != groups_.end()) forget(found);
}

void EventLog::forget(std::map<GroupId, Kept>::iterator events) {
  bytes_ -= size_of(events->first);
  for (const Entry& entry : events->second.entries) bytes_ -= size_of(entry);
  by_touch_.erase(events->second.touched);
  groups_.erase(events);
}

}  // namespace dogear::coordinator
