#pragma once

#include <string>
#include <vector>

#include "protocol/wire.h"

namespace dogear::storage {

// One partition's offsets inside transactions that may not have ended.
struct PendingOffsetsRecord {
  static constexpr int16_t key_type = 1003;
  static constexpr protocol::Format format{.version = 0, .flexible = true};

  struct PendingOffset {
    // The number of one that was pending on the cluster when the group was adopted. Its value is not known.
    static constexpr int64_t inherited = 0;

    int64_t number = inherited;  // of its witness
    int64_t producer = -1;
    bool superseded = false;  // by a plain commit or a removal: it stays out even if its transaction commits
    bool discarded = false;   // by a removal: readers no longer wait for it
    int64_t offset = -1;
    int32_t leader_epoch = -1;
    std::string metadata;
    Uuid topic_id;
    Timestamp commit_time;

    friend bool operator==(const PendingOffset&, const PendingOffset&) = default;

    static void fields(auto& wire, auto& self) {
      wire(self.number);
      wire(self.producer);
      wire(self.superseded);
      wire(self.discarded);
      wire(self.offset);
      wire(self.leader_epoch);
      wire(self.metadata);
      wire(self.topic_id);
      wire(self.commit_time);
    }
  };

  int64_t last_seen = 0;  // the witness that the cluster last showed as committed, which has been dealt with
  std::vector<PendingOffset> offsets;

  friend bool operator==(const PendingOffsetsRecord&, const PendingOffsetsRecord&) = default;

  static void fields(auto& wire, auto& self) {
    wire(self.last_seen);
    wire(self.offsets);
  }
};

}  // namespace dogear::storage
