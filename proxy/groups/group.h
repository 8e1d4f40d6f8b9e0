#pragma once

#include <functional>
#include <optional>
#include <span>

#include "protocol/messages/offsets.h"
#include "proxy/groups/common/guard_rails.h"
#include "proxy/groups/state/history.h"
#include "proxy/groups/state/membership.h"
#include "proxy/groups/state/mirror_state.h"
#include "proxy/groups/state/offset_table.h"
#include "proxy/groups/state/outage_state.h"
#include "proxy/groups/state/ownership_state.h"
#include "proxy/groups/state/steering_state.h"
#include "proxy/groups/state/timeline.h"
#include "proxy/groups/state/transaction_state.h"

namespace dogear::groups {

// Whether an offset is the cluster's to change, until a client commits it here.
enum class Follows { no, yes };

// All that dogear knows under one group id, in one part for each feature. The folders beside this file have the rules.
struct Group {
  explicit Group(GroupId group) : id(std::move(group)) {}

  GroupId id;
  std::optional<Membership> membership;  // present if the group exists, as clients see it
  OffsetTable offsets;
  storage::OwnershipRecord ownership;
  Move move;
  UpstreamCopy upstream_copy;
  MirrorProgress mirror;
  TransactionState transactions;
  storage::ControlRecord control;
  std::chrono::milliseconds grace{};  // the grace time of its calm policy; zero without one
  GuardRails guard_rails;
  std::map<std::string, storage::TopicStartRecord, std::less<>> starts;
  std::unique_ptr<SteeringState> steering;  // null in most groups
  OutageState outage;
  History history;
  Timeline timeline;
  // For recovery alone, in which these may come before their group's record.
  std::map<InstanceId, storage::RestartedMemberRecord> restarted_members;
  std::map<MemberId, storage::AmendedMemberRecord> amended_members;

  bool local() const { return ownership.local; }
  bool has_members() const { return membership && !membership->empty(); }
  bool was_joined() const { return membership && !membership->protocol_type().empty(); }
  bool takes_changes() const { return local() && move.phase != Move::Phase::releasing; }
  bool holds_members() const { return move.phase == Move::Phase::draining || move.phase == Move::Phase::releasing; }
  bool withholds_partitions() const { return holds_members() || control.paused; }
  bool has_pause() const { return control.paused || (steering && !steering->orders().paused.empty()); }

  // Null unless the group exists, and is of that kind.
  ClassicGroup* classic() { return membership ? membership->classic() : nullptr; }
  const ClassicGroup* classic() const { return membership ? membership->classic() : nullptr; }
  ConsumerGroup* consumers() const { return membership ? membership->consumers() : nullptr; }

  // Whether there is nothing to remember.
  bool blank() const;

  // Stored state changes here alone, live and in recovery alike, except that the membership writes its own records.
  // Throws protocol::Malformed.
  void apply(const storage::Record& record);

  // These add records to the step's change, and apply them.
  void write(StepContext& step, const storage::Record& record);
  void write_ownership(StepContext& step, const storage::OwnershipRecord& record);
  void change_ownership(StepContext& step, const std::function<void(storage::OwnershipRecord&)>& change);
  void write_control(StepContext& step, const storage::ControlRecord& record);
  void write_start(StepContext& step, std::string_view topic, const storage::TopicStartRecord& record);
  void write_copy(StepContext& step, std::string_view topic, UpstreamCopy::Partitions copy);
  void update_copies(StepContext& step, std::string_view topic, std::span<const int32_t> partitions,
                     const std::function<void(UpstreamCopy::Partition&)>& change);
  using UpstreamTopic = protocol::OffsetFetchResponse::Topic;
  void update_copies(
      StepContext& step, const UpstreamTopic& topic,
      const std::function<void(UpstreamCopy::Partition&, const protocol::OffsetFetchResponse::Partition&)>& change);
  void write_pending(StepContext& step, const TopicPartition& partition, const storage::PendingOffsetsRecord& record);
  // Both write offsets that no client has just committed. `import` takes them from the cluster, and so also records
  // them as what the cluster's copy has.
  void import(StepContext& step, const UpstreamTopic& topic, Follows follows);
  void renew(StepContext& step, const UpstreamTopic& topic, Follows follows);
  void erase_contents(StepContext& step);  // the membership, all steering, and the offsets with their starts
  void erase_copies(StepContext& step);
  void erase_pending(StepContext& step);

  // Wakes the transactional commits that wait, unless the cluster's copy is still being changed.
  void wake_transactions(StepContext& step);

  Membership& create(Timestamp now);  // creates an empty classic group, unless the group exists
  SteeringState& steer();             // creates `steering`, unless it exists
  void note(StepContext& step, std::string text) const { step.effects.events.push_back({id, std::move(text)}); }
};

// Makes one event in the group's history of the changes to its offsets while this lives. Whatever may move an offset
// backwards, or remove one, needs it.
class HistoryScope {
 public:
  HistoryScope(StepContext& step, Group& group, HistoryEntryBuilder event);
  HistoryScope(StepContext& step, Group& group, History::Kind kind)
      : HistoryScope(step, group, HistoryEntryBuilder(kind, step.caller.text())) {}
  HistoryScope(const HistoryScope&) = delete;
  ~HistoryScope();

 private:
  StepContext& step_;
  Group& group_;
  HistoryEntryBuilder event_;
};

}  // namespace dogear::groups
