// The routes that export and import offsets.
#include <random>

#include <absl/strings/numbers.h>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "protocol/text.h"
#include "proxy/admin/group_calls.h"
#include "proxy/admin/group_reports.h"
#include "proxy/admin/instances.h"
#include "proxy/admin/local_offsets.h"
#include "proxy/admin/offsets_file.h"
#include "proxy/admin/plans.h"
#include "proxy/shards/imports.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace groups;
using shards::OffsetEdits;

namespace {

json::object export_all(const Call& call) { return {{"offsets", local_offsets(call, std::nullopt)}}; }

// It may be the cluster's.
json::object export_group(const Call& call) {
  take_in_transactions(call, call.group);
  json::array rows;
  for (const json::object group = describe_group(call); const json::value& one : group.at("offsets").as_array()) {
    if (one.at("offset").as_int64() < 0) continue;
    rows.push_back(export_row(call.group, one.at("topic").as_string(), one.at("partition").to_number<int32_t>(),
                              one.at("offset").as_int64(), one.at("leader_epoch").to_number<int32_t>(),
                              one.at("metadata").as_string()));
  }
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
  if (format != "csv") throw ApiError(400, "format must be json or csv");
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
    return OffsetsFile(call.request.body, one_group ? std::optional{call.parameter("group")} : std::nullopt);
  } catch (const std::invalid_argument& error) {
    throw ApiError(400, error.what());
  }
}

std::vector<Wish> wishes_of(const OffsetsFile& file, size_t group) {
  std::vector<Wish> wishes;
  wishes.reserve(file.count_rows(group));
  file.each_row(group, [&](OffsetRow row) {
    wishes.push_back({.topic = std::move(row.topic),
                      .partition = row.partition,
                      .value = row.offset,
                      .leader_epoch = row.leader_epoch,
                      .metadata = std::move(row.metadata),
                      .note = std::move(row.place)});
  });
  return wishes;
}

// As text a plan takes a fraction of the memory. Instances of the first release neither ask for that nor give it.
json::object plan_as_text(const json::object& plan) {
  return {{"group", plan.at("group")}, {"members", plan.at("members")}, {"text", json::serialize(plan)}};
}

// An import takes up to three steps on every instance: all groups are planned; then all are changed, under one batch
// number; and if any of that fails, the batch is undone.
json::object import_step(const Call& call) {
  OffsetEdits::Options options{.live = call.flag("live")};
  options.execute = absl::SimpleAtoi(call.parameter("batch"), &options.batch);
  if (call.flag("take_back")) {
    shards::take_back_import(call.errand, options.batch);
    return {};
  }
  const OffsetsFile file = file_in(call);
  prepare_for_groups(options, file.count_groups());
  json::object answer;
  json::array& plans = answer["plans"].emplace_array();
  for (size_t group = 0; group < file.count_groups(); ++group) {
    const GroupId id{file.group_id(group)};
    if (!call.errand.covers(id)) continue;
    json::object plan = edit_offsets(call, id, options, [&](OffsetEdits& edits) {
      return edits.import(wishes_of(file, group), OffsetEdits::Import::over);
    });
    plans.push_back(call.flag("as_text") ? plan_as_text(plan) : std::move(plan));
  }
  return answer;
}

constexpr Route step{"POST", "v1/offsets/import-step", Route::Reach::between_instances, import_step};

json::object run_step(const Call& call, const std::string& parameters) {
  std::string query = fmt::format("as_text=true&live={}&{}", call.flag("live"), parameters);
  if (call.target.query.contains("group")) query += "&group=" + percent_encode(call.parameter("group"));
  return gather_anew(step, call, query, call.request.body);
}

json::object execute_import(const Call& call) {
  std::random_device random;
  const int64_t batch = std::uniform_int_distribution<int64_t>(1)(random);
  const auto set_open = [&](bool open) {
    if (call.services.local_log != nullptr) shards::set_import_open(call.services.shards, batch, open);
  };
  set_open(true);
  try {
    json::object answer = run_step(call, fmt::format("batch={}", batch));
    set_open(false);
    return answer;
  } catch (const std::runtime_error& error) {
    try {
      run_step(call, fmt::format("batch={}&take_back=true", batch));
      set_open(false);
    } catch (const std::runtime_error& worse) {
      throw std::runtime_error(fmt::format("{}. Some groups may have been imported, and could not be put back: {}",
                                           error.what(), worse.what()));
    }
    throw;
  }
}

json::object import(const Call& call) {
  json::object answer = run_step(call, "");
  if (call.flag("execute")) {
    for (const json::value& plan : answer["plans"].as_array()) {
      if (call.flag("live") || plan.at("members").to_number<int64_t>() == 0) continue;
      throw refusal(GroupId{plan.at("group").as_string()},
                    {shards::Moves::Refusal::Kind::not_now,
                     "it has running members; stop them, or use --live. Nothing was imported"});
    }
    answer.clear();
    answer = execute_import(call);
  }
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
      {"GET", "v1/groups/*/offsets", owner, export_group, finish_export<GroupColumn::without>},
      {"POST", "v1/offsets/import", here, import, finish_import},
      step,
  });
  return routes;
}

}  // namespace dogear::admin
