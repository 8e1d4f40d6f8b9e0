// The routes with which tests save offsets, and put them back.
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/admin/instances.h"
#include "proxy/admin/local_offsets.h"
#include "proxy/admin/plans.h"
#include "proxy/admin/snapshots.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace groups;
using shards::OffsetEdits;
using enum Route::Reach;

namespace {

Snapshots& snapshots(const Call& call) {
  if (call.services.snapshots == nullptr)
    throw ApiError(409, "snapshots are off; start dogear with --enable-faults or --ephemeral");
  return *call.services.snapshots;
}

std::optional<GroupId> group_in(const Call& call) {
  return call.target.query.contains("group") ? std::optional{GroupId{call.parameter("group")}} : std::nullopt;
}

std::string query_for(const std::optional<GroupId>& group) {
  return group ? "group=" + percent_encode(group->text) : "";
}

json::object read_step(const Call& call) { return {{"offsets", local_offsets(call, group_in(call))}}; }

// A group that the snapshot covers and lacks loses its offsets.
json::object restore_step(const Call& call) {
  const std::optional<GroupId> only = group_in(call);
  take_in_transactions(call, only);
  std::map<GroupId, std::vector<Wish>> wishes;
  call.errand.run_on_all([&](Turn&, Group& group) {
    if (!group.offsets.empty() && only.value_or(group.id) == group.id) wishes[group.id];
  });
  for (const json::value rows = json::parse(call.request.body); const json::value& row : rows.as_array()) {
    if (const GroupId id{row.at("group").as_string()}; call.errand.covers(id)) {
      wishes[id].push_back({std::string(row.at("topic").as_string()),
                            {},
                            row.at("partition").to_number<int32_t>(),
                            Wish::Kind::set,
                            row.at("offset").to_number<int64_t>(),
                            row.at("leader_epoch").to_number<int32_t>(),
                            std::string(row.at("metadata").as_string())});
    }
  }
  const json::array plans =
      import_groups(call, std::move(wishes), {.execute = true, .live = true}, OffsetEdits::Import::exactly);
  return {{"groups", plans.size()}};
}

constexpr Route read_everywhere{"GET", "v1/snapshots/read-step", between_instances, read_step};
constexpr Route restore_everywhere{"POST", "v1/snapshots/restore-step", between_instances, restore_step};

std::string name_in(const Call& call) {
  constexpr size_t longest = 1000;
  std::string name = call.parameter("name");
  if (name.empty() || name.size() > longest) throw ApiError(400, "a snapshot needs a name, of at most 1,000 bytes");
  return name;
}

ApiError no_such_snapshot(const Call& call) { return {404, "there is no snapshot " + protocol::quoted(name_in(call))}; }

json::object save(const Call& call) {
  Snapshots& all = snapshots(call);
  const std::string name = name_in(call);
  const json::array rows = gather_anew(read_everywhere, call, query_for(group_in(call)), "").at("offsets").as_array();
  Snapshots::Snapshot snapshot{group_in(call), shards::wall_clock_now(), rows.size(), json::serialize(rows)};

  const std::scoped_lock lock(all.mutex);
  size_t bytes = snapshot.rows.size();
  for (const auto& [other, one] : all.by_name) bytes += other != name ? one.rows.size() : 0;
  if (bytes > Snapshots::most_bytes || (all.by_name.size() == Snapshots::most && !all.by_name.contains(name))) {
    throw ApiError(409, "snapshots are limited to 1,000, of 256 MiB in all; delete some");
  }
  all.by_name[name] = std::move(snapshot);
  return {{"result", fmt::format("saved {} offsets", rows.size())}};
}

json::object restore_snapshot(const Call& call) {
  Snapshots& all = snapshots(call);
  std::unique_lock lock(all.mutex);
  const auto found = all.by_name.find(name_in(call));
  if (found == all.by_name.end()) throw no_such_snapshot(call);
  const Snapshots::Snapshot snapshot = found->second;
  lock.unlock();
  const json::object done = gather_anew(restore_everywhere, call, query_for(snapshot.group), snapshot.rows);
  return {{"result", fmt::format("restored the offsets of {} groups", done.at("groups").to_number<int64_t>())}};
}

json::object list(const Call& call) {
  Snapshots& all = snapshots(call);
  const std::scoped_lock lock(all.mutex);
  json::array rows;
  for (const auto& [name, one] : all.by_name) {
    rows.push_back(json::object{{"name", json_text(name)},
                                {"group", one.group ? json_text(one.group->text) : json::value()},
                                {"time_ms", json_number(one.time)},
                                {"offsets", one.offsets}});
  }
  return {{"snapshots", std::move(rows)}};
}

json::object remove(const Call& call) {
  Snapshots& all = snapshots(call);
  const std::scoped_lock lock(all.mutex);
  if (all.by_name.erase(name_in(call)) == 0) throw no_such_snapshot(call);
  return {{"result", "deleted"}};
}

}  // namespace

std::span<const Route> snapshot_routes() {
  static constexpr auto routes = std::to_array<Route>({
      {"GET", "v1/snapshots", here, list},
      {"POST", "v1/snapshots", here, save},
      {"DELETE", "v1/snapshots", here, remove},
      {"POST", "v1/snapshots/restore", here, restore_snapshot},
      read_everywhere,
      restore_everywhere,
  });
  return routes;
}

}  // namespace dogear::admin
