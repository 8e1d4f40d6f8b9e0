// Applying a plan that was shown earlier, and the operations that make such plans.
#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/coordinator/offsets/offset_edits.h"
#include "proxy/coordinator/offsets/shown_plans.h"

namespace dogear::coordinator {

using namespace groups;

namespace {

EditPlan keep_for_apply(const Job& job, EditPlan plan) {
  if (plan.executed) return plan;
  plan.id = fmt::format("{:016x}", job.environment.random_number());
  if (!job.plans.keep(plan, job.environment.now())) plan.id.clear();
  return plan;
}

std::string offset_text(const std::optional<int64_t>& offset) { return offset ? std::to_string(*offset) : "none"; }

// Running members go on committing while the operator reads the plan. That invalidates a forward move only once they
// have passed its target, since it would then make them repeat records, which the plan did not show.
bool still_holds(const EditPlan& shown, const PlannedChange& then, const PlannedChange& now) {
  if (now.current == then.current) return true;
  const bool goes_back = then.wanted < then.current;
  return shown.members > 0 && now.current > then.current && (goes_back || now.current <= then.wanted);
}

// What differs from the plan that was shown, or empty.
std::string difference(const EditPlan& shown, const EditPlan& now) {
  if (now.last_edit != shown.last_edit) return "its offsets have been edited";
  if (now.members > 0 && shown.members == 0) return "it has running members now";
  if (now.changes.size() != shown.changes.size()) return "one of its topics has been deleted";
  for (size_t i = 0; i < now.changes.size(); ++i) {
    const PlannedChange& then = shown.changes[i];
    const PlannedChange& one = now.changes[i];
    const bool is_lost = one.request.is_outside_log && !then.request.is_outside_log;
    if (one.wanted == then.wanted && !is_lost && still_holds(shown, then, one)) continue;
    const std::string place =
        fmt::format("partition {} of topic {}", one.request.partition, protocol::quoted(one.request.topic));
    if (is_lost || still_holds(shown, then, one))
      return fmt::format("offset {} is no longer in the log of {}", offset_text(then.wanted), place);
    return fmt::format("{} has moved from {} to {}, and the plan would put it at {}", place, offset_text(then.current),
                       offset_text(one.current), offset_text(then.wanted));
  }
  return {};
}

}  // namespace

EditPlan OffsetEdits::apply(const EditPlan& shown) {
  const Check check = [&](const EditPlan& now) {
    if (const std::string found = difference(shown, now); !found.empty())
      throw Refusal(Refusal::not_now, id_,
                    fmt::format("it has changed since the plan was made: {}; nothing was done", found));
  };
  if (shown.kind == History::Kind::undo) return undo(check);

  std::vector<OffsetChange> requested;
  for (const PlannedChange& one : shown.changes) {
    OffsetChange& change = requested.emplace_back(one.request);
    // Only an offset that was asked for by name makes a consumer that is there already start again.
    const bool stays = change.kind != OffsetChange::Kind::set && one.wanted == one.current;
    if (one.wanted) change.kind = stays ? OffsetChange::Kind::keep : OffsetChange::Kind::set;
    change.value = one.wanted.value_or(0);
    change.is_outside_log = false;
  }
  if (shown.kind != History::Kind::removal) look_up(requested, Missing::drop);
  if (shown.kind == History::Kind::restore) keep_unclamped(requested);
  return finish({shown.kind}, std::move(requested), check);
}

EditPlan apply_plan(const Job& job, const GroupId& id, const std::string& plan_id, EditOptions options) {
  const std::shared_ptr<const EditPlan> shown = job.plans.find(id, plan_id, job.environment.now());
  if (!shown) {
    throw Refusal(
        Refusal::not_found, id,
        fmt::format("it has no plan {}; a plan can be applied once, within {} minutes, and not after a restart",
                    protocol::quoted_start(plan_id), ShownPlans::kept_time.count()));
  }
  options.execute = true;
  EditPlan done = OffsetEdits(job, id, options).apply(*shown);
  job.plans.forget(plan_id);
  return done;
}

EditPlan reset_offsets(const Job& job, const GroupId& id, const Reset& reset, EditOptions options) {
  return keep_for_apply(job, OffsetEdits(job, id, options).reset(reset));
}

EditPlan restore_offsets(const Job& job, const GroupId& id, Timestamp time, EditOptions options) {
  return keep_for_apply(job, OffsetEdits(job, id, options).restore(time));
}

EditPlan undo_last_edit(const Job& job, const GroupId& id, EditOptions options) {
  return keep_for_apply(job, OffsetEdits(job, id, options).undo());
}

EditPlan delete_offsets(const Job& job, const GroupId& id, const TopicChoice& topics, EditOptions options) {
  return keep_for_apply(job, OffsetEdits(job, id, options).remove(topics));
}

}  // namespace dogear::coordinator
