// Every type of record but offsets, which have a compact form of their own in change.h. Recovery, `dogear log dump` and
// `dogear log import` all go by this list, so a type that one of them does not handle does not compile.
#pragma once

#include <tuple>

#include <fmt/core.h>

#include "storage/records/audit_record.h"
#include "storage/records/classic_group_record.h"
#include "storage/records/consumer_group_records.h"
#include "storage/records/key_value.h"
#include "storage/records/operator_records.h"
#include "storage/records/ownership_records.h"
#include "storage/records/start_record.h"
#include "storage/records/transaction_record.h"

namespace dogear::storage {

// What a record is about.
enum class Scope {
  group,
  partition,       // of the log; the group id is empty
  all_partitions,  // the same, and every partition has a copy
};

// What a key has after its type and its group id.
struct NoKey {
  static void fields(auto& /*wire*/, auto& /*self*/) {}
};

struct MemberKey {
  MemberId member;
  static void fields(auto& wire, auto& self) { wire(self.member); }
};

struct InstanceKey {
  InstanceId instance;
  static void fields(auto& wire, auto& self) { wire(self.instance); }
};

struct TopicKey {
  std::string_view topic;
  static void fields(auto& wire, auto& self) { wire(self.topic); }
};

struct RegexKey {
  std::string_view regex;
  static void fields(auto& wire, auto& self) { wire(self.regex); }
};

struct NumberKey {
  int64_t number = 0;
  static void fields(auto& wire, auto& self) { wire(self.number); }
};

struct BatchKey {
  int64_t batch = 0;
  static void fields(auto& wire, auto& self) { wire(self.batch); }
};

struct TopicPartitionKey {
  std::string_view topic;
  int32_t partition = 0;

  static void fields(auto& wire, auto& self) {
    wire(self.topic);
    wire(self.partition);
  }
};

template <class Value, class Key, Scope of = Scope::group>
struct RecordType {
  static constexpr Scope scope = of;
  std::string_view name;  // in `dogear log dump`
};

constexpr std::tuple record_types{
    RecordType<ClassicGroupRecord, NoKey>{"classic_group"},
    RecordType<RestartedMemberRecord, InstanceKey>{"restarted_member"},
    RecordType<AmendedMemberRecord, MemberKey>{"amended_member"},
    RecordType<GroupEpochRecord, NoKey>{"consumer_group"},
    RecordType<ConsumerMemberRecord, MemberKey>{"member"},
    RecordType<TargetEpochRecord, NoKey>{"target_epoch"},
    RecordType<TargetAssignmentRecord, MemberKey>{"target_assignment"},
    RecordType<CurrentAssignmentRecord, MemberKey>{"current_assignment"},
    RecordType<ResolvedRegexRecord, RegexKey>{"regex"},
    RecordType<OwnershipRecord, NoKey>{"ownership"},
    RecordType<UpstreamCopyRecord, TopicKey>{"upstream_copy"},
    RecordType<AdoptionsStoppedRecord, NoKey, Scope::all_partitions>{"adoptions_stopped"},
    RecordType<PendingOffsetsRecord, TopicPartitionKey>{"pending_offsets"},
    RecordType<GroupTopicRecord, TopicKey>{"group_topic"},
    RecordType<HistoryRecord, NumberKey>{"history"},
    RecordType<RebalanceRecord, NumberKey>{"rebalance"},
    RecordType<ControlRecord, NoKey>{"control"},
    RecordType<OrdersRecord, NoKey>{"orders"},
    RecordType<ReleasingRecord, MemberKey>{"releasing"},
    RecordType<SeeksRecord, TopicKey>{"seeks"},
    RecordType<SeatRecord, SeatKey>{"seat"},
    RecordType<TopicStartRecord, TopicKey>{"topic_start"},
    RecordType<PoliciesRecord, NoKey, Scope::all_partitions>{"retention"},
    RecordType<OpenImportRecord, BatchKey, Scope::partition>{"open_import"},
    RecordType<AuditRecord, NumberKey, Scope::partition>{"audit"},
};

// A record whose key has been decoded. It refers to the record's bytes.
template <class Value, class Key = NoKey>
struct Stored {
  std::string_view group;
  Key key;
  std::optional<std::string_view> bytes;  // null is a tombstone

  std::optional<Value> value() const { return bytes ? std::optional{decode_value<Value>(*bytes)} : std::nullopt; }
};

// Calls `visit` with the record's RecordType, and the record as a Stored. Throws protocol::Malformed.
void visit_record(const KeyValue& record, auto visit) {
  protocol::Reader reader(record.key);
  const auto start = reader.read<GroupKey>();
  const auto try_type = [&]<class Value, class Key, Scope scope>(RecordType<Value, Key, scope> type) {
    if (start.type != Value::key_type) return false;
    visit(type, Stored<Value, Key>{start.group, reader.read<Key>(), record.value});
    return true;
  };
  if (!std::apply([&](auto... types) { return (try_type(types) || ...); }, record_types))
    throw protocol::Malformed(fmt::format("a record has key type {}, which this release does not know", start.type));
}

inline Scope scope_of(const Record& record) {
  Scope found = Scope::group;
  if (const auto* pair = std::get_if<KeyValue>(&record))
    visit_record(*pair, [&](auto type, const auto& /*stored*/) { found = type.scope; });
  return found;
}

}  // namespace dogear::storage
