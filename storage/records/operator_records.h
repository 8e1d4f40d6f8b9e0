// dogear's own records of what happened to a group, and of what operators have asked for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/wire.h"

namespace dogear::storage {

// Where a group's offsets were, or how some of them were changed.
struct HistoryRecord {
  static constexpr int16_t key_type = 1005;
  static constexpr protocol::Format format{.version = 0, .flexible = true};

  // The numbers are stored, so new kinds go at the end. A merge combines dogear's offsets with the cluster's. For a
  // merge and for an ignored commit, `before` holds the offsets that lost.
  enum class Kind : int8_t {
    sample,
    reset,
    import,
    restore,
    undo,
    removal,
    expiry,
    rewind,
    release,
    merge,
    skip,
    ignored,
    pause,
    resume,
    drain,
    undrain,
    start,      // by a policy, of partitions that had no offset
    foreign,    // a commit from a member that does not own the partition
    unchanged,  // a reset, restore or import to where the offsets were
  };

  struct Position {
    static constexpr int64_t none = -1;

    int32_t partition = 0;
    int64_t offset = none;
  };

  struct Previous {
    int64_t offset = Position::none;
    int32_t leader_epoch = -1;
    std::string metadata;

    static void fields(auto& wire, auto& self) {
      wire(self.offset);
      wire(self.leader_epoch);
      wire(self.metadata);
    }
  };

  struct Topic {
    std::string name;
    Uuid id;
    Bytes packed;                  // positions, as zigzag varints: the step from the last partition, and the offset
    std::vector<Previous> before;  // one for each position, except in a sample

    std::vector<Position> positions() const;  // throws protocol::Malformed
    void pack(const std::vector<Position>& positions);

    static void fields(auto& wire, auto& self) {
      wire(self.name);
      wire(self.id);
      wire(self.packed);
      wire(self.before);
    }
  };

  struct Head {
    int8_t kind_number = 0;
    Timestamp time;
    int64_t undoes = 0;                  // the number of the entry that an undo reverts
    int64_t batch = 0;                   // shared by the changes of one import
    std::optional<bool> maybe_consumer;  // this reset may be a commit by a consumer that assigns its own partitions

    Kind kind() const { return Kind{kind_number}; }

    static void fields(auto& wire, auto& self) {
      wire(self.kind_number);
      wire(self.time);
      wire(self.undoes);
      wire(self.batch);
    }
    static void tagged_fields(auto& tag, auto& self) { tag(0, self.maybe_consumer); }
  };

  Head head;
  std::string by;
  std::vector<Topic> topics;
  std::optional<std::string> note;  // what an order was about, or why a commit was ignored

  static void fields(auto& wire, auto& self) {
    wire(self.head);
    wire(self.by);
    wire(self.topics);
  }
  static void tagged_fields(auto& tag, auto& self) { tag(0, self.note); }
};

std::string_view name_of(HistoryRecord::Kind kind);

struct Participant {
  MemberId id;
  std::string client_id;
  std::string host;

  friend bool operator==(const Participant&, const Participant&) = default;

  static void fields(auto& wire, auto& self) {
    wire(self.id);
    wire(self.client_id);
    wire(self.host);
  }
};

struct RebalanceRecord {
  static constexpr int16_t key_type = 1006;
  static constexpr protocol::Format format{.version = 0, .flexible = true};

  struct PartitionMove {
    std::string topic;
    int32_t partition = 0;
    std::optional<MemberId> from;
    std::optional<MemberId> to;

    static void fields(auto& wire, auto& self) {
      wire(self.topic);
      wire(self.partition);
      wire(self.from);
      wire(self.to);
    }
  };

  Timestamp began;
  Timestamp ended;
  std::string cause;
  std::optional<Participant> member;
  std::vector<Participant> waited_for;
  int32_t members = 0;  // afterwards
  int32_t moved_count = 0;
  std::vector<PartitionMove> moved;       // the first of them
  std::optional<bool> without_rebalance;  // an operator's order, or a change of one member's assignment

  static void fields(auto& wire, auto& self) {
    wire(self.began);
    wire(self.ended);
    wire(self.cause);
    wire(self.member);
    wire(self.waited_for);
    wire(self.members);
    wire(self.moved_count);
    wire(self.moved);
  }
  static void tagged_fields(auto& tag, auto& self) { tag(0, self.without_rebalance); }
};

// A pause, and the members that a live reset has thrown out.
struct ControlRecord {
  static constexpr int16_t key_type = 1007;
  static constexpr protocol::Format format{.version = 0, .flexible = true};

  bool paused = false;
  // The stored assignment of a classic group may be from before a resume, a drain or a failed release.
  bool resuming = false;
  Timestamp fenced_at;
  int32_t fenced_epoch = 0;  // the group's epoch or generation once they were removed
  std::vector<Participant> fenced;

  friend bool operator==(const ControlRecord&, const ControlRecord&) = default;

  static void fields(auto& wire, auto& self) {
    wire(self.paused);
    wire(self.resuming);
    wire(self.fenced_at);
    wire(self.fenced_epoch);
    wire(self.fenced);
  }
};

// Settings for the groups whose ids match a pattern. Each is null unless it is set.
struct Policy {
  static constexpr int64_t for_ever = -1;
  static constexpr int64_t off = 0;
  static constexpr int64_t earliest = -2;  // these two as in ListOffsets
  static constexpr int64_t latest = -1;
  static constexpr int64_t record = 1;
  static constexpr int64_t ignore = 2;

  std::string pattern;
  std::optional<int64_t> retention_ms;
  std::optional<int64_t> calm_ms;          // the grace time, or off
  std::optional<int64_t> new_partitions;   // earliest, or off
  std::optional<int64_t> start;            // earliest, latest, a time in milliseconds, or off
  std::optional<int64_t> foreign_commits;  // record, ignore, or off

  friend bool operator==(const Policy&, const Policy&) = default;

  static void fields(auto& wire, auto& self) { wire(self.pattern); }
  static void tagged_fields(auto& tag, auto& self) {
    tag(0, self.retention_ms);
    tag(1, self.calm_ms);
    tag(2, self.new_partitions);
    tag(3, self.start);
    tag(4, self.foreign_commits);
  }
};

struct PoliciesRecord {
  static constexpr int16_t key_type = 1008;
  static constexpr protocol::Format format{.version = 0, .flexible = true};

  struct RetentionRule {
    std::string pattern;
    int64_t milliseconds = Policy::for_ever;

    friend bool operator==(const RetentionRule&, const RetentionRule&) = default;

    static void fields(auto& wire, auto& self) {
      wire(self.pattern);
      wire(self.milliseconds);
    }
  };

  std::vector<RetentionRule> rules;  // the only field that the first release reads and writes
  std::optional<int64_t> version;    // rises with each change
  std::optional<std::vector<Policy>> policies;

  static void fields(auto& wire, auto& self) { wire(self.rules); }
  static void tagged_fields(auto& tag, auto& self) {
    tag(0, self.version);
    tag(1, self.policies);
  }
};

// An import that has begun to change groups.
struct OpenImportRecord {
  static constexpr int16_t key_type = 1009;
  static constexpr protocol::Format format{.version = 0, .flexible = true};

  Timestamp began;

  static void fields(auto& wire, auto& self) { wire(self.began); }
};

}  // namespace dogear::storage
