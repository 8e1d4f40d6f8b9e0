#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "protocol/messages/offsets.h"
#include "proxy/groups/membership.h"
#include "proxy/groups/offset_table.h"
#include "proxy/groups/operating/history.h"
#include "proxy/groups/operating/timeline.h"
#include "storage/ownership_records.h"
#include "storage/transaction_record.h"

namespace dogear::groups {

// Offsets on their way to or from the cluster.
using Offsets = std::vector<protocol::OffsetFetchResponse::Topic>;

using TopicPartition = std::pair<std::string, int32_t>;

using ConsumerDescription = protocol::ConsumerGroupDescribeResponse::Group;

// A member of one of the cluster's groups, whose requests come through dogear.
struct Visitor {
  Instant seen;
  Generation generation = -1;
  Timeout session_timeout = std::chrono::seconds{45};  // Java's defaults, until a join is seen
  Timeout rebalance_timeout = std::chrono::minutes{5};
};

// A group's way between the cluster and dogear. None of it is stored: after a crash the group is where it was before.
struct Move {
  enum class Phase {
    none,
    adopting,   // requests wait
    draining,   // members are told to rejoin, which makes them commit; their joins are held
    releasing,  // requests wait
  };
  enum class Takeover { unwanted, if_all_visit, forced };

  Phase phase = Phase::none;
  Takeover takeover = Takeover::unwanted;  // an operator wants the group though it has members upstream
  bool handover_wanted = false;            // a client wants it for a protocol that only the cluster has
  int relayed = 0;                         // requests in flight that may change the group upstream
  int witnesses = 0;                       // in flight
  Instant last_used;
  Instant vacated;  // when dogear last saw, or left, the cluster's copy without members
  std::vector<RequestId> waiting;
  std::vector<RequestId> waiting_for_gate;
  std::map<MemberId, Visitor> visitors;

  // The cluster's consumer group, as a visitor's connection last showed it. dogear's own client cannot ask.
  std::shared_ptr<const ConsumerDescription> sighting;
  Instant sighting_due;
  std::optional<Instant> released;  // with members of the consumer protocol, which the cluster does not know
};

// How the mirror is getting on with a group. Not stored.
struct MirrorProgress {
  bool offsets_changed = false;
  bool removal_owed = false;
  bool delete_refused = false;
  bool skips_unknown_topics = false;  // in the last pass
  bool writing = false;               // between a plan and its outcome
  bool curing = false;
  Instant checked;          // against the cluster
  Instant not_before;       // after a failure
  Instant straggler_until;  // a write that got no answer may land until then
  std::string failure;
};

// The broker that the group's members take for their coordinator. They reach dogear only while it answers. Not stored.
struct CoordinatorBroker {
  BrokerId id = -1;     // until a member has been heard, any broker will do
  bool silent = false;  // it does not answer
  bool away = false;    // since it fell silent, nobody has seen the group's coordinator at work: timers stand still
  Instant looked_for;
};

// All that dogear knows under one group id. The rules are in the files beside this one.
struct Group {
  using Copy = std::vector<storage::UpstreamCopyRecord::Partition>;

  explicit Group(GroupId group) : id(std::move(group)) {}

  GroupId id;
  storage::OwnershipRecord ownership;
  std::optional<Membership> membership;  // present if the group exists, as clients see it
  OffsetTable offsets;
  std::map<std::string, Copy, std::less<>> upstream_copy;
  std::map<TopicPartition, storage::PendingOffsetsRecord> pending;
  int64_t last_witness = 0;
  Move move;
  MirrorProgress mirror;
  storage::ControlRecord control;
  History history;
  Timeline timeline;
  Instant timers_suspended_until;  // by a test, or by an outage that has ended
  CoordinatorBroker broker;
  Event* event = nullptr;  // while a Recording lasts

  bool local() const { return ownership.local; }
  bool holds_members() const { return move.phase == Move::Phase::draining || move.phase == Move::Phase::releasing; }
  bool withholds_partitions() const { return holds_members() || control.paused; }

  // Null unless the group exists, and is of that kind.
  ClassicGroup* classic() { return membership ? membership->classic() : nullptr; }
  const ClassicGroup* classic() const { return membership ? membership->classic() : nullptr; }
  ConsumerGroup* consumers() const { return membership ? membership->consumers() : nullptr; }

  // Whether there is nothing to remember.
  bool blank() const;

  // Stored state changes here alone, live and in recovery alike, except that the membership writes its own records.
  // Throws protocol::Malformed.
  void apply(const storage::Record& record);

  // These add records to the turn, and apply them.
  void write(Turn& turn, const storage::Record& record);
  void write_ownership(Turn& turn, const storage::OwnershipRecord& record);
  void write_control(Turn& turn, const storage::ControlRecord& record);
  void write_copy(Turn& turn, std::string_view topic, Copy copy);
  void update_copies(Turn& turn, std::string_view topic, std::span<const int32_t> partitions,
                     const std::function<void(Copy::value_type&)>& change);
  void write_pending(Turn& turn, const TopicPartition& partition, const storage::PendingOffsetsRecord& record);
  void import(Turn& turn, const protocol::OffsetFetchResponse::Topic& topic);
  void erase_contents(Turn& turn);  // the membership, any pause, and the offsets
  void erase_copies(Turn& turn);
  void erase_pending(Turn& turn);

  // Wakes the transactional commits that wait, unless the cluster's copy is still being changed.
  void open_gate(Turn& turn);

  std::span<const Copy::value_type> copy_of(std::string_view topic) const;
  Membership& create(Timestamp now);  // unless it exists
  void note(Turn& turn, std::string text) const { turn.effects.notes.push_back({id, std::move(text)}); }

 private:
  void apply_key_value(const storage::KeyValue& record);
  void apply_to_consumers(int16_t type, protocol::Reader& key, std::optional<std::string_view> value);
  void apply_pending(const TopicPartition& partition, storage::PendingOffsetsRecord record);
};

// Makes one event in the group's history of the changes to its offsets while this lives. Whatever may move an offset
// backwards, or remove one, needs it.
class Recording {
 public:
  Recording(Turn& turn, Group& group, Event event);
  Recording(Turn& turn, Group& group, History::Kind kind) : Recording(turn, group, Event(kind, turn.caller.text())) {}
  Recording(const Recording&) = delete;
  ~Recording();

 private:
  Turn& turn_;
  Group& group_;
  Event event_;
};

const Group::Copy::value_type* find_copy(std::span<const Group::Copy::value_type> copy, int32_t partition);

}  // namespace dogear::groups
