// What the log stores. Records are views: the log copies what it is given, and lends what it replays.
//
// A Change is its records, back to back. Each begins with one byte for its kind. A varint has seven bits to a byte,
// lowest first; a zigzag is a signed one, as in Kafka's records; sized is a varint length and then bytes.
//
//   1 offsets              group sized, topic sized, count varint, topic id 16 bytes, commit time zigzag, and for each:
//                          partition varint, leader epoch zigzag, offset zigzag, metadata sized
//   2 offsets that expire  the same, with an expire time (zigzag) after the commit time
//   3 deleted offsets      group sized, topic sized, count varint, and each partition as a varint
//   4 any other record     Kafka's key sized, Kafka's value sized
//   5 its deletion         Kafka's key sized
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <variant>

#include "protocol/buffer.h"
#include "protocol/types.h"

namespace dogear::storage {

struct PartitionOffset {
  int32_t partition = 0;
  int32_t leader_epoch = -1;
  int64_t offset = -1;
  std::string_view metadata;
};

// Offsets of one topic that were committed together. Of two entries for one partition, the later wins.
struct OffsetsCommitted {
  std::string_view group;
  std::string_view topic;
  Uuid topic_id;
  Timestamp commit_time;
  std::optional<Timestamp> expire_time;  // only OffsetCommit v2-4 can set one
  std::span<const PartitionOffset> partitions;
};

struct OffsetsDeleted {
  std::string_view group;
  std::string_view topic;
  std::span<const int32_t> partitions;
};

// Any other record of __consumer_offsets, in Kafka's encoding. The log keeps the last value of each key.
struct KeyValue {
  std::string_view key;                   // an int16 type, the group id, and whatever else the type has
  std::optional<std::string_view> value;  // null deletes the key
};

using Record = std::variant<OffsetsCommitted, OffsetsDeleted, KeyValue>;
using RecordVisitor = std::function<void(const Record&)>;

// Records of one log partition that survive a crash together or not at all.
class Change {
 public:
  void add(const Record& record);
  void add(const Change& other) { bytes_.append(other.bytes()); }

  bool empty() const { return bytes_.empty(); }
  std::string_view bytes() const { return bytes_.view(); }
  void clear();

  // Walks what `bytes` gave. Throws protocol::Malformed on anything else.
  static void read(std::string_view bytes, const RecordVisitor& visit);

 private:
  protocol::Buffer bytes_;
};

// Is given each stored record. Of two records for one key the later wins; compacted ones come first, in any order.
using Replay = std::function<void(int32_t partition, const Record&)>;

}  // namespace dogear::storage
