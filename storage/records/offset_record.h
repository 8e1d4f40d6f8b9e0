// One committed offset as Kafka stores it: key type 1, value version 4.
#pragma once

#include <optional>
#include <string_view>

#include "protocol/wire.h"

namespace dogear::storage {

struct OffsetKey {
  int16_t type = 1;
  std::string_view group;
  std::string_view topic;
  int32_t partition = 0;

  static void fields(auto& wire, auto& self) {
    wire(self.type);
    wire(self.group);
    wire(self.topic);
    wire(self.partition);
  }
};

inline bool is_offset_key(std::string_view key) { return key.size() >= 2 && key[0] == 0 && key[1] == 1; }

struct OffsetValue {
  static constexpr protocol::Format format{.version = 4, .flexible = true};

  int64_t offset = -1;
  int32_t leader_epoch = -1;
  std::string_view metadata;
  Timestamp commit_time;
  std::optional<Uuid> topic_id;
  std::optional<Timestamp> expire_time;

  static void fields(auto& wire, auto& self) {
    wire(self.offset);
    wire(self.leader_epoch);
    wire(self.metadata);
    wire(self.commit_time);
  }
  static void tagged_fields(auto& tag, auto& self) {
    tag(0, self.topic_id);
    tag(10'000, self.expire_time);  // dogear's own, which Kafka's readers skip
  }
};

}  // namespace dogear::storage
