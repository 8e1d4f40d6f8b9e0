// What classic consumers put into a JoinGroup's metadata and a SyncGroup's assignment.
#pragma once

#include "protocol/wire.h"

namespace dogear::protocol {

constexpr std::string_view consumer_protocol_type = "consumer";

// Every version begins alike.
struct SubscribedTopics {
  int16_t version = 0;
  std::vector<std::string> topics;

  static void fields(auto& wire, auto& self) {
    wire(self.version);
    wire(self.topics);
  }
};

struct AssignedPartitions {
  struct Topic {
    std::string name;
    std::vector<int32_t> partitions;

    static void fields(auto& wire, auto& self) {
      wire(self.name);
      wire(self.partitions);
    }
  };

  int16_t version = 0;
  std::vector<Topic> topics;

  static void fields(auto& wire, auto& self) {
    wire(self.version);
    wire(self.topics);
  }
};

}  // namespace dogear::protocol
