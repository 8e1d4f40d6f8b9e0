// The classic group protocol: JoinGroup, SyncGroup, Heartbeat and LeaveGroup.
#pragma once

#include "protocol/apis.h"

namespace dogear::protocol {

struct JoinGroupResponse {
  struct Member {
    MemberId id;
    std::optional<InstanceId> instance;
    Bytes metadata;

    static void fields(auto& wire, auto& self) {
      wire(self.id);
      wire(self.instance, since(5));
      wire(self.metadata);
    }
  };

  Timeout throttle{};
  Error error{};
  Generation generation = -1;
  std::optional<std::string> protocol_type;
  std::optional<std::string> protocol;
  MemberId leader;
  bool skip_assignment = false;
  MemberId member;
  std::vector<Member> members;

  static void fields(auto& wire, auto& self) {
    wire(self.throttle, since(2));
    wire(self.error);
    wire(self.generation);
    wire(self.protocol_type, since(7));
    wire.nullable(self.protocol, since(7));
    wire(self.leader);
    wire(self.skip_assignment, since(9));
    wire(self.member);
    wire(self.members);
  }
};

struct JoinGroupRequest {
  static constexpr ApiKey key = ApiKey::join_group;
  static constexpr bool replaces_bad_text = true;
  using Response = JoinGroupResponse;

  struct Protocol {
    std::string name;
    Bytes metadata;

    friend bool operator==(const Protocol&, const Protocol&) = default;

    static void fields(auto& wire, auto& self) {
      wire(self.name);
      wire(self.metadata);
    }
  };

  GroupId group;
  Timeout session_timeout{};
  Timeout rebalance_timeout{-1};
  MemberId member;
  std::optional<InstanceId> instance;
  std::string protocol_type;
  std::vector<Protocol> protocols;
  std::optional<std::string> reason;

  static void fields(auto& wire, auto& self) {
    wire(self.group);
    wire(self.session_timeout);
    wire(self.rebalance_timeout, since(1));
    wire(self.member);
    wire(self.instance, since(5));
    wire(self.protocol_type);
    wire(self.protocols);
    wire(self.reason, since(8));
  }
};

struct SyncGroupResponse {
  Timeout throttle{};
  Error error{};
  std::optional<std::string> protocol_type;
  std::optional<std::string> protocol;
  Bytes assignment;

  static void fields(auto& wire, auto& self) {
    wire(self.throttle, since(1));
    wire(self.error);
    wire(self.protocol_type, since(5));
    wire(self.protocol, since(5));
    wire(self.assignment);
  }
};

struct SyncGroupRequest {
  static constexpr ApiKey key = ApiKey::sync_group;
  static constexpr bool replaces_bad_text = true;
  using Response = SyncGroupResponse;

  struct Assignment {
    MemberId member;
    Bytes assignment;

    static void fields(auto& wire, auto& self) {
      wire(self.member);
      wire(self.assignment);
    }
  };

  GroupId group;
  Generation generation = -1;
  MemberId member;
  std::optional<InstanceId> instance;
  std::optional<std::string> protocol_type;
  std::optional<std::string> protocol;
  std::vector<Assignment> assignments;

  static void fields(auto& wire, auto& self) {
    wire(self.group);
    wire(self.generation);
    wire(self.member);
    wire(self.instance, since(3));
    wire(self.protocol_type, since(5));
    wire(self.protocol, since(5));
    wire(self.assignments);
  }
};

struct HeartbeatResponse {
  Timeout throttle{};
  Error error{};

  static void fields(auto& wire, auto& self) {
    wire(self.throttle, since(1));
    wire(self.error);
  }
};

struct HeartbeatRequest {
  static constexpr ApiKey key = ApiKey::heartbeat;
  static constexpr bool replaces_bad_text = true;
  using Response = HeartbeatResponse;

  GroupId group;
  Generation generation = -1;
  MemberId member;
  std::optional<InstanceId> instance;

  static void fields(auto& wire, auto& self) {
    wire(self.group);
    wire(self.generation);
    wire(self.member);
    wire(self.instance, since(3));
  }
};

struct LeaveGroupResponse {
  struct Member {
    MemberId id;
    std::optional<InstanceId> instance;
    Error error{};

    static void fields(auto& wire, auto& self) {
      wire(self.id);
      wire(self.instance);
      wire(self.error);
    }
  };

  Timeout throttle{};
  Error error{};
  std::vector<Member> members;

  static void fields(auto& wire, auto& self) {
    wire(self.throttle, since(1));
    wire(self.error);
    wire(self.members, since(3));
  }
};

struct LeaveGroupRequest {
  static constexpr ApiKey key = ApiKey::leave_group;
  static constexpr bool replaces_bad_text = true;
  using Response = LeaveGroupResponse;

  struct Member {
    MemberId id;
    std::optional<InstanceId> instance;
    std::optional<std::string> reason;

    static void fields(auto& wire, auto& self) {
      wire(self.id);
      wire(self.instance, since(3));
      wire(self.reason, since(5));
    }
  };

  GroupId group;
  std::vector<Member> members;

  static void fields(auto& wire, auto& self) {
    wire(self.group);
    wire.version() >= 3 ? wire(self.members) : wire.only(self.members);
  }
};

}  // namespace dogear::protocol
