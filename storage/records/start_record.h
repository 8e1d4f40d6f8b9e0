#pragma once

#include "storage/records/steering_records.h"

namespace dogear::storage {

// How a group has started on the partitions of one topic that had no offset. It may be written only from
// `steering_level` on.
struct TopicStartRecord {
  static constexpr int16_t key_type = 1016;
  static constexpr protocol::Format format = steering_format;

  // What a new partition held when a consumer started on it, at its end or at a place that is not known.
  struct Skipped {
    int32_t partition = 0;
    int64_t start = 0;
    int64_t end = 0;
    bool certain = false;
    Timestamp time;

    friend bool operator==(const Skipped&, const Skipped&) = default;

    static void fields(auto& wire, auto& self) {
      wire(self.partition);
      wire(self.start);
      wire(self.end);
      wire(self.certain);
      wire(self.time);
    }
  };

  Uuid id;
  int32_t partitions = 0;               // any after these are new to the group
  std::vector<int32_t> from_beginning;  // in order; their consumers have asked where the log starts
  std::vector<Skipped> skipped;

  friend bool operator==(const TopicStartRecord&, const TopicStartRecord&) = default;

  static void fields(auto& wire, auto& self) {
    wire(self.id);
    wire(self.partitions);
    wire(self.from_beginning);
    wire(self.skipped);
  }
};

}  // namespace dogear::storage
