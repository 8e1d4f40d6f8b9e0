#include "proxy/admin/routes/import_steps.h"

#include <absl/strings/numbers.h>
#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "proxy/admin/files/offsets_file.h"
#include "proxy/admin/routes/instances.h"
#include "proxy/admin/routes/offset_rows.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace coordinator;
using groups::OffsetChange;

namespace {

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

// A serialized plan takes a fraction of the memory of a parsed one. Instances of the first release neither ask for
// this form nor return it, so readers must accept both.
json::object plan_as_text(const json::object& plan) {
  return {{"group", plan.at("group")}, {"members", plan.at("members")}, {"text", json::serialize(plan)}};
}

}  // namespace

json::object take_import_step(const Call& call) {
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

void take_back_everywhere(const Services& services, int64_t batch) {
  gather_background_step(import_step, services, fmt::format("batch={}&take_back=true", batch));
}

}  // namespace dogear::admin
