// A group of the consumer protocol as Kafka stores it, in key types 3 to 8 and 16, and one record of dogear's own.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/messages/membership.h"

namespace dogear::storage {

constexpr protocol::Format consumer_format{.version = 0, .flexible = true};

struct GroupEpochRecord {
  static constexpr int16_t key_type = 3;
  static constexpr protocol::Format format = consumer_format;

  int32_t epoch = 0;
  std::optional<Timestamp> emptied;

  static void fields(auto& wire, auto& self) { wire(self.epoch); }
  static void tagged_fields(auto& tag, auto& self) { tag(10'000, self.emptied); }  // dogear's own
};

struct ClassicMemberDetails {
  Timeout session_timeout{};
  std::vector<protocol::JoinGroupRequest::Protocol> protocols;

  friend bool operator==(const ClassicMemberDetails&, const ClassicMemberDetails&) = default;

  static void fields(auto& wire, auto& self) {
    wire(self.session_timeout);
    wire(self.protocols);
  }
};

struct ConsumerMemberRecord {
  static constexpr int16_t key_type = 5;
  static constexpr protocol::Format format = consumer_format;

  using Classic = ClassicMemberDetails;

  std::optional<InstanceId> instance;
  std::optional<std::string> rack;
  std::string client_id;
  std::string client_host;
  std::vector<std::string> topics;  // in order
  std::optional<std::string> regex = "";
  Timeout rebalance_timeout{-1};
  std::optional<std::string> assignor;
  std::optional<std::optional<Classic>> classic_tag;  // a tagged field that is also nullable

  // Null unless the member speaks the classic protocol.
  const Classic* classic() const { return classic_tag && *classic_tag ? &**classic_tag : nullptr; }

  friend bool operator==(const ConsumerMemberRecord&, const ConsumerMemberRecord&) = default;

  static void fields(auto& wire, auto& self) {
    wire(self.instance);
    wire(self.rack);
    wire(self.client_id);
    wire(self.client_host);
    wire(self.topics);
    wire(self.regex);
    wire(self.rebalance_timeout);
    wire(self.assignor);
  }
  static void tagged_fields(auto& tag, auto& self) { tag(0, self.classic_tag); }
};

struct TargetEpochRecord {
  static constexpr int16_t key_type = 6;
  static constexpr protocol::Format format = consumer_format;

  int32_t epoch = 0;
  std::optional<Timestamp> computed;

  static void fields(auto& wire, auto& self) { wire(self.epoch); }
  static void tagged_fields(auto& tag, auto& self) { tag(0, self.computed); }
};

struct StoredPartitions {
  Uuid topic;
  std::vector<int32_t> partitions;
  std::optional<std::vector<int32_t>> epochs;  // in which each was assigned; not in a target

  static void fields(auto& wire, auto& self) {
    wire(self.topic);
    wire(self.partitions);
  }
  static void tagged_fields(auto& tag, auto& self) { tag(0, self.epochs); }
};

struct TargetAssignmentRecord {
  static constexpr int16_t key_type = 7;
  static constexpr protocol::Format format = consumer_format;

  std::vector<StoredPartitions> topics;

  static void fields(auto& wire, auto& self) { wire(self.topics); }
};

struct CurrentAssignmentRecord {
  static constexpr int16_t key_type = 8;
  static constexpr protocol::Format format = consumer_format;

  int32_t epoch = 0;
  int32_t previous_epoch = 0;
  int8_t state = 0;
  std::vector<StoredPartitions> assigned;
  std::vector<StoredPartitions> revoking;

  static void fields(auto& wire, auto& self) {
    wire(self.epoch);
    wire(self.previous_epoch);
    wire(self.state);
    wire(self.assigned);
    wire(self.revoking);
  }
};

struct ResolvedRegexRecord {
  static constexpr int16_t key_type = 16;
  static constexpr protocol::Format format = consumer_format;

  std::vector<std::string> topics;  // in order
  int64_t metadata_version = 0;     // which only a broker has
  Timestamp resolved;

  static void fields(auto& wire, auto& self) {
    wire(self.topics);
    wire(self.metadata_version);
    wire(self.resolved);
  }
};

// A topic as the group last saw it, which a broker would look up in its metadata.
struct GroupTopicRecord {
  static constexpr int16_t key_type = 1004;
  static constexpr protocol::Format format = consumer_format;

  Uuid id;
  int32_t partitions = 0;
  bool guessed = false;  // from classic members' assignments, since nobody who may see the topic has asked yet

  friend bool operator==(const GroupTopicRecord&, const GroupTopicRecord&) = default;

  static void fields(auto& wire, auto& self) {
    wire(self.id);
    wire(self.partitions);
    wire(self.guessed);
  }
};

}  // namespace dogear::storage
