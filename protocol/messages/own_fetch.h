// Fetch, at the one version that dogear asks for itself, and the heads of the record batches in its answer.
#pragma once

#include "protocol/messages/relayed.h"

namespace dogear::protocol {

constexpr int8_t read_committed = 1;

// A batch's header is never compressed. Record formats before 2 share only the first four fields.
struct RecordBatchHead {
  static constexpr size_t size = 61;
  static constexpr size_t uncounted = 12;  // the leading bytes that `length` does not include

  int64_t first_offset = 0;
  int32_t length = 0;
  int32_t leader_epoch = -1;
  int8_t format = 0;
  int32_t checksum = 0;
  int16_t attributes = 0;
  int32_t last_offset_delta = 0;
  int64_t first_time_ms = -1;
  int64_t last_time_ms = -1;
  int64_t producer = -1;
  int16_t producer_epoch = -1;
  int32_t first_sequence = -1;
  int32_t records = 0;

  bool is_transactional() const { return (attributes & 0x10) != 0; }
  bool is_marker() const { return (attributes & 0x20) != 0; }

  static void fields(auto& wire, auto& self) {
    wire(self.first_offset);
    wire(self.length);
    wire(self.leader_epoch);
    wire(self.format);
    wire(self.checksum);
    wire(self.attributes);
    wire(self.last_offset_delta);
    wire(self.first_time_ms);
    wire(self.last_time_ms);
    wire(self.producer);
    wire(self.producer_epoch);
    wire(self.first_sequence);
    wire(self.records);
  }
};

// Version 10 is the last in which a leader cannot redirect the client to a follower. The request neither waits for
// records nor opens a fetch session.
struct OwnFetchRequest {
  static constexpr ApiKey key = ApiKey::fetch;
  static constexpr Version version = 10;
  using Response = FetchResponse;

  struct Partition {
    int32_t index = 0;
    int64_t offset = 0;
    int32_t max_bytes = 0;

    static void fields(auto& wire, auto& self) {
      wire(self.index);
      wire(int32_t{-1});  // leader epoch
      wire(self.offset);
      wire(int64_t{-1});  // a follower's log start
      wire(self.max_bytes);
    }
  };

  int32_t max_bytes = 0;
  std::vector<TopicEntry<Partition, never_by_id>> topics;

  static void fields(auto& wire, auto& self) {
    wire(BrokerId{-1});
    wire(Timeout{});   // longest wait
    wire(int32_t{0});  // fewest bytes
    wire(self.max_bytes);
    wire(read_committed);
    wire(int32_t{0});   // session
    wire(int32_t{-1});  // its epoch
    wire(self.topics);
    wire(std::vector<int32_t>{});  // topics to forget
  }
};

}  // namespace dogear::protocol
