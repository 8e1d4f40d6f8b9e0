// What classic consumers put into a JoinGroup's metadata and a SyncGroup's assignment.
#pragma once

#include "protocol/wire.h"

namespace dogear::protocol {

constexpr std::string_view consumer_protocol_type = "consumer";

// The start of a ConsumerSubscription, which is the same in every version.
struct SubscribedTopics {
  int16_t version = 0;
  std::vector<std::string> topics;

  static void fields(auto& wire, auto& self) {
    wire(self.version);
    wire(self.topics);
  }
};

struct NamedPartitions {
  std::string name;
  std::vector<int32_t> partitions;

  static void fields(auto& wire, auto& self) {
    wire(self.name);
    wire(self.partitions);
  }
};

// Versions after `newest` only add fields at the end, so they can be read too.
struct ConsumerSubscription {
  static constexpr int16_t newest = 3;
  static constexpr bool replaces_bad_text = true;

  int16_t version = 0;
  std::vector<std::string> topics;
  std::optional<Bytes> user_data;
  std::vector<NamedPartitions> owned;
  Generation generation = -1;
  std::optional<std::string> rack;

  static void fields(auto& wire, auto& self) {
    wire(self.version);
    wire(self.topics);
    wire(self.user_data);
    if (self.version >= 1) wire(self.owned);
    if (self.version >= 2) wire(self.generation);
    if (self.version >= 3) wire(self.rack);
  }
};

struct ConsumerAssignment {
  static constexpr bool replaces_bad_text = true;

  int16_t version = 0;
  std::vector<NamedPartitions> topics;
  std::optional<Bytes> user_data;

  static void fields(auto& wire, auto& self) {
    wire(self.version);
    wire(self.topics);
    wire(self.user_data);
  }
};

// The start of a ConsumerAssignment, for readers that accept missing or malformed user data.
struct AssignedPartitions {
  int16_t version = 0;
  std::vector<NamedPartitions> topics;

  static void fields(auto& wire, auto& self) {
    wire(self.version);
    wire(self.topics);
  }
};

}  // namespace dogear::protocol
