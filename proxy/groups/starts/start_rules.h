// Where a group starts on a partition that has no offset. Kafka leaves that to auto.offset.reset, which each consumer
// applies anew until the first commit, and which by default skips whatever is there. Two policies answer the fetch with
// a stored offset instead. Without them, dogear notes what the consumer did.
//
// A partition is new if it was added after the group's first fetch, commit or reset in the topic, or if the topic has
// been made anew. For a group that came with its offsets from the cluster, all after the last one with an offset are
// new. A start of "latest" stops before any open transaction, and a time with no later record gives the end.
#pragma once

#include "proxy/groups/group.h"

namespace dogear::groups {

// As the client's broker has it.
struct TopicSize {
  std::string name;
  Uuid id;
  int32_t partitions = 0;
};

// Monitors fetch offsets too, of every topic, and must start nothing.
bool may_start_on(const StepContext& step, const Group& group, const std::string& topic);

// After a reset, an import or a commit has given the group its first offsets in a topic, with no fetch before it. The
// partitions that it left out are not new.
void note_first_offsets(StepContext& step, Group& group, const TopicSize& topic);

// The partitions that have no offset here and need a look at their logs, in order. That is for the whole topic at once,
// since its other partitions' owners may be slower to ask. The first call for a topic also stores its size.
std::vector<int32_t> unstarted_partitions(StepContext& step, Group& group, const TopicSize& topic);

struct LogPlaces {
  int64_t start = 0;
  int64_t end = 0;      // before any open transaction
  int64_t at_time = 0;  // of the start policy, if it has one
};

using Skipped = storage::TopicStartRecord::Skipped;

// Stores the offsets that the policies give to those of `logs` that still have none. Without a policy, it gives what a
// consumer would skip by starting at the end of the new ones. `complete` says that no partition is left for later.
std::vector<Skipped> start_partitions(StepContext& step, Group& group, const TopicSize& topic,
                                      const std::map<int32_t, LogPlaces>& logs, bool complete);

// What a consumer did once it was told that it has no offset.
struct ChosenStart {
  enum class Place { unknown, earliest, latest };

  int32_t partition = 0;
  Place place = Place::unknown;
  std::optional<Skipped> would_skip;  // what it skips if it starts at the end
};
void note_chosen_starts(StepContext& step, Group& group, const std::string& topic,
                        const std::vector<ChosenStart>& chosen);

// How long skipped records are warned of.
constexpr std::chrono::hours skipped_memory{24};

// Called periodically. Forgets older skipped records, and topics that the group no longer reads.
void tidy_starts(StepContext& step, Group& group);

}  // namespace dogear::groups
