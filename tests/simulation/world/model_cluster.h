// A model of a Kafka cluster with one broker: what it holds, and how it answers each request.
//
// Its offsets and transactions are a model of their own. Its members follow dogear's rules in proxy/groups, which the
// scenarios compare with real brokers.
#pragma once

#include "base/task.h"
#include "protocol/messages/acls.h"
#include "protocol/messages/api_versions.h"
#include "protocol/messages/configs.h"
#include "protocol/messages/txn_offset_commit.h"
#include "proxy/cluster/cluster.h"
#include "proxy/groups/partition/partition_groups.h"
#include "proxy/net/endpoint.h"
#include "tests/simulation/world/scheduler.h"

namespace dogear::simulation {

struct ModelTopic {
  const char* name;
  Uuid id;
  int32_t partitions;
};

// Members subscribe to the first alone, so offsets of the second can be deleted while they run.
constexpr std::array<ModelTopic, 2> model_topics{{{"t", {{1}}, 3}, {"u", {{2}}, 1}}};
const ModelTopic* find_model_topic(std::string_view name);

constexpr BrokerId broker_id = 1;
inline Endpoint broker_address() { return {"broker", 9092}; }
constexpr const char* model_cluster_id = "model";
constexpr std::chrono::seconds session_timeout{10};  // also the rebalance timeout

class ModelCluster {
 public:
  enum class State {
    down,
    starting,  // its Metadata is empty
    loading,   // it knows the topics, but not yet the groups
    up,
  };

  ModelCluster(Environment& clock, std::chrono::minutes retention);

  State state() const { return state_; }
  void enter(State state);
  void fire_timers();

  const cluster::Properties& properties() const { return properties_; }
  // The error for any request about a group.
  Error coordinator_error() const;

  protocol::ApiVersionsResponse answer(const protocol::ApiVersionsRequest& request) const;
  protocol::MetadataResponse answer(const protocol::MetadataRequest& request) const;
  protocol::FindCoordinatorResponse answer(const protocol::FindCoordinatorRequest& request) const;
  protocol::DescribeConfigsResponse answer(const protocol::DescribeConfigsRequest& request) const;
  protocol::DescribeAclsResponse answer(const protocol::DescribeAclsRequest& request) const;
  protocol::OffsetCommitResponse answer(const protocol::OffsetCommitRequest& request);
  protocol::TxnOffsetCommitResponse answer(const protocol::TxnOffsetCommitRequest& request);
  protocol::OffsetFetchResponse answer(const protocol::OffsetFetchRequest& request);
  protocol::OffsetDeleteResponse answer(const protocol::OffsetDeleteRequest& request);
  protocol::DeleteGroupsResponse answer(const protocol::DeleteGroupsRequest& request);
  protocol::DescribeGroupsResponse answer(const protocol::DescribeGroupsRequest& request);
  protocol::ConsumerGroupDescribeResponse answer(const protocol::ConsumerGroupDescribeRequest& request);
  protocol::HeartbeatResponse answer(const protocol::HeartbeatRequest& request);
  protocol::LeaveGroupResponse answer(const protocol::LeaveGroupRequest& request);
  protocol::ConsumerGroupHeartbeatResponse answer(const protocol::ConsumerGroupHeartbeatRequest& request);
  // These two wait for other members. `deliver` must not call back.
  using Deliver = std::function<void(decltype(groups::Reply::response))>;
  void answer(const protocol::JoinGroupRequest& request, protocol::Version version, Deliver deliver);
  void answer(const protocol::SyncGroupRequest& request, protocol::Version version, Deliver deliver);

  // A producer's next transaction has the next epoch, so a late request of this one is refused.
  void end_transaction(int64_t producer, bool commit);
  int16_t epoch_of(int64_t producer) { return producer_epochs_[producer]; }

  std::vector<cluster::DescribedGroup> describe_all();
  int64_t committed(const GroupId& group, const TopicPartition& partition);
  // An adoption cannot see such an offset, so dogear may take its commit for a conflict.
  bool has_hidden_pending_offset(const GroupId& group) const { return hid_pending_offset_.contains(group); }

  std::set<GroupId> out_of_reach;  // for dogear's own client, as if they were on a broker of their own

 private:
  // As in __consumer_offsets, the later record wins, whenever its transaction ends.
  struct Written {
    protocol::OffsetFetchResponse::Partition value;
    uint64_t position = 0;
  };
  struct PartitionOffsets {
    Written committed;
    std::map<int64_t, Written> pending;  // by producer
  };

  void in_step(const std::function<void(groups::StepContext&)>& action);
  void with_group(const GroupId& id, const std::function<void(groups::StepContext&, groups::Group&)>& action);
  template <class Request>
  typename Request::Response commit(const Request& request, Error error, std::optional<int64_t> producer);

  Environment& clock_;
  State state_ = State::up;
  const bool has_authorizer_ = Scheduler::current().run.one_in(2);  // which allows everything
  cluster::Properties properties_;
  groups::Settings settings_;
  groups::PartitionGroups groups_;
  std::map<groups::RequestId, Deliver> waiting_;
  uint64_t last_request_ = 0;
  std::map<GroupId, std::map<TopicPartition, PartitionOffsets>> offsets_;
  std::map<int64_t, int16_t> producer_epochs_;
  uint64_t last_position_ = 0;
  std::set<GroupId> hid_pending_offset_;
};

}  // namespace dogear::simulation
