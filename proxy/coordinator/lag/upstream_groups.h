#pragma once

#include <functional>
#include <mutex>

#include "base/environment.h"
#include "proxy/cluster/cluster.h"
#include "proxy/groups/lag/lag.h"

namespace dogear::coordinator {

// The groups that stay with the cluster, and their offsets as they were last read. One thread polls; any may look.
class UpstreamGroups {
 public:
  UpstreamGroups(const Environment& environment, cluster::Cluster& cluster, std::chrono::milliseconds interval)
      : environment_(environment), cluster_(cluster), interval_(interval) {}

  // Reads those that are due. `is_wanted` says whether a listed group is one for this instance to watch.
  cluster::Result<void> poll(const std::function<bool(const GroupId&)>& is_wanted);

  void list_soon() { listing_due_ = std::min(listing_due_, environment_.now()); }

  // For the thread that polls. `visit` takes each one's id, its number of offsets, and a number that rises when it
  // changes.
  void each(auto visit) const {
    for (const auto& [id, row] : rows_) visit(id, row.offsets, row.version);
  }

  // Both give the group's state and offsets, but not its lag. `read_now` asks the cluster, and blocks for a moment.
  std::optional<groups::GroupLag> last_read(const GroupId& id) const;
  std::optional<groups::GroupLag> read_now(const GroupId& id) const;

 private:
  using Positions = std::map<std::string, std::vector<std::pair<int32_t, int64_t>>>;

  struct Row {
    cluster::ListedGroup listed;
    std::optional<size_t> members;
    Positions positions;
    size_t offsets = 0;
    int64_t version = 0;
    Instant read;
    Instant moved;
  };

  cluster::Result<void> list(const std::function<bool(const GroupId&)>& is_wanted);
  std::vector<Row*> due();
  cluster::Result<void> read_offsets(std::span<Row* const> rows);
  void count_members(std::span<Row* const> rows);
  static Positions positions_in(const Offsets& offsets);
  static groups::GroupLag lag_of(const Row& row, const Positions& positions);

  const Environment& environment_;
  cluster::Cluster& cluster_;
  const std::chrono::milliseconds interval_;
  Instant listing_due_;

  // Only the thread that polls changes these, so it reads them without the lock.
  mutable std::mutex mutex_;
  std::map<GroupId, Row> rows_;
};

}  // namespace dogear::coordinator
