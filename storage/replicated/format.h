// The values of the journal topic's Kafka records. docs/internals/replicated-log.md has the layout.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "storage/replicated/tuning.h"

namespace dogear::storage::replicated {

// Begins an epoch, whose number is the barrier's offset.
struct Barrier {};

// One part of a batch of changes, or one piece of a large snapshot, which is written between batches. A batch counts
// with its last part, or not at all, and so does a snapshot.
struct Write {
  bool begins_snapshot = false;  // which replaces everything before this write
  bool is_piece = false;
  int64_t epoch = 0;
  uint64_t counter = 0;     // from 1 in each epoch
  Millis lease{0};          // how long its writer may assume that it is the owner; zero is a resignation
  uint64_t parts_left = 0;  // of the batch; in a piece, the bytes left of the snapshot
  std::string_view bytes;
};

// An instance says that it owns a partition, or means to take it.
struct Claim {
  int32_t partition = 0;
  int64_t since = -1;  // the offset of the presence that made it uncontested, or -1 before that
  bool serving = false;

  friend bool operator==(const Claim&, const Claim&) = default;
};

// The numbers are stored, and code compares them: the roles up to `leaving` are those of a running instance. The last
// three are an import's.
enum class Role : uint8_t { joining, member, leaving, gone, watching, importing, imported };

// An instance's id also says which level of records it can read, since the first release would refuse a presence with a
// new field. That release's ids are wholly random, and count as level 1.
uint64_t instance_id(int level, uint64_t random);
int level_of(uint64_t instance);

// From this level on, instances read snapshots in pieces, ping each other, and ask for the partitions that should move.
constexpr int handover_level = 3;

// What every instance writes about itself to the presence partition, once a beat and whenever it changes.
struct Presence {
  uint64_t instance = 0;  // new for each process
  BootInstant sent;       // on the writer's clock, so it means nothing to the others
  Role role = Role::joining;
  std::string address;
  std::vector<Claim> claims;
};

using TopicRecord = std::variant<Barrier, Write, Presence>;

std::string encode(const TopicRecord& record);

// Throws protocol::Malformed, for a version that this release does not know too.
TopicRecord decode(std::string_view bytes);

}  // namespace dogear::storage::replicated
