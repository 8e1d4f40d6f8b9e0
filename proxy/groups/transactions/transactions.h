// Offsets inside transactions. Commit markers pass between brokers, unseen, so dogear puts a witness into the client's
// own transaction: the same offset, on the cluster's copy of the group, with a number in its metadata. The broker
// commits or aborts it with everything else, and dogear reads the outcome back.
//
//   1. `begin_witness` checks the member and gives the request to send.
//   2. The caller sends it, on the client's connection.
//   3. `mark_pending` checks the member again and records the offsets as pending. The client hears only after this.
//   4. Before any read, and on a timer: `pending_query`, an OffsetFetch upstream, `resolve`.
//
// Marking any earlier is wrong, since a witness that has not landed looks exactly like an abort.
//
// While an offset is pending:
//   - A plain commit wins, as on Kafka, and does not wait. Stable reads wait for the transaction.
//   - Of two transactions that both commit, the offset that was sent last wins.
//   - A delete loses the pending offset, as on Kafka. The cluster's copy goes after the transaction has ended.
//   - The partition does not expire, and the mirror leaves it alone, since a write would erase the witness.
//
// If the second check fails, the witness is already in the transaction. The broker does not make the client abort, and
// one that commits regardless puts the refused offset on the cluster, from where dogear may take it in.
//
// The witness's metadata is dogear-txn:<adoption time>:<witness number>:<producer id>:<the client's metadata>, with
// hexadecimal numbers. It is cut at the end to fit offset.metadata.max.bytes.
#pragma once

#include "protocol/messages/txn_offset_commit.h"
#include "proxy/groups/common/witness.h"
#include "proxy/groups/group.h"

namespace dogear::groups {

// What must happen before a witness is sent.
enum class WitnessPrecondition {
  met,
  wait,          // for the mirror's write or an expiry reset, which would erase the witness: see `wait_for_copy`
  later,         // the client must retry: a write that got no answer may still land, or too much is unresolved
  reset_expiry,  // the cluster would expire it: `begin_expiry_reset`, join and leave there, `end_expiry_reset`
  resolve,       // pending offsets are piling up
};
WitnessPrecondition witness_precondition(const StepContext& step, const Group& group, bool just_resolved);
void wait_for_copy(StepContext& step, Group& group, RequestId request);  // answers with Moved

// The cluster expires all offsets of an empty classic group at once, counting from when its last member left. In an
// expiry reset, a member of dogear's own joins and leaves the cluster's copy to put that off.
Timeout own_session_timeout(const Settings& settings);  // of that member
void begin_expiry_reset(StepContext& step, Group& group);
// `next_due` is null if no further reset is needed, and zero if this one failed.
void end_expiry_reset(StepContext& step, Group& group, std::optional<Timestamp> next_due);

struct SentWitness {
  int64_t number = 0;
  protocol::TxnOffsetCommitRequest request;
  bool needs_durable_adoption = false;
};

// As with a plain commit, topics have both name and id, and `response` has the request's shape. The precondition is
// met. Null if no partition is left without an error; otherwise `end_witness` must follow, whatever happens.
std::optional<SentWitness> begin_witness(StepContext& step, Group& group,
                                         const protocol::TxnOffsetCommitRequest& request, protocol::Version version,
                                         protocol::TxnOffsetCommitResponse& response);
void end_witness(Group& group);

// `response` now has the broker's errors too.
void mark_pending(StepContext& step, Group& group, const protocol::TxnOffsetCommitRequest& request,
                  protocol::Version version, int64_t number, protocol::TxnOffsetCommitResponse& response);

// The partitions to ask the cluster about, as they stood before asking.
struct PendingQuery {
  Timestamp adoption;
  std::map<TopicPartition, storage::PendingOffsetsRecord> partitions;

  bool empty() const { return partitions.empty(); }
  Offsets wanted() const;
};

PendingQuery pending_query(const Group& group);

enum class Stability { not_required, required };

// Takes in what has committed. Only an answer that required stability ends pending offsets that have not. False if
// another answer got in first, which leaves it unknown which of the two is newer: ask again.
bool resolve(StepContext& step, Group& group, const PendingQuery& query, const Offsets& answer, Stability stability);

// For the other rules.

// The cluster had a transaction open on this partition when the group was adopted.
void inherit_pending(StepContext& step, Group& group, const TopicPartition& partition, const Uuid& topic_id);

enum class Supersede { by_commit, by_removal };
void supersede(StepContext& step, Group& group, const TopicPartition& partition, Supersede how);

bool has_pending_offsets(const Group& group);
bool has_inherited_pending_offsets(const Group& group);
bool has_inherited_pending_offsets(const Group& group, const std::string& topic, int32_t partition);
bool has_pending_offsets(const Group& group, const std::string& topic, int32_t partition);  // the mirror must keep off
bool is_unstable(const Group& group, const std::string& topic, int32_t partition);          // a stable read must wait

// Whether the cluster's value came from a witness of this adoption, and so is nothing to import or read through.
bool is_own_witness(Timestamp adoption, const protocol::OffsetFetchResponse::Partition& theirs);
// Whether such a value is later than any that dogear has a record of, with none pending.
bool is_unknown_witness(const Group& group, const std::string& topic,
                        const protocol::OffsetFetchResponse::Partition& witness);
// Whether such a value is that of a commit which dogear has let through, and still holds.
bool was_accepted(const Group& group, const std::string& topic,
                  const protocol::OffsetFetchResponse::Partition& witness);

}  // namespace dogear::groups
