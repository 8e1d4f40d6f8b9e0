#include "proxy/shards/recorder.h"

#include <algorithm>

#include "proxy/shards/shards.h"

namespace dogear::shards {
namespace {

size_t size_of(const Recorder::Entry& entry) {
  size_t bytes = sizeof entry + entry.client_id.size() + entry.member.text.size() + entry.text.size();
  for (const Recorder::Offset& one : entry.offsets) bytes += sizeof one + one.topic.size();
  return bytes;
}

size_t size_of(const GroupId& group) {
  constexpr size_t empty_record = 1024;  // mostly the deque's first block
  return empty_record + group.text.size();
}

}  // namespace

void Recorder::add(const GroupId& group, Entry entry) {
  const std::scoped_lock lock(mutex_);
  const auto [found, is_new] = records_.try_emplace(group);
  Kept& record = found->second;
  by_touch_.erase(std::exchange(record.touched, ++touches_));
  by_touch_.emplace(record.touched, &found->first);
  entry.number = ++record.last;
  entry.time = wall_clock_now();
  bytes_ += size_of(entry) + (is_new ? size_of(group) : 0);
  record.entries.push_back(std::move(entry));
  while (bytes_ > most_bytes && records_.size() > 1) forget(records_.find(*by_touch_.begin()->second));
  while (!record.entries.empty() && (record.entries.size() > most_of_a_group || bytes_ > most_bytes)) {
    bytes_ -= size_of(record.entries.front());
    record.entries.pop_front();
    ++record.dropped;
  }
}

Recorder::Record Recorder::read(const GroupId& group, uint64_t after) const {
  const std::scoped_lock lock(mutex_);
  const auto found = records_.find(group);
  if (found == records_.end()) return {};
  const Record& record = found->second;
  return {{std::ranges::upper_bound(record.entries, after, {}, &Entry::number), record.entries.end()},
          record.last,
          record.dropped};
}

void Recorder::clear(const GroupId& group) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = records_.find(group); found != records_.end()) forget(found);
}

void Recorder::forget(std::map<GroupId, Kept>::iterator record) {
  bytes_ -= size_of(record->first);
  for (const Entry& entry : record->second.entries) bytes_ -= size_of(entry);
  by_touch_.erase(record->second.touched);
  records_.erase(record);
}

}  // namespace dogear::shards
