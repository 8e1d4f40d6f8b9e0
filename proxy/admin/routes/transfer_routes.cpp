// The routes that export and import offsets.

#include <absl/strings/numbers.h>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "proxy/admin/files/offsets_file.h"
#include "proxy/admin/routes/instances.h"
#include "proxy/admin/routes/offset_rows.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace coordinator;
using groups::OffsetChange;

namespace {

json::object export_all(const Call& call) { return {{"offsets", local_offset_rows(call, std::nullopt)}}; }

json::object export_one(const Call& call) {
  json::array rows;
  add_offset_rows(export_group(call.job, call.group), rows);
  return {{"offsets", std::move(rows)}};
}

template <GroupColumn column>
HttpResponse finish_export(const Call& call, json::object answer) {
  json::array& offsets = answer["offsets"].as_array();
  std::ranges::sort(offsets, {}, [](const json::value& row) {
    return std::tuple<std::string_view, std::string_view, int64_t>{
        row.at("group").as_string(), row.at("topic").as_string(), row.at("partition").as_int64()};
  });
  const std::string format = call.parameter("format");
  if (format.empty() || format == "json") return json_response(answer);
  if (format != "csv") throw Refusal(Refusal::invalid, "format must be json or csv");
  std::vector<OffsetRow> rows;
  rows.reserve(offsets.size());
  for (const json::value& one : offsets) {
    rows.push_back({std::string(one.at("group").as_string()), std::string(one.at("topic").as_string()),
                    one.at("partition").to_number<int32_t>(), one.at("offset").as_int64()});
  }
  return {200, write_offsets_csv(rows, column), "text/csv; charset=utf-8"};
}

OffsetsFile file_in(const Call& call) {
  try {
    const bool one_group = call.target.query.contains("group");
    return {call.request.body, one_group ? std::optional{call.parameter("group")} : std::nullopt};
  } catch (const std::invalid_argument& error) {
    throw Refusal(Refusal::invalid, error.what());
  }
}

std::vector<OffsetChange> changes_of(const OffsetsFile& file, size_t group) {
  std::vector<OffsetChange> requested;
  requested.reserve(file.count_rows(group));
  file.each_row(group, [&](OffsetRow row) {
    requested.push_back({.topic = std::move(row.topic),
                         .partition = row.partition,
                         .value = row.offset,
                         .leader_epoch = row.leader_epoch,
                         .metadata = std::move(row.metadata),
                         .note = std::move(row.place)});
  });
  return requested;
}

// As text a plan takes a fraction of the memory. Instances of the first release neither ask for that nor give it.
json::object plan_as_text(const json::object& plan) {
  return {{"group", plan.at("group")}, {"members", plan.at("members")}, {"text", json::serialize(plan)}};
}

// An import takes up to three steps on every instance: all groups are planned; then all are changed, under one batch
// number; and if any of that fails, the batch is undone.
json::object import_step(const Call& call) {
  EditOptions options{.live = call.flag("live")};
  options.execute = absl::SimpleAtoi(call.parameter("batch"), &options.batch);
  if (call.flag("take_back")) {
    take_back_import(call.job, options.batch);
    return {};
  }
  const OffsetsFile file = file_in(call);
  Import import{.changes_of = [&](size_t group) { return changes_of(file, group); }};
  for (size_t group = 0; group < file.count_groups(); ++group) import.groups.emplace_back(file.group_id(group));
  json::object answer;
  json::array& plans = answer["plans"].emplace_array();
  import_offsets(call.job, import, options, [&](const EditPlan& plan) {
    plans.push_back(call.flag("as_text") ? plan_as_text(plan_row(plan)) : plan_row(plan));
  });
  return answer;
}

constexpr Route step{"POST", "v1/offsets/import-step", Route::Reach::between_instances, import_step};

json::object run_step(const Call& call, const std::string& parameters) {
  std::string query = fmt::format("as_text=true&live={}&{}", call.flag("live"), parameters);
  if (call.target.query.contains("group")) query += "&group=" + percent_encode(call.parameter("group"));
  return gather_anew(step, call, query, call.request.body);
}

json::object import_file(const Call& call) {
  if (!call.flag("execute")) return run_step(call, "");
  const auto find_running_group = [&]() -> std::optional<GroupId> {
    for (const json::object planned = run_step(call, ""); const json::value& plan : planned.at("plans").as_array()) {
      if (plan.at("members").to_number<int64_t>() > 0) return GroupId{plan.at("group").as_string()};
    }
    return std::nullopt;
  };
  json::object answer;
  const auto apply = [&](int64_t batch) { answer = run_step(call, fmt::format("batch={}", batch)); };
  const auto take_back = [&](int64_t batch) { run_step(call, fmt::format("batch={}&take_back=true", batch)); };
  import_all_or_nothing(call.job, {find_running_group, apply, take_back}, call.flag("live"));
  return answer;
}

HttpResponse finish_import(const Call& call, json::object answer) {
  std::ranges::sort(answer["plans"].as_array(), {},
                    [](const json::value& plan) { return std::string_view(plan.at("group").as_string()); });
  std::string body = R"({"plans":[)";
  for (std::string_view comma; json::value & plan : answer["plans"].as_array()) {
    body += std::exchange(comma, ",");
    const json::value* text = plan.as_object().if_contains("text");
    body += text != nullptr ? std::string(text->as_string()) : json::serialize(plan);
    plan = nullptr;
  }
  body += fmt::format("],\"executed\":{}}}\n", call.flag("execute"));
  return {200, std::move(body), "application/json"};
}

using enum Route::Reach;

}  // namespace

std::span<const Route> transfer_routes() {
  static constexpr auto routes = std::to_array<Route>({
      {"GET", "v1/offsets", everywhere, export_all, finish_export<GroupColumn::with>},
      {"GET", "v1/groups/*/offsets", owner, export_one, finish_export<GroupColumn::without>},
      {"POST", "v1/offsets/import", here, import_file, finish_import},
      step,
  });
  return routes;
}

}  // namespace dogear::admin
