// The routes with which tests save offsets, and put them back.
#include <absl/strings/numbers.h>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "proxy/admin/routes/import_steps.h"
#include "proxy/admin/routes/instances.h"
#include "proxy/admin/routes/offset_rows.h"
#include "proxy/faults/snapshots.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace coordinator;
using faults::Snapshots;
using enum Route::Reach;

namespace {

Snapshots& snapshots(const Call& call) {
  if (call.services.snapshots == nullptr)
    throw Refusal(Refusal::not_now, "snapshots are off; start dogear with --enable-faults or --ephemeral");
  return *call.services.snapshots;
}

std::string query_for(const std::optional<GroupId>& group) {
  return group ? "group=" + percent_encode(group->text) : "";
}

json::object read_step(const Call& call) { return {{"offsets", local_offset_rows(call, call.group_parameter())}}; }

json::object restore_step(const Call& call) {
  std::map<GroupId, std::vector<groups::OffsetChange>> offsets;
  for (const json::value rows = json::parse(call.request.body); const json::value& row : rows.as_array()) {
    offsets[GroupId{row.at("group").as_string()}].push_back(
        {.topic = std::string(row.at("topic").as_string()),
         .partition = row.at("partition").to_number<int32_t>(),
         .value = row.at("offset").to_number<int64_t>(),
         .leader_epoch = row.at("leader_epoch").to_number<int32_t>(),
         .metadata = std::string(row.at("metadata").as_string())});
  }
  int64_t batch = 0;
  std::ignore = absl::SimpleAtoi(call.parameter("batch"), &batch);  // an earlier release gives none
  return {{"groups", replace_offsets(call.job, std::move(offsets), call.group_parameter(), batch)}};
}

constexpr Route read_everywhere{"GET", "v1/snapshots/read-step", between_instances, read_step};
constexpr Route restore_everywhere{"POST", "v1/snapshots/restore-step", between_instances, restore_step};

json::object restore_all_or_nothing(const Call& call) {
  json::object restored;
  const auto apply = [&](int64_t batch) {
    const std::string query = fmt::format("batch={}&{}", batch, query_for(call.group_parameter()));
    restored = gather_step(restore_everywhere, call, query, call.request.body);
  };
  import_all_or_nothing(call.job, {apply, std::bind_front(take_back_everywhere, std::cref(call.services))});
  return restored;
}

constexpr Route restore_as_import{"POST", "v1/snapshots/import-step", owner_step, restore_all_or_nothing};

std::string name_in(const Call& call) {
  constexpr size_t longest = 1000;
  std::string name = call.parameter("name");
  if (name.empty() || name.size() > longest)
    throw Refusal(Refusal::invalid, "a snapshot needs a name, of at most 1,000 bytes");
  return name;
}

json::object save(const Call& call) {
  Snapshots& all = snapshots(call);
  const std::string name = name_in(call);
  const json::array rows =
      gather_step(read_everywhere, call, query_for(call.group_parameter()), "").at("offsets").as_array();
  all.save(name, {call.group_parameter(), call.job.environment.wall_clock(), rows.size(), json::serialize(rows)});
  return {{"result", fmt::format("saved {} offsets", rows.size())}};
}

json::object restore_snapshot(const Call& call) {
  Snapshots& all = snapshots(call);
  const Snapshots::Snapshot snapshot = all.find(name_in(call));
  const json::object restored = gather_step(restore_as_import, call, query_for(snapshot.group), snapshot.rows);
  return {{"result", fmt::format("restored the offsets of {} groups", restored.at("groups").to_number<int64_t>())}};
}

json::object list(const Call& call) {
  json::array rows;
  for (const auto& [name, one] : snapshots(call).list()) {
    rows.push_back(json::object{{"name", json_text(name)},
                                {"group", one.group ? json_text(one.group->text) : json::value()},
                                {"time_ms", json_number(one.time)},
                                {"offsets", one.offsets}});
  }
  return {{"snapshots", std::move(rows)}};
}

json::object remove(const Call& call) {
  Snapshots& all = snapshots(call);
  all.remove(name_in(call));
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
      restore_as_import,
  });
  return routes;
}

}  // namespace dogear::admin
