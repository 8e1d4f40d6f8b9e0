// How offsets and groups go: by request, by age, or with their topic. Each removal leaves a mark that keeps the
// cluster's copy from being read through, until the mirror has seen that copy gone.
#pragma once

#include "proxy/groups/group.h"
#include "proxy/groups/offsets/retention.h"
#include "proxy/groups/offsets/topic_tracker.h"

namespace dogear::groups {

Error delete_group(StepContext& step, Group& group);

// As with a commit, partitions that have an error in `response` already are left alone.
void delete_offsets(StepContext& step, Group& group, protocol::OffsetDeleteResponse& response);

// The caller has a HistoryScope.
void remove_offsets(StepContext& step, Group& group, const std::string& topic, const std::vector<int32_t>& partitions);

// Kafka's retention rules. An offset's expiry is null while it cannot expire.
std::optional<Timestamp> expiry_of(const Group& group, const std::string& topic, const Offset& offset,
                                   const Retention& retention);
void expire(StepContext& step, Group& group, const Retention& retention);
void expire_now(StepContext& step, Group& group);  // all of them, whatever their age

// Tells which offsets of one topic belong to a predecessor: the name has an id that was not seen before their commit.
class Recreation {
 public:
  Recreation(const Group& group, const std::string& topic, const TopicState& state);
  bool predates(const Offset& offset) const { return !state_.has(offset) && offset.commit_time <= first_seen_; }

 private:
  TopicState state_;
  Timestamp first_seen_ = Timestamp::min();
};

// Removes offsets whose topic is surely gone, or was recreated. `topics` is from some moment after `asked`.
void remove_orphans(StepContext& step, Group& group, const TopicStates& topics, Timestamp asked);

}  // namespace dogear::groups
