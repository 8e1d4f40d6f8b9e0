// DescribeGroups, ListGroups and DeleteGroups.
#pragma once

#include "protocol/messages/cluster.h"

namespace dogear::protocol {

struct DescribeGroupsResponse {
  struct Member {
    MemberId id;
    std::optional<InstanceId> instance;
    std::string client_id;
    std::string client_host;
    Bytes metadata;
    Bytes assignment;

    static void fields(auto& wire, auto& self) {
      wire(self.id);
      wire(self.instance, since(4));
      wire(self.client_id);
      wire(self.client_host);
      wire(self.metadata);
      wire(self.assignment);
    }
  };

  struct Group {
    Error error{};
    std::optional<std::string> message;
    GroupId id;
    std::string state;
    std::string protocol_type;
    std::string protocol;
    std::vector<Member> members;
    int32_t operations = operations_not_asked;

    static void fields(auto& wire, auto& self) {
      wire(self.error);
      wire(self.message, since(6));
      wire(self.id);
      wire(self.state);
      wire(self.protocol_type);
      wire(self.protocol);
      wire(self.members);
      wire(self.operations, since(3));
    }
  };

  Timeout throttle{};
  std::vector<Group> groups;

  static void fields(auto& wire, auto& self) {
    wire(self.throttle, since(1));
    wire(self.groups);
  }
};

struct DescribeGroupsRequest {
  static constexpr ApiKey key = ApiKey::describe_groups;
  using Response = DescribeGroupsResponse;

  std::vector<GroupId> groups;
  bool with_operations = false;

  static void fields(auto& wire, auto& self) {
    wire(self.groups);
    wire(self.with_operations, since(3));
  }
};

struct ListGroupsResponse {
  struct Group {
    GroupId id;
    std::string protocol_type;
    std::string state;
    std::string type;

    static void fields(auto& wire, auto& self) {
      wire(self.id);
      wire(self.protocol_type);
      wire(self.state, since(4));
      wire(self.type, since(5));
    }
  };

  Timeout throttle{};
  Error error{};
  std::vector<Group> groups;

  static void fields(auto& wire, auto& self) {
    wire(self.throttle, since(1));
    wire(self.error);
    wire(self.groups);
  }
};

struct ListGroupsRequest {
  static constexpr ApiKey key = ApiKey::list_groups;
  using Response = ListGroupsResponse;

  std::vector<std::string> states;
  std::vector<std::string> types;

  static void fields(auto& wire, auto& self) {
    wire(self.states, since(4));
    wire(self.types, since(5));
  }
};

struct DeleteGroupsResponse {
  struct Group {
    GroupId id;
    Error error{};
    std::optional<std::string> message;

    static void fields(auto& wire, auto& self) {
      wire(self.id);
      wire(self.error);
      wire(self.message, since(3));
    }
  };

  Timeout throttle{};
  std::vector<Group> groups;

  static void fields(auto& wire, auto& self) {
    wire(self.throttle);
    wire(self.groups);
  }
};

struct DeleteGroupsRequest {
  static constexpr ApiKey key = ApiKey::delete_groups;
  using Response = DeleteGroupsResponse;

  std::vector<GroupId> groups;

  static void fields(auto& wire, auto& self) { wire(self.groups); }
};

}  // namespace dogear::protocol
