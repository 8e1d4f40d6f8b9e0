#include "proxy/faults/snapshots.h"

#include "base/refusal.h"

namespace dogear::faults {

namespace {

constexpr size_t max_snapshots = 1000;
constexpr size_t max_snapshot_bytes = 256 * mebibyte;  // of all

Refusal no_such_snapshot(const std::string& name) {
  return {Refusal::not_found, "there is no snapshot " + protocol::quoted(name)};
}

}  // namespace

void Snapshots::save(const std::string& name, Snapshot snapshot) {
  const std::scoped_lock lock(mutex_);
  size_t bytes = snapshot.rows.size();
  for (const auto& [other, one] : by_name_) bytes += other != name ? one.rows.size() : 0;
  if (bytes > max_snapshot_bytes || (by_name_.size() == max_snapshots && !by_name_.contains(name)))
    throw Refusal(Refusal::not_now, "snapshots are limited to 1,000, of 256 MiB in all; delete some");
  by_name_[name] = std::move(snapshot);
}

Snapshots::Snapshot Snapshots::find(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  if (!by_name_.contains(name)) throw no_such_snapshot(name);
  return by_name_.at(name);
}

void Snapshots::remove(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (by_name_.erase(name) == 0) throw no_such_snapshot(name);
}

std::map<std::string, Snapshots::Snapshot> Snapshots::list() const {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, Snapshot> all;
  for (const auto& [name, one] : by_name_) all[name] = {one.group, one.time, one.offsets};
  return all;
}

}  // namespace dogear::faults
