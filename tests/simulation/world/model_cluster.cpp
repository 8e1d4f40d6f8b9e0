#include "tests/simulation/world/model_cluster.h"

#include <spdlog/spdlog.h>

#include "protocol/apis.h"
#include "proxy/groups/commits/commit_rights.h"
#include "proxy/groups/membership/consumer_heartbeat.h"
#include "proxy/groups/membership/member_requests.h"

namespace dogear::simulation {

using namespace protocol;
using groups::Group;
using groups::StepContext;

namespace {

constexpr Error producer_fenced{90};
constexpr int32_t all_operations = std::numeric_limits<int32_t>::max();

groups::MetadataSnapshot look_up(Instant now, const groups::MetadataQuery& query) {
  groups::MetadataSnapshot snapshot{.asked = now};
  const ModelTopic& subscribed = model_topics.front();
  snapshot.topics[subscribed.name] = groups::TopicShape{subscribed.id, subscribed.partitions};
  if (query.settings) snapshot.settings.emplace();
  return snapshot;
}

}  // namespace

const ModelTopic* find_model_topic(std::string_view name) {
  const auto* found = std::ranges::find_if(model_topics, [&](const ModelTopic& one) { return one.name == name; });
  return found != model_topics.end() ? found : nullptr;
}

ModelCluster::ModelCluster(Environment& clock, std::chrono::minutes retention)
    : clock_(clock),
      properties_{{"offsets.retention.minutes", std::to_string(retention.count())},
                  {"offsets.retention.check.interval.ms", "10000"},
                  {"group.initial.rebalance.delay.ms", "500"},
                  {"group.consumer.session.timeout.ms", std::to_string(Timeout(session_timeout).count())},
                  {"group.consumer.heartbeat.interval.ms", "1000"}} {
  for (const auto& [name, value] : properties_) settings_.set(name, value);
  if (has_authorizer_) properties_["authorizer.class.name"] = "AllowsEverything";
}

void ModelCluster::enter(State state) {
  state_ = state;
  if (state == State::up) in_step([&](StepContext& step) { groups_.restart_sessions(step); });
}

void ModelCluster::fire_timers() {
  if (state_ == State::up && groups_.wake() <= clock_.now()) in_step([&](StepContext& step) { groups_.tick(step); });
}

Error ModelCluster::coordinator_error() const {
  return state_ == State::up        ? Error::none
         : state_ == State::loading ? Error::coordinator_load_in_progress
                                    : Error::not_coordinator;
}

void ModelCluster::in_step(const std::function<void(StepContext&)>& action) {
  groups::Effects effects;
  StepContext step{clock_.now(), clock_.wall_clock(), settings_, effects};
  action(step);
  for (groups::Reply& reply : effects.replies) waiting_.extract(reply.to).mapped()(std::move(reply.response));
}

void ModelCluster::with_group(const GroupId& id, const std::function<void(StepContext&, Group&)>& action) {
  in_step([&](StepContext& step) {
    groups_.with(id, [&](Group& group) {
      group.ownership.local = true;  // the rules serve only a group that is their own
      action(step, group);
    });
  });
}

DescribeAclsResponse ModelCluster::answer(const DescribeAclsRequest& /*request*/) const {
  return {.error = has_authorizer_ ? Error::none : Error::security_disabled};
}

ApiVersionsResponse ModelCluster::answer(const ApiVersionsRequest& /*request*/) const {
  ApiVersionsResponse response;
  for (int16_t key = 0; key <= std::to_underlying(ApiKey::consumer_group_describe); ++key) {
    if (const Api* known = find_api(ApiKey{key})) response.apis.push_back({key, known->versions});
  }
  return response;
}

MetadataResponse ModelCluster::answer(const MetadataRequest& request) const {
  MetadataResponse response{.cluster_id = model_cluster_id};
  if (state_ != State::starting) response.brokers.push_back({broker_id, broker_address().host, broker_address().port});
  for (const auto& asked : request.topics.value()) {
    const ModelTopic* topic = state_ != State::starting ? find_model_topic(asked.name.value()) : nullptr;
    auto& row =
        response.topics.emplace_back(topic != nullptr ? Error::none : Error::unknown_topic_or_partition, asked.name);
    row.operations = all_operations;
    if (topic == nullptr) continue;
    row.id = topic->id;
    for (int32_t index = 0; index < topic->partitions; ++index)
      row.partitions.push_back({Error::none, index, broker_id});
  }
  return response;
}

FindCoordinatorResponse ModelCluster::answer(const FindCoordinatorRequest& request) const {
  FindCoordinatorResponse response;
  for (const GroupId& id : request.groups) {
    response.coordinators.push_back({id.text,
                                     state_ == State::starting ? Error::coordinator_not_available : Error::none,
                                     {},
                                     broker_id,
                                     broker_address().host,
                                     broker_address().port});
  }
  return response;
}

DescribeConfigsResponse ModelCluster::answer(const DescribeConfigsRequest& request) const {
  return {.resources = {{.type = request.resources.at(0).type, .name = request.resources.at(0).name}}};
}

template <class Request>
typename Request::Response ModelCluster::commit(const Request& request, Error error, std::optional<int64_t> producer) {
  typename Request::Response response;
  for (const auto& topic : request.topics) {
    for (auto& outcomes = response.topics.emplace_back(topic.name).partitions; const auto& one : topic.partitions)
      outcomes.push_back({one.index});
  }
  with_group(request.group, [&](StepContext& step, Group& group) {
    if (error == Error::none) error = groups::admit(step, group, request, producer ? 3 : 9, response);
    if (error == Error::none) group.create(step.wall_clock);
  });
  for (size_t index = 0; index < request.topics.size(); ++index) {
    for (PartitionOutcome& outcome : response.topics[index].partitions) outcome.error = error;
    if (error != Error::none) continue;
    for (const auto& one : request.topics[index].partitions) {
      spdlog::debug("{} {}/{}: the cluster {} {}", request.group.text, request.topics[index].name, one.index,
                    producer ? "holds back" : "stores", one.offset);
      PartitionOffsets& stored = offsets_[request.group][{request.topics[index].name, one.index}];
      (producer ? stored.pending[*producer] : stored.committed) = {
          {one.index, one.offset, one.leader_epoch, one.metadata.value_or("")}, ++last_position_};
    }
  }
  return response;
}

OffsetCommitResponse ModelCluster::answer(const OffsetCommitRequest& request) {
  return commit(request, coordinator_error(), std::nullopt);
}

TxnOffsetCommitResponse ModelCluster::answer(const TxnOffsetCommitRequest& request) {
  const bool fenced = request.producer_epoch != epoch_of(request.producer);
  return commit(request, fenced ? producer_fenced : coordinator_error(), request.producer);
}

void ModelCluster::end_transaction(int64_t producer, bool commit) {
  ++producer_epochs_[producer];
  for (auto& [id, partitions] : offsets_) {
    for (auto& [partition, stored] : partitions) {
      const auto ended = stored.pending.extract(producer);
      if (ended && commit && ended.mapped().position > stored.committed.position) stored.committed = ended.mapped();
    }
  }
}

OffsetFetchResponse ModelCluster::answer(const OffsetFetchRequest& request) {
  OffsetFetchResponse response;
  for (const auto& asked : request.groups) {
    auto& group = response.groups.emplace_back(asked.id);
    group.error = coordinator_error();
    if (group.error != Error::none) continue;
    const auto add = [&](const TopicPartition& at) {
      if (group.topics.empty() || group.topics.back().name != at.first) group.topics.push_back({at.first});
      const PartitionOffsets& stored = offsets_[asked.id][at];
      const bool unstable = request.require_stable && !stored.pending.empty();
      group.topics.back().partitions.push_back(
          unstable ? OffsetFetchResponse::Partition{.error = Error::unstable_offset_commit} : stored.committed.value);
      group.topics.back().partitions.back().index = at.second;
    };
    if (asked.topics) {
      for (const auto& topic : *asked.topics) {
        for (const int32_t index : topic.partitions) add({topic.name, index});
      }
      continue;
    }
    if (Scheduler::current().run.sabotage == Sabotage::hide_progress) continue;
    // Kafka leaves out a partition that has only a pending offset.
    for (const auto& [at, stored] : offsets_[asked.id]) {
      if (stored.committed.position != 0) {
        add(at);
      } else if (std::ranges::any_of(stored.pending, [](const auto& one) { return one.second.value.metadata == ""; })) {
        hid_pending_offset_.insert(asked.id);  // of a client's own, since a witness has metadata
      }
    }
  }
  return response;
}

OffsetDeleteResponse ModelCluster::answer(const OffsetDeleteRequest& request) {
  OffsetDeleteResponse response{.error = coordinator_error()};
  with_group(request.group, [&](StepContext&, Group& group) {
    if (response.error == Error::none && !group.membership) response.error = Error::group_id_not_found;
    if (response.error != Error::none) return;
    for (const auto& topic : request.topics) {
      const bool subscribed = group.membership->is_subscribed_to(topic.name);
      for (auto& outcomes = response.topics.emplace_back(topic.name).partitions;
           const int32_t index : topic.partitions) {
        outcomes.push_back({index, subscribed ? Error::group_subscribed_to_topic : Error::none});
        if (subscribed) continue;
        spdlog::debug("{} {}/{}: the cluster deletes it", request.group.text, topic.name, index);
        offsets_[request.group].erase({topic.name, index});
      }
    }
  });
  return response;
}

DeleteGroupsResponse ModelCluster::answer(const DeleteGroupsRequest& request) {
  DeleteGroupsResponse response;
  for (const GroupId& id : request.groups) {
    Error& error = response.groups.emplace_back(id, coordinator_error()).error;
    with_group(id, [&](StepContext&, Group& group) {
      if (error == Error::none)
        error = !group.membership           ? Error::group_id_not_found
                : group.membership->empty() ? Error::none
                                            : Error::non_empty_group;
      if (error != Error::none) return;
      spdlog::debug("{}: the cluster deletes the group", id.text);
      group.membership.reset();
      offsets_.erase(id);
    });
  }
  return response;
}

DescribeGroupsResponse ModelCluster::answer(const DescribeGroupsRequest& request) {
  DescribeGroupsResponse response;
  for (const GroupId& id : request.groups) {
    with_group(id, [&](StepContext&, Group& group) {
      response.groups.push_back(state_ == State::up ? groups::describe(group, 5)
                                                    : DescribeGroupsResponse::Group{coordinator_error(), {}, id});
    });
    if (request.with_operations && state_ == State::up) response.groups.back().operations = all_operations;
  }
  return response;
}

ConsumerGroupDescribeResponse ModelCluster::answer(const ConsumerGroupDescribeRequest& request) {
  ConsumerGroupDescribeResponse response;
  for (const GroupId& id : request.groups) {
    with_group(id, [&](StepContext& step, Group& group) {
      response.groups.push_back(state_ == State::up ? groups::describe_consumers(step, group)
                                                    : groups::ConsumerDescription{coordinator_error(), {}, id});
    });
  }
  return response;
}

HeartbeatResponse ModelCluster::answer(const HeartbeatRequest& request) {
  HeartbeatResponse response{.error = coordinator_error()};
  if (state_ == State::up)
    with_group(request.group,
               [&](StepContext& step, Group& group) { response = groups::heartbeat(step, group, request); });
  return response;
}

LeaveGroupResponse ModelCluster::answer(const LeaveGroupRequest& request) {
  LeaveGroupResponse response{.error = coordinator_error()};
  if (state_ == State::up)
    with_group(request.group, [&](StepContext& step, Group& group) { response = groups::leave(step, group, request); });
  return response;
}

ConsumerGroupHeartbeatResponse ModelCluster::answer(const ConsumerGroupHeartbeatRequest& request) {
  ConsumerGroupHeartbeatResponse response{.error = coordinator_error()};
  if (state_ != State::up) return response;
  with_group(request.group, [&](StepContext& step, Group& group) {
    const auto snapshot = look_up(step.now, groups::metadata_query_for(step, group, request));
    response = groups::heartbeat(step, group, request, {{}, 1, "client", "/host"}, snapshot);
  });
  return response;
}

void ModelCluster::answer(const JoinGroupRequest& request, Version version, Deliver deliver) {
  if (state_ != State::up) return deliver(JoinGroupResponse{.error = coordinator_error()});
  const groups::RequestId id{++last_request_};
  waiting_[id] = std::move(deliver);
  with_group(request.group, [&](StepContext& step, Group& group) {
    const auto snapshot = look_up(step.now, groups::metadata_query_for(step, group, request));
    groups::join(step, group, request, {id, version, "client", "/host", clock_.random_uuid()}, snapshot);
  });
}

void ModelCluster::answer(const SyncGroupRequest& request, Version /*version*/, Deliver deliver) {
  if (state_ != State::up) return deliver(SyncGroupResponse{.error = coordinator_error()});
  const groups::RequestId id{++last_request_};
  waiting_[id] = std::move(deliver);
  with_group(request.group, [&](StepContext& step, Group& group) { groups::sync(step, group, request, id); });
}

// As librdkafka shows them, without the members of KIP-848 groups.
std::vector<cluster::DescribedGroup> ModelCluster::describe_all() {
  std::vector<cluster::DescribedGroup> all;
  groups_.each([&](const Group& group) {
    if (!group.membership) return;
    auto& row = all.emplace_back(cluster::ListedGroup{group.id, std::string(group.membership->state_name()),
                                                      std::string(group.membership->type_name())});
    if (group.classic() == nullptr) return;
    const DescribeGroupsResponse::Group described = group.classic()->describe();
    row.protocol_type = described.protocol_type;
    row.protocol = described.protocol;
    for (const auto& one : described.members)
      row.members.push_back({one.id, one.client_id, one.client_host, one.assignment});
  });
  return all;
}

int64_t ModelCluster::committed(const GroupId& group, const TopicPartition& partition) {
  return offsets_[group][partition].committed.value.offset;
}

}  // namespace dogear::simulation
