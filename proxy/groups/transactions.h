// Offsets inside transactions. Commit markers pass between brokers, unseen, so dogear puts a witness into the client's
// own transaction: the same offset, on the cluster's copy of the group, with a number in its metadata. The broker
// commits or aborts it with everything else, and dogear reads the outcome back.
//
//   1. `begin_witness` checks the member and gives the request to send.
//   2. The caller sends it, on the client's connection.
//   3. `mark_pending` checks the member again and records the offsets as candidates. The client hears only after this.
//   4. Before any read, and on a timer: `inquire`, an OffsetFetch upstream, `resolve`.
//
// Marking any earlier is wrong, since a witness that has not landed looks exactly like an abort.
#pragma once

#include "protocol/messages/txn_offset_commit.h"
#include "proxy/groups/group.h"
#include "proxy/groups/witness.h"

namespace dogear::groups {

// What must happen before a witness is sent.
enum class Gate {
  open,
  wait,     // for the mirror's write or a cure, which would erase it: see `wait_for_gate`
  later,    // the client must retry: a write that got no answer may still land, or too much is unresolved
  cure,     // the cluster would expire it: `begin_cure`, pass a member through the cluster's copy, `end_cure`
  resolve,  // candidates are piling up
};

Gate witness_gate(const Turn& turn, const Group& group, bool just_resolved);
void wait_for_gate(Turn& turn, Group& group, RequestId request);  // answers with Moved
void begin_cure(Turn& turn, Group& group);
void end_cure(Turn& turn, Group& group, std::optional<Timestamp> cured_until);  // null is for good, zero a failure

struct SentWitness {
  int64_t number = 0;
  protocol::TxnOffsetCommitRequest request;
  bool first_of_adoption = false;
};

// As with a plain commit, topics have both name and id, and `response` has the request's shape. The gate is open.
// Null if no partition is left without an error; otherwise `end_witness` must follow, whatever happens.
std::optional<SentWitness> begin_witness(Turn& turn, Group& group, const protocol::TxnOffsetCommitRequest& request,
                                         protocol::Version version, protocol::TxnOffsetCommitResponse& response);
void end_witness(Group& group);

// `response` now has the broker's errors too.
void mark_pending(Turn& turn, Group& group, const protocol::TxnOffsetCommitRequest& request, protocol::Version version,
                  int64_t number, protocol::TxnOffsetCommitResponse& response);

// The partitions to ask the cluster about, as they stood before asking.
struct Inquiry {
  Timestamp adoption;
  std::map<TopicPartition, storage::PendingOffsetsRecord> partitions;

  bool empty() const { return partitions.empty(); }
  Offsets wanted() const;
};

Inquiry inquire(const Group& group);

enum class Stability { not_required, required };

// Takes in what has committed. Only an answer that required stability ends candidates that have not. False if another
// answer got in first, which leaves it unknown which of the two is newer: ask again.
bool resolve(Turn& turn, Group& group, const Inquiry& inquiry, const Offsets& answer, Stability stability);

// For the other rules.

// The cluster had a transaction open on this partition when the group was adopted.
void inherit_pending(Turn& turn, Group& group, const TopicPartition& partition, const Uuid& topic_id);

enum class Supersede { by_commit, by_removal };
void supersede(Turn& turn, Group& group, const TopicPartition& partition, Supersede how);

bool has_candidates(const Group& group);
bool has_inherited_candidates(const Group& group);
bool has_candidates(const Group& group, const std::string& topic, int32_t partition);  // the mirror must keep off
bool is_unstable(const Group& group, const std::string& topic, int32_t partition);     // a stable read must wait

// Whether the cluster's value came from a witness of this adoption, and so is nothing to import or read through.
bool is_own_witness(Timestamp adoption, const protocol::OffsetFetchResponse::Partition& theirs);

}  // namespace dogear::groups
