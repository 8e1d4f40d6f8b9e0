// What the mirror knows of one group. The rules are in ../mirror.
#pragma once

#include <algorithm>
#include <map>
#include <span>

#include "proxy/groups/common/difference.h"
#include "proxy/groups/state/offset_table.h"
#include "storage/records/record_types.h"

namespace dogear::groups {

// To a consumer a negative offset means none, except that kafkajs commits -2 for the start of the log.
inline bool is_mirrored(int64_t offset) { return offset >= 0 || offset == -2; }

// What the cluster may hold of a local group's offsets. It is stored.
class UpstreamCopy {
 public:
  using Partition = storage::UpstreamCopyRecord::Partition;
  using Partitions = std::vector<Partition>;  // in order
  using Topics = std::map<std::string, Partitions, std::less<>>;

  void apply(const storage::Stored<storage::UpstreamCopyRecord, storage::TopicKey>& stored) {
    const std::string topic(stored.key.topic);
    stored.bytes ? void(topics_[topic] = stored.value()->partitions) : void(topics_.erase(topic));
    ++version_;
  }

  uint64_t version() const { return version_; }  // rises with each change; it is not stored

  bool empty() const { return topics_.empty(); }
  const Topics& topics() const { return topics_; }

  std::span<const Partition> of(std::string_view topic) const {
    const auto found = topics_.find(topic);
    return found == topics_.end() ? std::span<const Partition>{} : found->second;
  }

  const Partition* find(std::string_view topic, int32_t partition) const { return find(of(topic), partition); }

  static const Partition* find(std::span<const Partition> all, int32_t partition) {
    const auto found = std::ranges::lower_bound(all, partition, {}, &Partition::index);
    return found != all.end() && found->index == partition ? &*found : nullptr;
  }

 private:
  Topics topics_;
  uint64_t version_ = 0;
};

// Whether an offset is still the one that was imported, and so the cluster's to change while there are no members.
inline bool is_imported(const Offset& ours, const UpstreamCopy::Partition* copy) {
  return copy != nullptr && copy->imported == ours.commit_time;
}

// How the mirror is getting on with the group. It is not stored.
struct MirrorProgress {
  bool uncompared = false;       // since dogear's start, before which the group may have carried on without it
  bool comparing = false;        // on some client's connection
  bool members_unheard = false;  // since dogear's start or a conflict's, so they may all be gone
  bool slow = false;             // its coordinator did not answer promptly
  bool offsets_changed = false;
  bool removal_owed = false;
  bool delete_refused = false;
  bool skips_unknown_topics = false;  // in the last pass
  bool writing = false;               // between a plan and its outcome
  bool resetting_expiry = false;      // a member of dogear's own is joining and leaving the cluster's group
  Instant checked;                    // against the cluster
  Instant not_before;                 // after a failure
  Instant unconfirmed_write_until;    // a write that got no answer may land until then
  std::string failure;
  bool write_unanswered = false;                    // the last one
  std::vector<storage::EarlierWrites> overwritten;  // by the last few passes, oldest first
  std::vector<Difference> merged;                   // for the operator who asked for that to take

  bool empty() const { return !resetting_expiry; }
};

}  // namespace dogear::groups
