// dogear's own records, under key types that Kafka's readers skip. Values are flexible, so they can gain tagged fields.
#pragma once

#include <limits>
#include <string>
#include <vector>

#include "protocol/wire.h"

namespace dogear::storage {

// Offsets that dogear has sent to the cluster, and has since replaced.
struct EarlierWrites {
  Timestamp until;              // when they are forgotten
  std::vector<int32_t> hashes;  // CRC-32 of each one's topic, partition and offset, in order

  friend bool operator==(const EarlierWrites&, const EarlierWrites&) = default;

  static void fields(auto& wire, auto& self) {
    wire(self.until);
    wire(self.hashes);
  }
};

// Who coordinates a group. Without this record the cluster does, until dogear adopts the group.
struct OwnershipRecord {
  static constexpr int16_t key_type = 1000;
  static constexpr protocol::Format format{.version = 0, .flexible = true};

  bool local = false;
  bool pinned_upstream = false;  // released, and not to be adopted unless an operator asks

  // The rest is for local groups.
  bool inherited = false;         // the cluster had the group when it was adopted
  bool import_unchecked = false;  // the adopting client may not have been shown all of the cluster's offsets
  bool deleted_here = false;      // all that the cluster has is stale, until it is deleted there too
  Timestamp rewritten;            // when all offsets were last sent to the cluster
  Timestamp adopted;
  std::optional<Timestamp> expiry_reset_due;  // from then on, the cluster may expire its copy as a whole
  Timestamp own_member_until;  // a member on the cluster may be the one that an interrupted expiry reset left behind
  std::string conflict;        // empty if there is none
  std::optional<EarlierWrites> unanswered;   // writes that the cluster never answered, so they may yet land
  std::optional<int64_t> conflict_sum;       // of the cluster's offsets, to tell after a start whether they have moved
  std::optional<bool> had_upstream_members;  // during the conflict
  std::optional<bool> owes_tombstone;        // it was deleted after it had had members

  friend bool operator==(const OwnershipRecord&, const OwnershipRecord&) = default;

  static void fields(auto& wire, auto& self) {
    wire(self.local);
    wire(self.pinned_upstream);
    wire(self.inherited);
    wire(self.import_unchecked);
    wire(self.deleted_here);
    wire(self.rewritten);
    wire(self.adopted);
    wire(self.own_member_until);
    wire(self.conflict);
  }
  static void tagged_fields(auto& tag, auto& self) {
    tag(0, self.expiry_reset_due);
    tag(1, self.conflict_sum);
    tag(2, self.had_upstream_members);
    tag(3, self.owes_tombstone);
    tag(4, self.unanswered);
  }
};

// What the cluster may hold for one topic of a local group.
struct UpstreamCopyRecord {
  static constexpr int16_t key_type = 1001;
  static constexpr protocol::Format format{.version = 0, .flexible = true};

  struct Partition {
    static constexpr int64_t none = -1;

    int32_t index = 0;
    bool removed = false;  // in dogear, so reads must not fall back to the cluster's offset
    int64_t seen = none;   // the offset last seen on the cluster
    int64_t sent = none;   // the offset sent since then, with an unknown outcome
    // The commit time that an import gave dogear's offset. While it has that time, no client has committed it here.
    // Once one has, this is zero for one more pass of the mirror.
    std::optional<Timestamp> imported;

    friend bool operator==(const Partition&, const Partition&) = default;

    static void fields(auto& wire, auto& self) {
      wire(self.index);
      wire(self.removed);
      wire(self.seen);
      wire(self.sent);
    }
    static void tagged_fields(auto& tag, auto& self) { tag(0, self.imported); }
  };

  std::vector<Partition> partitions;  // in order of index

  static void fields(auto& wire, auto& self) { wire(self.partitions); }
};

// Exists while `release --all` is in force.
struct AdoptionsStoppedRecord {
  static constexpr int16_t key_type = 1002;
  static constexpr protocol::Format format{.version = 0, .flexible = true};

  Timestamp since;

  static void fields(auto& wire, auto& self) { wire(self.since); }
};

}  // namespace dogear::storage
