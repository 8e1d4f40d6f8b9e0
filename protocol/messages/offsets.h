// OffsetCommit, OffsetFetch and OffsetDelete.
#pragma once

#include "protocol/apis.h"
#include "protocol/messages/topic_entry.h"

namespace dogear::protocol {

// What became of one partition of a commit or a delete.
struct PartitionOutcome {
  int32_t index = 0;
  Error error{};

  static void fields(auto& wire, auto& self) {
    wire(self.index);
    wire(self.error);
  }
};

struct OffsetCommitResponse {
  using Topic = TopicEntry<PartitionOutcome, 10>;

  Timeout throttle{};
  std::vector<Topic> topics;

  static void fields(auto& wire, auto& self) {
    wire(self.throttle, since(3));
    wire(self.topics);
  }
};

struct OffsetCommitRequest {
  static constexpr ApiKey key = ApiKey::offset_commit;
  static constexpr bool replaces_bad_text = true;
  static constexpr Versions by_topic_id = since(10);
  using Response = OffsetCommitResponse;

  struct Partition {
    int32_t index = 0;
    int64_t offset = -1;
    int32_t leader_epoch = -1;
    int64_t commit_time_ms = -1;
    std::optional<std::string> metadata;

    static void fields(auto& wire, auto& self) {
      wire(self.index);
      wire(self.offset);
      wire(self.leader_epoch, since(6));
      wire(self.commit_time_ms, Versions{1, 1});
      wire(self.metadata);
    }
  };

  using Topic = TopicEntry<Partition, by_topic_id.oldest>;

  GroupId group;
  Generation generation = -1;
  MemberId member;
  std::optional<InstanceId> instance;
  int64_t retention_ms = -1;
  std::vector<Topic> topics;

  static void fields(auto& wire, auto& self) {
    wire(self.group);
    wire(self.generation, since(1));
    wire(self.member, since(1));
    wire(self.instance, since(7));
    wire(self.retention_ms, Versions{2, 4});
    wire(self.topics);
  }
};

struct OffsetFetchResponse {
  struct Partition {
    int32_t index = 0;
    int64_t offset = -1;
    int32_t leader_epoch = -1;
    std::optional<std::string> metadata = "";
    Error error{};

    static void fields(auto& wire, auto& self) {
      wire(self.index);
      wire(self.offset);
      wire(self.leader_epoch, since(5));
      wire(self.metadata);
      wire(self.error);
    }
  };

  using Topic = TopicEntry<Partition, 10>;

  struct Group {
    GroupId id;
    std::vector<Topic> topics;
    Error error{};

    static void fields(auto& wire, auto& self) {
      wire(self.id, since(8));
      wire(self.topics);
      wire(self.error, since(2));
    }
  };

  Timeout throttle{};
  std::vector<Group> groups;

  static void fields(auto& wire, auto& self) {
    wire(self.throttle, since(3));
    wire.version() >= 8 ? wire(self.groups) : wire.only(self.groups);
  }
};

struct OffsetFetchRequest {
  static constexpr ApiKey key = ApiKey::offset_fetch;
  static constexpr bool replaces_bad_text = true;
  using Response = OffsetFetchResponse;

  using Topic = TopicEntry<int32_t, 10>;

  struct Group {
    GroupId id;
    std::optional<MemberId> member;
    int32_t member_epoch = -1;
    std::optional<std::vector<Topic>> topics;  // null asks for all

    static void fields(auto& wire, auto& self) {
      wire(self.id);
      wire(self.member, since(9));
      wire(self.member_epoch, since(9));
      wire.nullable(self.topics, since(2));
    }
  };

  std::vector<Group> groups;
  bool require_stable = false;

  static void fields(auto& wire, auto& self) {
    wire.version() >= 8 ? wire(self.groups) : wire.only(self.groups);
    wire(self.require_stable, since(7));
  }
};

struct OffsetDeleteResponse {
  struct Topic {
    std::string name;
    std::vector<PartitionOutcome> partitions;

    static void fields(auto& wire, auto& self) {
      wire(self.name);
      wire(self.partitions);
    }
  };

  Error error{};
  Timeout throttle{};
  std::vector<Topic> topics;

  static void fields(auto& wire, auto& self) {
    wire(self.error);
    wire(self.throttle);
    wire(self.topics);
  }
};

struct OffsetDeleteRequest {
  static constexpr ApiKey key = ApiKey::offset_delete;
  static constexpr bool replaces_bad_text = true;
  using Response = OffsetDeleteResponse;

  struct Topic {
    std::string name;
    std::vector<int32_t> partitions;

    static void fields(auto& wire, auto& self) {
      wire(self.name);
      wire(self.partitions);
    }
  };

  GroupId group;
  std::vector<Topic> topics;

  static void fields(auto& wire, auto& self) {
    wire(self.group);
    wire(self.topics);
  }
};

}  // namespace dogear::protocol

namespace dogear {

// A group's offsets on their way to or from the cluster.
using Offsets = std::vector<protocol::OffsetFetchResponse::Topic>;

}  // namespace dogear
