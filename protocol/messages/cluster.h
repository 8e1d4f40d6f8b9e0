// Metadata, DescribeCluster and FindCoordinator.
#pragma once

#include "protocol/apis.h"
#include "protocol/messages/addresses.h"

namespace dogear::protocol {

// The bits of an "authorized operations" field.
enum class Operation : int32_t { read = 3, remove = 6, describe = 8, describe_configs = 10 };

constexpr int32_t operations_not_asked = std::numeric_limits<int32_t>::min();

constexpr bool allows(int32_t operations, Operation operation) {
  return (operations >> std::to_underlying(operation) & 1) != 0;
}

struct MetadataResponse {
  struct Partition {
    Error error{};
    int32_t index = 0;
    BrokerId leader = -1;
    int32_t leader_epoch = -1;
    std::vector<BrokerId> replicas;
    std::vector<BrokerId> in_sync;
    std::vector<BrokerId> offline;

    static void fields(auto& wire, auto& self) {
      wire(self.error);
      wire(self.index);
      wire(self.leader);
      wire(self.leader_epoch, since(7));
      wire(self.replicas);
      wire(self.in_sync);
      wire(self.offline, since(5));
    }
  };

  struct Topic {
    Error error{};
    std::optional<std::string> name;
    Uuid id;
    bool internal = false;
    std::vector<Partition> partitions;
    int32_t operations = operations_not_asked;

    static void fields(auto& wire, auto& self) {
      wire(self.error);
      wire.nullable(self.name, since(12));
      wire(self.id, since(10));
      wire(self.internal, since(1));
      wire(self.partitions);
      wire(self.operations, since(8));
    }
  };

  Timeout throttle{};
  std::vector<MetadataBroker> brokers;
  std::optional<std::string> cluster_id;
  BrokerId controller = -1;
  std::vector<Topic> topics;
  int32_t cluster_operations = operations_not_asked;
  Error error{};

  static void fields(auto& wire, auto& self) {
    wire(self.throttle, since(3));
    wire(self.brokers);
    wire(self.cluster_id, since(2));
    wire(self.controller, since(1));
    wire(self.topics);
    wire(self.cluster_operations, Versions{8, 10});
    wire(self.error, since(13));
  }
};

struct MetadataRequest {
  static constexpr ApiKey key = ApiKey::metadata;
  static constexpr Version version = 12;
  using Response = MetadataResponse;

  // All by id or all by name: a broker drops the names from a mixture.
  struct Topic {
    Uuid id;
    std::optional<std::string> name;

    static void fields(auto& wire, auto& self) {
      wire(self.id, since(10));
      wire.nullable(self.name, since(10));
    }
  };

  std::optional<std::vector<Topic>> topics = std::vector<Topic>{};  // null asks for all (in v0, empty does)
  bool create_topics = false;
  bool with_operations = true;
  bool with_cluster_operations = false;

  static void fields(auto& wire, auto& self) {
    wire.nullable(self.topics, since(1));
    wire(self.create_topics, since(4));
    wire(self.with_cluster_operations, Versions{8, 10});
    wire(self.with_operations, since(8));
  }
};

struct DescribeClusterResponse {
  struct Broker : BrokerAddress {
    bool fenced = false;

    static void fields(auto& wire, auto& self) {
      BrokerAddress::fields(wire, self);
      wire(self.fenced, since(2));
    }
  };

  Timeout throttle{};
  Error error{};
  std::optional<std::string> message;
  int8_t endpoint_type = 1;
  std::string cluster_id;
  BrokerId controller = -1;
  std::vector<Broker> brokers;
  int32_t operations = operations_not_asked;
  UnknownTags tags;

  static void fields(auto& wire, auto& self) {
    wire(self.throttle);
    wire(self.error);
    wire(self.message);
    wire(self.endpoint_type, since(1));
    wire(self.cluster_id);
    wire(self.controller);
    wire(self.brokers);
    wire(self.operations);
  }
};

struct DescribeClusterRequest {
  static constexpr ApiKey key = ApiKey::describe_cluster;
  static constexpr Version version = 0;
  using Response = DescribeClusterResponse;

  bool with_operations = true;

  static void fields(auto& wire, auto& self) { wire(self.with_operations); }
};

struct FindCoordinatorResponse {
  struct Coordinator {
    std::string key;
    Error error{};
    std::optional<std::string> message;
    BrokerId id = -1;
    std::string host;
    int32_t port = -1;
    UnknownTags tags;

    static void fields(auto& wire, auto& self) {
      wire(self.error, until(3));
      wire(self.message, Versions{1, 3});
      wire(self.key, since(4));
      wire(self.id);
      wire(self.host);
      wire(self.port);
      wire(self.error, since(4));
      wire(self.message, since(4));
    }
  };

  Timeout throttle{};
  std::vector<Coordinator> coordinators;
  UnknownTags tags;

  static void fields(auto& wire, auto& self) {
    wire(self.throttle, since(1));
    wire.version() >= 4 ? wire(self.coordinators) : wire.only(self.coordinators);
  }
};

struct FindCoordinatorRequest {
  static constexpr ApiKey key = ApiKey::find_coordinator;
  static constexpr Version version = 4;
  using Response = FindCoordinatorResponse;

  int8_t key_type = 0;  // a group
  std::vector<GroupId> groups;

  static void fields(auto& wire, auto& self) {
    if (wire.version() < 4) wire.only(self.groups);
    wire(self.key_type, since(1));
    wire(self.groups, since(4));
  }
};

}  // namespace dogear::protocol
