#include "proxy/coordinator/lag/upstream_groups.h"

#include "proxy/coordinator/runtime/longest_waiting.h"

namespace dogear::coordinator {

using namespace std::chrono_literals;
using groups::GroupLag;

namespace {

// The pause between two listings is this much for each group on the cluster.
constexpr auto listing_time = 500us;

// While listings fail, the groups of the last one are watched for this long, so that a broker's restart does not cost
// them their history.
constexpr auto listing_life = 1min;

// A group counts as moving while it has members, and for this long after its offsets have changed.
constexpr auto moving_time = 1min;

// A round's budgets, in offsets.
constexpr size_t moving_offsets_read = 200'000;
constexpr size_t idle_offsets_read = 20'000;
constexpr size_t upstream_group_cost = 40;  // a group's fixed cost, counted in offsets

constexpr size_t groups_per_call = 500;

// Only classic groups show their members.
std::optional<size_t> member_count(const cluster::DescribedGroup& group) {
  return group.has_members() && group.members.empty() ? std::nullopt : std::optional{group.members.size()};
}

}  // namespace

cluster::Result<void> UpstreamGroups::poll(const std::function<bool(const GroupId&)>& is_wanted) {
  cluster::Result<void> outcome;
  if (environment_.now() >= listing_due_) outcome = list(is_wanted);
  const std::vector<Row*> rows = due();
  for (size_t at = 0; at < rows.size(); at += groups_per_call) {
    const auto some = std::span(rows).subspan(at, std::min(groups_per_call, rows.size() - at));
    count_members(some);
    if (const auto read = read_offsets(some); !read) outcome = read;
  }
  return outcome;
}

cluster::Result<void> UpstreamGroups::list(const std::function<bool(const GroupId&)>& is_wanted) {
  const Instant asked = environment_.now();
  auto answer = cluster_.list_groups(cluster::Listing::all);
  std::vector<cluster::ListedGroup> listed;
  if (answer) {
    listed.swap(*answer);
    listing_due_ = asked + std::ssize(listed) * listing_time;
  } else if (asked < listing_due_ + listing_life) {
    for (const auto& [id, row] : rows_) listed.push_back(row.listed);
  }
  std::erase_if(listed, [&](const auto& one) { return !one.is_for_consumers() || !is_wanted(one.id); });
  std::map<GroupId, Row> before;  // freed after the lock
  const std::scoped_lock lock(mutex_);
  before.swap(rows_);
  for (cluster::ListedGroup& one : listed) {
    auto known = before.extract(one.id);
    Row& row = known ? rows_.insert(std::move(known)).position->second : rows_[one.id];
    if (one.state == row.listed.state && one.type == row.listed.type) continue;
    row.members = one.has_members() ? std::nullopt : std::optional<size_t>{0};
    row.listed = std::move(one);
    row.read = {};
    ++row.version;
  }
  if (!answer) return std::unexpected(answer.error());
  return {};
}

std::vector<UpstreamGroups::Row*> UpstreamGroups::due() {
  const Instant now = environment_.now();
  LongestWaiting<Row*> moving(moving_offsets_read, now, interval_);
  LongestWaiting<Row*> idle(idle_offsets_read, now, interval_);
  std::vector<Row*> rows;
  for (auto& [id, row] : rows_) {
    const bool moves = row.listed.has_members() || (row.moved != Instant{} && now < row.moved + moving_time);
    if (row.read == Instant{}) {
      rows.push_back(&row);
    } else {
      (moves ? moving : idle).offer(&row, row.read, row.offsets + upstream_group_cost);
    }
  }
  for (auto* some : {&moving, &idle}) std::ranges::copy(some->take(), std::back_inserter(rows));
  return rows;
}

void UpstreamGroups::count_members(std::span<Row* const> rows) {
  std::vector<Row*> running;
  std::vector<cluster::ListedGroup> listed;
  for (Row* row : rows) {
    if (!row->listed.has_members() || row->listed.type != "classic") continue;
    running.push_back(row);
    listed.push_back(row->listed);
  }
  const auto described = cluster_.describe_groups(listed);
  const std::scoped_lock lock(mutex_);
  for (size_t i = 0; i < running.size(); ++i) {
    const auto members = described[i] ? member_count(*described[i]) : std::nullopt;
    running[i]->version += std::exchange(running[i]->members, members) != members ? 1 : 0;
  }
}

cluster::Result<void> UpstreamGroups::read_offsets(std::span<Row* const> rows) {
  std::vector<GroupId> ids;
  ids.reserve(rows.size());
  for (const Row* row : rows) ids.push_back(row->listed.id);
  const Instant asked = environment_.now();
  cluster::Result<void> outcome;
  for (auto next = rows.begin(); const auto& offsets : cluster_.read_offsets(ids)) {
    Row& row = **next++;
    const bool first = std::exchange(row.read, asked) == Instant{};
    // A failed read must not look like a group that has caught up.
    if (!offsets && row.offsets > 0) outcome = std::unexpected(offsets.error());
    Positions positions = offsets ? positions_in(*offsets) : row.positions;
    if (positions == row.positions) continue;
    const std::scoped_lock lock(mutex_);
    row.positions.swap(positions);
    row.offsets = 0;
    for (const auto& [topic, partitions] : row.positions) row.offsets += partitions.size();
    ++row.version;
    if (!first) row.moved = asked;
  }
  return outcome;
}

UpstreamGroups::Positions UpstreamGroups::positions_in(const Offsets& offsets) {
  Positions positions;
  for (const auto& topic : offsets) {
    auto& partitions = positions[topic.name];
    partitions.reserve(topic.partitions.size());
    for (const auto& one : topic.partitions) {
      if (one.offset >= 0) partitions.emplace_back(one.index, one.offset);
    }
    std::ranges::sort(partitions);
  }
  return positions;
}

GroupLag UpstreamGroups::lag_of(const Row& row, const Positions& positions) {
  GroupLag group;
  group.id = row.listed.id;
  group.type = row.listed.type;
  group.state = row.listed.state;
  group.members = row.members;
  for (const auto& [name, partitions] : positions) {
    GroupLag::Topic& topic = group.topics.emplace_back(name);
    topic.partitions.reserve(partitions.size());
    for (const auto& [index, offset] : partitions) topic.partitions.push_back({{}, index, offset});
  }
  return group;
}

std::optional<GroupLag> UpstreamGroups::last_read(const GroupId& id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = rows_.find(id);
  return found != rows_.end() ? std::optional{lag_of(found->second, found->second.positions)} : std::nullopt;
}

std::optional<GroupLag> UpstreamGroups::read_now(const GroupId& id) const {
  const auto offsets = std::move(cluster_.read_offsets({&id, 1}, cluster::Patience::brief).front());
  if (!offsets) return last_read(id);
  {
    const std::scoped_lock lock(mutex_);
    const auto found = rows_.find(id);
    const bool listed = found != rows_.end();
    if (!listed && offsets->empty()) return std::nullopt;
    if (listed && (!offsets->empty() || found->second.offsets == 0))
      return lag_of(found->second, positions_in(*offsets));
  }
  // It may have appeared or gone since the last listing.
  const auto described = cluster_.describe_group(id).value_or(std::nullopt);
  if (!described || !described->is_for_consumers()) return std::nullopt;
  return lag_of({*described, member_count(*described)}, positions_in(*offsets));
}

}  // namespace dogear::coordinator
