// The group protocols that came after the classic one: KIP-848 consumers, share groups and streams groups.
#pragma once

#include "protocol/messages/cluster.h"

namespace dogear::protocol {

struct TopicPartitions {
  Uuid topic;
  std::vector<int32_t> partitions;

  static void fields(auto& wire, auto& self) {
    wire(self.topic);
    wire(self.partitions);
  }
};

// ShareGroupHeartbeat's response has the same layout.
struct ConsumerGroupHeartbeatResponse {
  struct Assignment {
    std::vector<TopicPartitions> topics;

    static void fields(auto& wire, auto& self) { wire(self.topics); }
  };

  Timeout throttle{};
  Error error{};
  std::optional<std::string> message;
  std::optional<MemberId> member;
  int32_t member_epoch = 0;
  Timeout heartbeat_interval{};
  std::optional<Assignment> assignment;

  static void fields(auto& wire, auto& self) {
    wire(self.throttle);
    wire(self.error);
    wire(self.message);
    wire(self.member);
    wire(self.member_epoch);
    wire(self.heartbeat_interval);
    wire(self.assignment);
  }
};

struct ConsumerGroupHeartbeatRequest {
  static constexpr ApiKey key = ApiKey::consumer_group_heartbeat;
  static constexpr bool replaces_bad_text = true;
  using Response = ConsumerGroupHeartbeatResponse;

  static constexpr int32_t joining = 0;
  static constexpr int32_t leaving = -1;
  static constexpr int32_t leaving_for_a_while = -2;  // static members

  // Null means "as before".
  GroupId group;
  MemberId member;
  int32_t member_epoch = joining;
  std::optional<InstanceId> instance;
  std::optional<std::string> rack;
  Timeout rebalance_timeout{-1};
  std::optional<std::vector<std::string>> topics;
  std::optional<std::string> regex;
  std::optional<std::string> assignor;
  std::optional<std::vector<TopicPartitions>> owned;

  static void fields(auto& wire, auto& self) {
    wire(self.group);
    wire(self.member);
    wire(self.member_epoch);
    wire(self.instance);
    wire(self.rack);
    wire(self.rebalance_timeout);
    wire(self.topics);
    wire(self.regex, since(1));
    wire(self.assignor);
    wire(self.owned);
  }
};

// Only ever written, with an error: the other fields are their defaults.
struct StreamsGroupHeartbeatRefusal {
  Timeout throttle{};
  Error error{};
  std::optional<std::string> message;

  static void fields(auto& wire, auto& self) {
    const std::optional<std::vector<int32_t>> null_array;
    wire(self.throttle);
    wire(self.error);
    wire(self.message);
    wire(MemberId{});
    wire(int32_t{0});                              // member epoch
    wire(Timeout{});                               // heartbeat interval
    wire(int32_t{0}, until(0));                    // acceptable recovery lag
    wire(Timeout{});                               // task offset interval
    wire(int64_t{-1}, since(1));                   // acceptable recovery lag
    wire(std::vector<int32_t>{});                  // statuses
    for (int i = 0; i < 3; ++i) wire(null_array);  // active, standby and warm-up tasks
    wire(false, since(1));                         // topology description required
    wire(int32_t{0});                              // endpoint information epoch
    wire(null_array);                              // partitions by endpoint
  }
};

// The start of a heartbeat that is always relayed.
template <ApiKey api, class Refusal>
struct RelayedHeartbeat {
  static constexpr ApiKey key = api;
  using Response = Refusal;

  GroupId group;
  std::string_view rest;

  static void fields(auto& wire, auto& self) { wire(self.group); }
};

using ShareGroupHeartbeatRequest = RelayedHeartbeat<ApiKey::share_group_heartbeat, ConsumerGroupHeartbeatResponse>;
using StreamsGroupHeartbeatRequest = RelayedHeartbeat<ApiKey::streams_group_heartbeat, StreamsGroupHeartbeatRefusal>;

struct ConsumerGroupDescribeResponse {
  struct Topic {
    Uuid id;
    std::string name;
    std::vector<int32_t> partitions;

    static void fields(auto& wire, auto& self) {
      wire(self.id);
      wire(self.name);
      wire(self.partitions);
    }
  };

  struct Assignment {
    std::vector<Topic> topics;

    static void fields(auto& wire, auto& self) { wire(self.topics); }
  };

  struct Member {
    MemberId id;
    std::optional<InstanceId> instance;
    std::optional<std::string> rack;
    int32_t epoch = 0;
    std::string client_id;
    std::string client_host;
    std::vector<std::string> topics;
    std::optional<std::string> regex;
    Assignment assignment;
    Assignment target;
    int8_t type = -1;  // 0 classic, 1 consumer

    bool classic() const { return type == 0; }

    static void fields(auto& wire, auto& self) {
      wire(self.id);
      wire(self.instance);
      wire(self.rack);
      wire(self.epoch);
      wire(self.client_id);
      wire(self.client_host);
      wire(self.topics);
      wire(self.regex);
      wire(self.assignment);
      wire(self.target);
      wire(self.type, since(1));
    }
  };

  struct Group {
    Error error{};
    std::optional<std::string> message;
    GroupId id;
    std::string state;
    int32_t epoch = 0;
    int32_t assignment_epoch = 0;
    std::string assignor;
    std::vector<Member> members;
    int32_t operations = operations_not_asked;

    static void fields(auto& wire, auto& self) {
      wire(self.error);
      wire(self.message);
      wire(self.id);
      wire(self.state);
      wire(self.epoch);
      wire(self.assignment_epoch);
      wire(self.assignor);
      wire(self.members);
      wire(self.operations);
    }
  };

  Timeout throttle{};
  std::vector<Group> groups;

  static void fields(auto& wire, auto& self) {
    wire(self.throttle);
    wire(self.groups);
  }
};

// The common start of the responses that describe consumer, share and streams groups. It can be decoded only if the
// request named one group.
struct DescribedState {
  struct Group {
    Error error{};
    std::optional<std::string> message;
    GroupId id;
    std::string state;
    std::string_view rest;

    static void fields(auto& wire, auto& self) {
      wire(self.error);
      wire(self.message);
      wire(self.id);
      wire(self.state);
    }
  };

  Timeout throttle{};
  std::vector<Group> groups;
  std::string_view rest;

  static void fields(auto& wire, auto& self) {
    wire(self.throttle);
    wire(self.groups);
  }
};

template <ApiKey api, class Described>
struct DescribeRequest {
  static constexpr ApiKey key = api;
  using Response = Described;

  std::vector<GroupId> groups;
  bool with_operations = false;

  static void fields(auto& wire, auto& self) {
    wire(self.groups);
    wire(self.with_operations);
    if constexpr (api == ApiKey::streams_group_describe) wire(false, since(1));  // with the topology's description
  }
};

using ConsumerGroupDescribeRequest = DescribeRequest<ApiKey::consumer_group_describe, ConsumerGroupDescribeResponse>;

}  // namespace dogear::protocol
