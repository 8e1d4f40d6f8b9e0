// Listing, describing and exporting groups, local or the cluster's.
#include "proxy/coordinator/mirror/mirror.h"
#include "proxy/coordinator/offsets/imports.h"
#include "proxy/coordinator/ownership/operator_adoption.h"
#include "proxy/groups/membership/member_requests.h"
#include "proxy/groups/steering/upkeep.h"
#include "proxy/groups/transactions/transactions.h"

namespace dogear::coordinator {

using namespace groups;

namespace {

bool worth_showing(const Group& group) { return group.membership || !group.ownership.conflict.empty(); }

GroupSummary summary_of(const Group& group) {
  return {.id = group.id,
          .local = true,
          .state = std::string(group.membership ? group.membership->state_name() : "Dead"),
          .type = std::string(group.membership ? group.membership->type_name() : "classic"),
          .member_count = group.membership ? group.membership->size() : 0,
          .paused = group.control.paused,
          .partly_paused = group.has_pause() && !group.control.paused,
          .has_drains = group.steering && !group.steering->orders().drains.empty(),
          .conflict = group.ownership.conflict,
          .mirror_error = group.mirror.failure};
}

std::vector<TopicOffsets> copy_offsets(const Group& group) {
  std::vector<TopicOffsets> topics;
  topics.reserve(group.offsets.topics().size());
  for (const auto& [name, offsets] : group.offsets.topics()) {
    auto& copies = topics.emplace_back(name).partitions;
    copies.reserve(offsets.size());
    for (const Offset& one : offsets) {
      copies.push_back({one.partition, one.leader_epoch, one.offset, std::string(one.metadata()), one.commit_time,
                        is_unstable(group, name, one.partition)});
    }
  }
  return topics;
}

std::vector<TopicOffsets> copy_offsets(Offsets upstream) {
  std::ranges::sort(upstream, {}, &Offsets::value_type::name);
  strip_witnesses(upstream);
  std::vector<TopicOffsets> topics;
  for (const auto& topic : upstream) {
    auto& copies = topics.emplace_back(topic.name).partitions;
    for (const auto& one : topic.partitions)
      copies.push_back({one.index, one.leader_epoch, one.offset, one.metadata.value_or("")});
    std::ranges::sort(copies, {}, &TopicOffsets::Partition::index);
  }
  return topics;
}

std::optional<std::vector<protocol::NamedPartitions>> partitions_in(std::string_view protocol_type,
                                                                    const Bytes& assignment) {
  if (protocol_type != protocol::consumer_protocol_type) return std::nullopt;
  if (assignment.data.empty()) return std::vector<protocol::NamedPartitions>{};
  try {
    return protocol::decode<protocol::AssignedPartitions>(assignment.data, {}).topics;
  } catch (const protocol::Malformed&) {
    return std::nullopt;
  }
}

// `described` is the cluster's description or dogear's.
void add_members(GroupDescription& group, const auto& described) {
  group.protocol_type = described.protocol_type;
  group.protocol = described.protocol;
  for (const auto& one : described.members)
    group.members.push_back(
        {{one.id, one.client_id, one.client_host}, group.local, partitions_in(group.protocol_type, one.assignment)});
  group.member_count = group.members.size();
}

GroupDescription describe_upstream_group(const Job& job, const GroupId& id) {
  auto described = answer_or_refuse(id, job.cluster.describe_group(id));
  if (!described) throw no_such_group(id);
  GroupDescription description{{id}};
  description.topics = copy_offsets(answer_or_refuse(id, job.cluster.read_offsets_of(id)));
  const auto relayed = job.access->run(id, [&](StepContext&, Group& group) {
    add_described_members(group, *described);
    description.pinned = group.ownership.pinned_upstream;
    return group.move.relayed_members;
  });
  description.state = described->state;
  description.type = described->type;
  add_members(description, *described);
  for (auto& member : description.members) member.through_dogear = relayed.value.contains(member.id);
  if (described->has_members() && described->members.empty()) description.member_count.reset();
  return description;
}

bool is_ready_to_adopt(const Group& group, cluster::DescribedGroup upstream) {
  add_described_members(group, upstream);
  return !upstream.members.empty() && std::ranges::all_of(upstream.members, [&](const auto& member) {
    return group.move.relayed_members.contains(member.id);
  });
}

// Finishes what a start or a failover has left to do, so that an export does not show offsets that are about to change.
void settle_for_export(const Job& job, const std::optional<GroupId>& only) {
  // With several instances, this makes the caller ask them all again.
  if (job.access->shards().settings().replicated && job.covers({}) && !job.imports.abandoned(*job.access).empty())
    throw NotCoordinator();
  std::vector<GroupId> ids;
  job.access->run_on_all([&](StepContext&, Group& group) {
    if (group.mirror.uncompared && only.value_or(group.id) == group.id) ids.push_back(group.id);
  });
  // Without the cluster, an export is needed all the more.
  std::ignore = job.mirror.reader().compare(*job.access, std::move(ids), cluster::Patience::brief);
  job.mirror.passes().resolve_all_transactions(*job.access, only);
}

}  // namespace

GroupList list_groups(const Job& job) {
  const auto upstream = job.access->shards().policy().isolated ? std::vector<cluster::DescribedGroup>{}
                                                               : job.cluster.describe_all_groups();
  std::map<GroupId, GroupSummary> rows;
  for (const auto& one : upstream.value_or(std::vector<cluster::DescribedGroup>{})) {
    if (!job.covers(one.id)) continue;
    GroupSummary& row = rows[one.id] = {one.id, false, one.state, one.type,
                                        one.type == "classic" ? std::optional{one.members.size()} : std::nullopt};
    if (!one.has_members()) continue;
    job.access->run_if_here(one.id, [&](StepContext&, Group& group) {
      row.ready_to_adopt = !group.ownership.pinned_upstream && is_ready_to_adopt(group, one);
    });
  }
  job.access->run_on_all_durably([&](StepContext&, Group& group) {
    if (worth_showing(group)) {
      rows[group.id] = summary_of(group);
    } else if (group.local()) {
      rows.erase(group.id);
    }
    if (group.ownership.pinned_upstream && rows.contains(group.id)) rows[group.id].pinned = true;
  });
  GroupList list;
  for (auto& [id, row] : rows) list.groups.push_back(std::move(row));
  if (!upstream) list.upstream_error = upstream.error().message;
  return list;
}

GroupDescription describe_group(const Job& job, const GroupId& id) {
  std::optional<GroupDescription> description;
  std::optional<ConsumerDescription> consumers;  // members' assignments are decoded after the lock
  protocol::DescribeGroupsResponse::Group classic;
  const auto [local, until] =
      job.access->run_with_partition(id, [&](StepContext& step, Group& group, const PartitionGroups& state) {
        if (!worth_showing(group)) return group.local();
        description.emplace(summary_of(group)).topics = copy_offsets(group);
        if (group.membership) description->steering = report_steering(step, group);
        for (const Policies::Setting setting : Policies::all_settings) {
          if (const Policy* policy = state.policies().find(id, setting))
            description->policies.emplace_back(policy->pattern).*setting = policy->*setting;
        }
        if (group.consumers() != nullptr) {
          consumers = group.consumers()->describe(step.settings);
        } else {
          classic = groups::describe(group, 0);
        }
        return true;
      });
  job.access->shards().wait_until_durable({until});
  if (!local && can_be_local(id)) return describe_upstream_group(job, id);
  if (!description) throw no_such_group(id);
  if (consumers) {
    add_members(*description,
                cluster::DescribedGroup{{.protocol_type = "consumer"}, consumers->assignor, members_of(*consumers)});
  } else {
    add_members(*description, classic);
  }
  if (!description->conflict.empty()) {
    if (auto found = job.mirror.reader().find_differences(*job.access, id, {}))
      description->differences = std::move(*found);
  }
  return std::move(*description);
}

GroupOffsets export_group(const Job& job, const GroupId& id) {
  std::ignore = job.mirror.reader().compare(*job.access, {id}, cluster::Patience::brief);
  job.mirror.passes().resolve_transactions(*job.access, {&id, 1});
  return {id, describe_group(job, id).topics};
}

std::deque<GroupOffsets> export_local_groups(const Job& job, const std::optional<GroupId>& only) {
  settle_for_export(job, only);
  std::deque<GroupOffsets> copies;
  job.access->run_on_all_durably([&](StepContext&, Group& group) {
    if (only.value_or(group.id) == group.id) copies.emplace_back(group.id, copy_offsets(group));
  });
  return copies;
}

}  // namespace dogear::coordinator
