#pragma once

#include <map>

#include "proxy/coordinator/mirror/copy_reader.h"
#include "proxy/coordinator/mirror/pass_queue.h"

namespace dogear::coordinator {

// Brings the cluster's copy of local groups in step: reads it, plans, waits for the plan to be durable, and writes.
// It is the only writer of that copy. Calls block, and any thread may make them.
class MirrorPasses {
 public:
  // Why each group could not be brought in step. The others were, or are no longer this instance's.
  using Failures = std::map<GroupId, groups::MirrorFailure>;

  MirrorPasses(cluster::Cluster& cluster, CopyReader& reader) : cluster_(cluster), reader_(reader) {}

  // Runs one pass. Leaves out the groups that are in another pass.
  void run(const ShardAccess& access, std::span<const GroupId> ids, const groups::MirrorMode& mode,
           cluster::Patience patience);

  // Runs passes until the copies are in step, up to a limit. These passes also end conflicts.
  Failures resolve(const ShardAccess& access, std::vector<GroupId> ids, groups::MirrorMode mode);

  // The same for frozen groups that are about to be released.
  Failures write_for_release(const ShardAccess& access, const std::vector<GroupId>& ids,
                             const groups::MirrorMode& mode);

  // Takes in the offsets of transactions that have committed.
  void resolve_transactions(const ShardAccess& access, std::span<const GroupId> ids,
                            cluster::Patience patience = cluster::Patience::usual);
  void resolve_all_transactions(const ShardAccess& access, const std::optional<GroupId>& only);

  // For deleted groups: see `groups::owes_tombstone`.
  void leave_tombstones(const ShardAccess& access, std::vector<GroupId> ids);

 private:
  void recreate_copies(const ShardAccess& access, std::vector<GroupId> ids, Failures& failures);
  void write_unknown_topics(const ShardAccess& access, std::vector<GroupId> ids, Failures& failures);
  Failures pass(const ShardAccess& access, std::span<const GroupId> wanted, const groups::MirrorMode& mode,
                cluster::Patience patience);
  std::vector<groups::MirrorOutcome> carry_out(const ShardAccess& access, std::span<const GroupId> ids,
                                               const std::vector<Deferred<groups::MirrorPlan>>& plans);

  cluster::Cluster& cluster_;
  CopyReader& reader_;
  PassQueue queue_;
};

}  // namespace dogear::coordinator
