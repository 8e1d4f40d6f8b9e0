// A suspect commit is a late or a foreign one. Both kinds are counted, and the history keeps a sample of them.
#pragma once

#include "proxy/groups/commits/commit_outcomes.h"

namespace dogear::groups {

bool changes_nothing(const Group& group, const auto& topic, const auto& one) {
  const Offset* now = OffsetTable::find(group.offsets.of(topic.name), one.index);
  return now != nullptr && now->offset == one.offset;
}

// Collects those of one request's partitions that would change an offset.
class SuspectCommit {
 public:
  SuspectCommit(StepContext& step, Group& group) : step_(step), group_(group) {}

  void add(const auto& topic, const auto& one) {
    if (changes_nothing(group_, topic, one)) return;
    if (offsets_.empty() || offsets_.back().name != topic.name) offsets_.push_back({topic.name, topic.id});
    offsets_.back().partitions.push_back({one.index, one.offset, one.leader_epoch});
  }

  bool empty() const { return offsets_.empty(); }

  // Call it before any of the offsets is stored. `kind` is `ignored` or `foreign`.
  void report(History::Kind kind, std::string_view why);

 private:
  StepContext& step_;
  Group& group_;
  Offsets offsets_;
};

}  // namespace dogear::groups
