// Reads a group's events, rebalances, offset history and lag.
#include "proxy/coordinator/lag/lag_watch.h"
#include "proxy/coordinator/mirror/mirror.h"
#include "proxy/coordinator/runtime/operation.h"

namespace dogear::coordinator {

using namespace groups;

namespace {

EventLog& events_of(const Job& job) {
  EventLog* events = job.access->shards().event_log();
  if (events == nullptr)
    throw Refusal(Refusal::not_now, "nothing is recorded; start dogear with --enable-faults or --ephemeral");
  return *events;
}

Timeline::Rebalance so_far(const StepContext& step, const Group& group) {
  constexpr size_t max_shown = 20;
  Timeline::Rebalance rebalance = *group.timeline.under_way();
  rebalance.ended = step.wall_clock;
  rebalance.members = static_cast<int32_t>(group.membership->size());
  if (auto awaited = group.membership->awaited(); !awaited.empty()) rebalance.waited_for = std::move(awaited);
  rebalance.waited_for.resize(std::min(rebalance.waited_for.size(), max_shown));
  return rebalance;
}

// A group that dogear knows nothing of may still be the cluster's.
void read_past(const Job& job, const GroupId& id, const std::function<void(const StepContext&, const Group&)>& read) {
  const bool known = job.access->run_durably(id, [&](StepContext& step, Group& group) {
    read(step, group);
    return group.membership || !group.history.entries().empty() || !group.timeline.empty();
  });
  if (!known && !job.lag.report(*job.access, id)) throw no_such_group(id);
}

std::vector<MemberAssignment> upstream_assignments(const Job& job, const GroupId& id) {
  std::vector<MemberAssignment> assignments;
  try {
    for (const auto& one : describe_group(job, id).members)
      assignments.push_back({one, std::nullopt, one.assignment.value_or(std::vector<protocol::NamedPartitions>{})});
  } catch (const NotCoordinator&) {
    throw;
  } catch (const Refusal&) {
    return {};  // the lag is worth having without them
  }
  return assignments;
}

}  // namespace

EventLog::Events read_events(const Job& job, const GroupId& id, uint64_t after) {
  const EventLog& log = events_of(job);
  job.mirror.passes().resolve_transactions(*job.access, {&id, 1});
  EventLog::Events events = log.read(id, after);
  // A test of a mistyped group would find nothing wrong with it.
  const bool exists =
      job.access->run_durably(id, [](StepContext&, Group& group) { return group.membership.has_value(); });
  if (!exists && !events.is_known) throw no_such_group(id);
  return events;
}

void clear_events(const Job& job, const GroupId& id) { events_of(job).clear(id); }

Rebalances read_rebalances(const Job& job, const GroupId& id) {
  Rebalances rebalances;
  read_past(job, id, [&](const StepContext& step, const Group& group) {
    rebalances.finished = group.timeline.finished();
    if (group.timeline.under_way() != nullptr && group.membership) rebalances.under_way = so_far(step, group);
  });
  return rebalances;
}

OffsetHistory read_history(const Job& job, const GroupId& id, bool with_samples) {
  OffsetHistory history;
  read_past(job, id, [&](const StepContext&, const Group& group) {
    history = {group.history.since(group.offsets), group.history.undoable()};
    for (const auto& one : group.history.entries()) {
      if (with_samples || one.second.head.kind() != History::Kind::sample)
        history.entries.insert(history.entries.end(), one);
    }
  });
  return history;
}

LagReport read_lag(const Job& job, const GroupId& id) {
  std::optional<LagReport> report = job.lag.report(*job.access, id);
  if (!report) throw no_such_group(id);
  const auto of_local_group = [](StepContext&, Group& group) {
    return group.membership ? group.membership->assignments() : std::vector<MemberAssignment>{};
  };
  const bool runs_upstream = !report->lag.local && report->lag.members != 0;
  report->assignments = runs_upstream ? upstream_assignments(job, id) : job.access->run_durably(id, of_local_group);
  return std::move(*report);
}

bool wait_for_lag(const Job& job) {
  const auto is_loaded = [&] { return job.lag.has_looked_at(job.access->scope()); };
  if (!is_loaded()) job.lag.hurry();
  return wait_for(job, std::chrono::seconds{2}, is_loaded);
}

std::vector<GroupLag> lag_summaries(const Job& job) {
  std::vector<GroupLag> summaries = job.lag.summaries();
  std::erase_if(summaries, [&](const GroupLag& one) { return !job.covers(one.id); });
  return summaries;
}

std::optional<GroupLag> current_lag(const Job& job, const GroupId& id) { return job.lag.now(*job.access, id); }

std::string lag_failure(const Job& job) { return job.lag.failure(); }

void each_topic_log(const Job& job, const std::function<void(const std::string&, const TopicLog&, Timestamp)>& visit) {
  const Timestamp fresh_since = job.lag.fresh_since();
  job.lag.each_topic([&](const std::string& name, const TopicLog& log) { visit(name, log, fresh_since); });
}

}  // namespace dogear::coordinator
