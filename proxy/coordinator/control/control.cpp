// Acting on a running group: a test's events, and brokers' outages.
#include <fmt/core.h>

#include "proxy/coordinator/control/local_group.h"
#include "proxy/groups/control/injected_events.h"
#include "proxy/groups/membership/broker_outage.h"
#include "proxy/groups/offsets/removal.h"

namespace dogear::coordinator {

using namespace groups;

namespace {

MemberAssignment member_named(const Group& group, const std::string& name) {
  auto member = find_member(group, name);
  if (!member) throw Refusal(Refusal::not_now, group.id, member.error());
  return std::move(*member);
}

}  // namespace

std::string force_rebalance(const Job& job, const GroupId& id) {
  return with_local_group(job, id, [&](StepContext& step, Group& group) {
    if (group.membership->empty()) throw Refusal(Refusal::not_now, id, "it has no members to rebalance");
    groups::force_rebalance(step, group);
    return "a rebalance has begun";
  });
}

std::string evict_member(const Job& job, const GroupId& id, const std::string& member) {
  return with_local_group(job, id, [&](StepContext& step, Group& group) {
    const MemberId found = member_named(group, member).member.id;
    evict(step, group, found, "a test evicted it");
    return "evicted member " + protocol::quoted(found.text);
  });
}

std::string fence_member(const Job& job, const GroupId& id, const std::string& member,
                         const std::function<void(const MemberId&, int32_t epoch, Error)>& tell) {
  return with_local_group(job, id, [&](StepContext& step, Group& group) {
    const MemberAssignment found = member_named(group, member);
    tell(found.member.id, group.membership->epoch(), fencing_error(group, found));
    evict(step, group, found.member.id, "a test fenced it");
    return "fenced member " + protocol::quoted(found.member.id.text);
  });
}

std::string expire_offsets(const Job& job, const GroupId& id) {
  return with_local_group(job, id, [](StepContext& step, Group& group) {
    expire_now(step, group);
    return "its offsets have expired";
  });
}

// A group that does not exist yet has no timers, but can have an outage.
void suspend_timers(const Job& job, const GroupId& id, std::chrono::milliseconds time) {
  job.access->run(id, [&](StepContext& step, Group& group) { groups::suspend_timers(step, group, time); });
}

void resume_timers(const Job& job, const GroupId& id) { job.access->run_if_here(id, groups::resume_timers); }

std::set<BrokerId> report_silent_brokers(const Job& job, const std::map<BrokerId, bool>& has_left) {
  std::set<BrokerId> in_use;
  job.access->run_on_partitions([&](StepContext&, PartitionGroups& state) {
    state.each_needing_mirror(note_answering_broker);  // these include all groups that are in an outage
    state.each_with_members([&](Group& group) {
      if (const auto found = has_left.find(group.outage.broker); found != has_left.end())
        note_silent_broker(group, found->second);
      in_use.insert(group.outage.broker);
    });
  });
  return in_use;
}

}  // namespace dogear::coordinator
