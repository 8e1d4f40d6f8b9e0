#pragma once

#include <map>
#include <set>

#include "proxy/groups/common/partition_set.h"
#include "proxy/groups/common/step_context.h"
#include "storage/records/record_types.h"

namespace dogear::groups {

using storage::Drain;
using storage::SeatKey;

struct Seat : storage::SeatRecord {
  // Not stored: like sessions, they start anew after a restart.
  Instant deadline = never;  // the end of its grace time
  Instant since;             // when it was inherited
};

// What the rules of ../steering keep of a group. Each method that takes a step writes its records, and applies them.
//
// Orders are operators' pauses and drains. A seek is an operator's change to an offset while members are running. A
// member's share is what the assignor meant for it, before anything is withheld.
class SteeringState {
 public:
  using Seek = storage::SeeksRecord::Seek;
  using SeatQueue = std::set<std::pair<Instant, SeatKey>>;  // by deadline

  // The partitions that a member has had since before a seek, and must give up.
  struct Releasing {
    storage::Participant member;
    PartitionSet partitions;
    bool hurried = false;
  };

  // A member that has to rejoin, or to give up partitions.
  struct Asked {
    Instant since = never;  // when it was first told
  };

  // See ../steering/topic_watch.h.
  struct WatchedTopic {
    size_t assigned = 0;
    Instant due;
    bool seen_smaller = false;
  };

  explicit SteeringState(GroupId group) : group_(std::move(group)) {}

  // None of these is stored.
  std::map<MemberId, Asked> asked;
  std::map<std::string, WatchedTopic> watched;
  std::optional<Generation> watched_generation;
  Instant suspect_entry_allowance;  // limits the rate of suspect commits' entries in the history
  uint32_t avoided_rebalances = 0;
  uint32_t ignored_commits = 0;
  uint32_t foreign_commits = 0;

  void apply(const storage::Stored<storage::OrdersRecord>& stored);
  void apply(const storage::Stored<storage::ReleasingRecord, storage::MemberKey>& stored);
  void apply(const storage::Stored<storage::SeeksRecord, storage::TopicKey>& stored);
  void apply(const storage::Stored<storage::SeatRecord, SeatKey>& stored);
  void erase(StepContext& step);
  bool empty() const { return !has_orders() && releasing_.empty() && seeks_.empty() && seats_.empty(); }

  const storage::OrdersRecord& orders() const { return orders_; }
  void set_orders(StepContext& step, storage::OrdersRecord orders);  // whose topics and partitions are in order
  bool has_orders() const { return !orders_.paused.empty() || !orders_.drains.empty(); }
  bool is_paused(std::string_view topic, int32_t partition) const;

  const std::map<MemberId, Releasing>& releasing() const { return releasing_; }
  const PartitionSet& releasing(const MemberId& member) const;
  void set_releasing(StepContext& step, const storage::Participant& member, PartitionSet partitions);
  bool is_hurried(const MemberId& member) const;
  void hurry(StepContext& step, const MemberId& member);  // which has something to release

  const Seek* find_seek(std::string_view topic, int32_t partition, Timestamp now) const;
  void add_seeks(StepContext& step, const std::string& topic, const std::vector<Seek>& seeks);  // in order
  void forget_old_seeks(StepContext& step);

  const std::map<SeatKey, Seat>& seats() const { return seats_; }
  const Seat* find_seat(const SeatKey& key) const;
  const SeatQueue& seats_that_are(Seat::State state) const { return queues_[std::to_underlying(state)]; }
  void set_seat(StepContext& step, const SeatKey& key, Seat seat);
  void set_deadline(const SeatKey& key, Instant deadline);
  void shift_deadlines(std::chrono::milliseconds by);
  void erase_seat(StepContext& step, const SeatKey& key);
  void erase_seats(StepContext& step);

 private:
  void put_seat(const SeatKey& key, std::optional<Seat> seat);

  GroupId group_;
  storage::OrdersRecord orders_;
  std::map<MemberId, Releasing> releasing_;
  std::map<std::string, std::vector<Seek>, std::less<>> seeks_;
  std::map<SeatKey, Seat> seats_;
  std::array<SeatQueue, 4> queues_;
};

}  // namespace dogear::groups
