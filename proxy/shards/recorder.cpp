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

}  // namespace

void Recorder::add(const GroupId& group, Entry entry) {
  const std::scoped_lock lock(mutex_);
  const auto [found, is_new] = records_.try_emplace(group);
  Record& record = found->second;
  entry.number = ++record.last;
  entry.time = wall_clock_now();
  bytes_ += size_of(entry) + (is_new ? group.text.size() : 0);
  record.entries.push_back(std::move(entry));
  while (!record.entries.empty() && (record.entries.size() > most_of_a_group || bytes_ > most_bytes)) {
    bytes_ -= size_of(record.entries.front());
    record.entries.pop_front();
    ++record.dropped;
  }
  if (!is_new || !record.entries.empty()) return;
  bytes_ -= group.text.size();
  records_.erase(found);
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
  const auto removed = records_.extract(group);
  if (!removed) return;
  bytes_ -= group.text.size();
  for (const Entry& entry : removed.mapped().entries) bytes_ -= size_of(entry);
}

}  // namespace dogear::shards
