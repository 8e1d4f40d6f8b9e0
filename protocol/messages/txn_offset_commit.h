// TxnOffsetCommit.
#pragma once

#include "protocol/messages/offsets.h"

namespace dogear::protocol {

struct TxnOffsetCommitResponse {
  using Topic = TopicEntry<PartitionOutcome, 6>;

  Timeout throttle{};
  std::vector<Topic> topics;

  static void fields(auto& wire, auto& self) {
    wire(self.throttle);
    wire(self.topics);
  }
};

struct TxnOffsetCommitRequest {
  static constexpr ApiKey key = ApiKey::txn_offset_commit;
  static constexpr bool replaces_bad_text = true;
  static constexpr Versions by_topic_id = since(6);
  using Response = TxnOffsetCommitResponse;

  struct Partition {
    int32_t index = 0;
    int64_t offset = -1;
    int32_t leader_epoch = -1;
    std::optional<std::string> metadata;

    static void fields(auto& wire, auto& self) {
      wire(self.index);
      wire(self.offset);
      wire(self.leader_epoch, since(2));
      wire(self.metadata);
    }
  };

  using Topic = TopicEntry<Partition, by_topic_id.oldest>;

  std::string transactional_id;
  GroupId group;
  int64_t producer = -1;
  int16_t producer_epoch = -1;
  Generation generation = -1;
  MemberId member;
  std::optional<InstanceId> instance;
  std::vector<Topic> topics;

  static void fields(auto& wire, auto& self) {
    wire(self.transactional_id);
    wire(self.group);
    wire(self.producer);
    wire(self.producer_epoch);
    wire(self.generation, since(3));
    wire(self.member, since(3));
    wire(self.instance, since(3));
    wire(self.topics);
  }
};

}  // namespace dogear::protocol
