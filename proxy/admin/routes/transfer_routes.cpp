// The routes that export and import offsets.
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "proxy/admin/files/offsets_file.h"
#include "proxy/admin/routes/import_steps.h"
#include "proxy/admin/routes/instances.h"
#include "proxy/admin/routes/offset_rows.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace coordinator;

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

json::object run_step(const Call& call, const std::string& parameters) {
  std::string query = fmt::format("as_text=true&live={}&{}", call.flag("live"), parameters);
  if (call.target.query.contains("group")) query += "&group=" + percent_encode(call.parameter("group"));
  return gather_step(import_step, call, query, call.request.body);
}

json::object import_file(const Call& call) {
  if (!call.flag("execute")) return run_step(call, "");
  for (const json::object planned = run_step(call, ""); const json::value& plan : planned.at("plans").as_array()) {
    if (plan.at("members").to_number<int64_t>() == 0 || call.flag("live")) continue;
    throw Refusal(Refusal::not_now, GroupId{plan.at("group").as_string()},
                  "it has running members; stop them, or use --live. Nothing was imported");
  }
  json::object answer;
  const auto apply = [&](int64_t batch) { answer = run_step(call, fmt::format("batch={}", batch)); };
  import_all_or_nothing(call.job, {apply, std::bind_front(take_back_everywhere, std::cref(call.services))});
  return answer;
}

// Writes the JSON by hand, since the plans are already serialized, and frees each once it is written.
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
      {"POST", "v1/offsets/import", owner, import_file, finish_import},
      import_step,
  });
  return routes;
}

}  // namespace dogear::admin
