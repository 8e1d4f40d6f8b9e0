#include "proxy/groups/commits/commit_rights.h"

#include "proxy/groups/commits/commit_outcomes.h"
#include "proxy/groups/commits/late_commits.h"
#include "proxy/groups/membership/pause_and_fence.h"

namespace dogear::groups {

using namespace protocol;

namespace {

constexpr Versions has_member_epochs = since(9);
constexpr Versions transaction_has_member_epochs = since(6);

Error stale(const ConsumerMember& member) {
  return member.classic() ? Error::illegal_generation : Error::stale_member_epoch;
}

bool held_since(const CurrentAssignment& assignment, const Partition& partition, int32_t epoch) {
  const PartitionEpochs& epochs = assignment.assigned.contains(partition) ? assignment.assigned : assignment.revoking;
  const auto found = epochs.find(partition);
  return found != epochs.end() && found->second <= epoch;
}

// An older epoch may commit the partitions that the member has had ever since (KIP-1251).
Error check_epoch(const StepContext& step, const ConsumerMember& member, const auto& request, const auto& response) {
  if (request.generation == member.assignment.epoch) return Error::none;
  if (request.generation > member.assignment.epoch) return stale(member);
  for (size_t topic = 0; topic < request.topics.size(); ++topic) {
    for (size_t index = 0; index < request.topics[topic].partitions.size(); ++index) {
      const auto& one = request.topics[topic].partitions[index];
      const bool refused = response.topics[topic].partitions[index].error != Error::none ||
                           metadata_too_long(one.metadata.value_or(""), step.settings);
      if (!refused && !held_since(member.assignment, {request.topics[topic].id, one.index}, request.generation))
        return stale(member);
    }
  }
  return Error::none;
}

Error check_member(const StepContext& step, const Group& group, const TxnOffsetCommitRequest& request, Version version,
                   const TxnOffsetCommitResponse& response) {
  if (!group.takes_changes()) return Error::not_coordinator;
  if (request.generation < 0 && !request.member.empty() && is_fenced(step, group, request.member))
    return Error::unknown_member_id;
  const bool modern = transaction_has_member_epochs.has(version);
  if (!group.membership) {
    return request.generation < 0 ? Error::none : modern ? Error::group_id_not_found : Error::illegal_generation;
  }
  if (const ClassicGroup* classic = group.classic())
    return classic->admit_transaction(request.generation, request.member, request.instance);

  const bool anonymous = request.generation == -1 && request.member.empty() && !request.instance;
  if (anonymous || (request.generation < 0 && group.membership->empty())) return Error::none;
  const ConsumerMember* member = group.consumers()->find(request.member);
  if (member == nullptr) return Error::unknown_member_id;
  const Error error = check_epoch(step, *member, request, response);
  return error == Error::stale_member_epoch && !modern ? Error::illegal_generation : error;
}

}  // namespace

Error admit(StepContext& step, Group& group, const OffsetCommitRequest& request, Version version,
            const OffsetCommitResponse& response) {
  if (!group.takes_changes()) return Error::not_coordinator;
  if (request.generation < 0 && is_fenced(step, group, request.member)) return Error::unknown_member_id;
  if (!group.membership && request.generation >= 0) {
    return has_member_epochs.has(version) ? Error::group_id_not_found : Error::illegal_generation;
  }
  if (ClassicGroup* classic = group.create(step.wall_clock).classic()) {
    return classic->admit_commit(step, request.generation, request.member, request.instance);
  }
  if (request.generation < 0 && group.membership->empty()) return Error::none;
  const ConsumerMember* member = group.consumers()->find(request.member);
  if (member == nullptr) return Error::unknown_member_id;
  if (!member->classic() && !has_member_epochs.has(version)) return Error::unsupported_version;
  return check_epoch(step, *member, request, response);
}

Error admit(const StepContext& step, const Group& group, const TxnOffsetCommitRequest& request, Version version,
            const TxnOffsetCommitResponse& response) {
  const Error error = check_member(step, group, request, version, response);
  if (error != Error::none || !group.steering || !group.membership) return error;
  return is_late(step, group, request, response) ? Error::illegal_generation : Error::none;
}

Error admit(const Group& group, const OffsetFetchRequest::Group& request) {
  const ConsumerGroup* consumers = group.consumers();
  if (consumers == nullptr || (!request.member && request.member_epoch < 0)) return Error::none;
  if (!request.member) return Error::unknown_server_error;  // as Kafka answers an epoch without a member
  const ConsumerMember* member = consumers->find(*request.member);
  if (member == nullptr) return Error::unknown_member_id;
  return request.member_epoch == member->assignment.epoch ? Error::none : stale(*member);
}

}  // namespace dogear::groups
