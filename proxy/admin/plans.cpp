#include "proxy/admin/plans.h"

#include "proxy/admin/group_calls.h"
#include "proxy/shards/lag_watch.h"

namespace dogear::admin {

namespace json = boost::json;
using shards::OffsetEdits;

namespace {

json::object report(const GroupId& group, const OffsetEdits::Plan& plan, bool executed) {
  json::array changes;
  for (const groups::PlannedChange& one : plan.changes) {
    changes.push_back(json::object{{"topic", json_text(one.wish.topic)},
                                   {"partition", one.wish.partition},
                                   {"current", or_null(one.current)},
                                   {"new", or_null(one.wanted)},
                                   {"note", json_text_or_null(one.wish.note)}});
  }
  json::value undoes;
  if (plan.undone) {
    const auto& [number, event] = *plan.undone;
    undoes = json::object{{"number", number},
                          {"kind", name_of(event.head.kind())},
                          {"time_ms", json_number(event.head.time)},
                          {"by", json_text_or_null(event.by)}};
  }
  return {{"group", json_text(group.text)}, {"action", name_of(plan.kind)}, {"executed", executed},
          {"members", plan.members},        {"undoes", std::move(undoes)},  {"changes", std::move(changes)}};
}

}  // namespace

json::object edit_offsets(const Call& call, const GroupId& group, OffsetEdits::Options options,
                          const std::function<OffsetEdits::Plan(OffsetEdits&)>& edit) {
  // A transaction that has just committed is where a shift starts from, and what an undo must bring back.
  call.services.mirror.passes().resolve_transactions(call.errand, {&group, 1});
  options.by = call.request.caller;
  OffsetEdits edits(call.errand, moves(call), call.services.client, group, options);
  try {
    const OffsetEdits::Plan plan = edit(edits);
    if (options.execute) call.services.lag.hurry();
    return report(group, plan, options.execute);
  } catch (const OffsetEdits::Refused& refused) {
    throw refusal(group, {refused.kind, refused.what()});
  }
}

void prepare_for_groups(OffsetEdits::Options& options, size_t count) {
  constexpr size_t few_groups = 10;  // are asked about one by one
  if (count > few_groups) options.listing = std::make_shared<shards::Moves::Listing>();
}

json::array import_groups(const Call& call, std::map<GroupId, std::vector<groups::Wish>> wishes,
                          OffsetEdits::Options options, OffsetEdits::Import how) {
  prepare_for_groups(options, wishes.size());
  json::array plans;
  for (auto& [group, wanted] : wishes) {
    plans.push_back(
        edit_offsets(call, group, options, [&](OffsetEdits& edits) { return edits.import(std::move(wanted), how); }));
  }
  return plans;
}

}  // namespace dogear::admin
