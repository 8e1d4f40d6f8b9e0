// What plain and transactional commits share. A partition of a response is undecided while it has no error.
#pragma once

#include <algorithm>
#include <tuple>

#include <absl/container/inlined_vector.h>

#include "protocol/text.h"
#include "protocol/types.h"
#include "proxy/groups/common/sizes.h"
#include "proxy/groups/group.h"

namespace dogear::groups {

bool has_undecided(const auto& response) {
  return std::ranges::any_of(response.topics, [](const auto& topic) {
    return std::ranges::any_of(topic.partitions, [](const auto& one) { return one.error == Error::none; });
  });
}

void fail_undecided(auto& response, Error error) {
  for (auto& topic : response.topics) {
    for (auto& partition : topic.partitions) {
      if (partition.error == Error::none) partition.error = error;
    }
  }
}

inline bool metadata_too_long(std::string_view metadata, const Settings& settings) {
  return metadata.size() > settings.max_metadata_length &&
         protocol::java_length(metadata) > settings.max_metadata_length;
}

std::string_view metadata_in(const auto& partition) {
  return partition.metadata ? std::string_view(*partition.metadata) : "";
}

// Gives `visit` the topic, the partition and the error of each undecided partition.
void each_undecided(const auto& request, auto& response, auto visit) {
  for (size_t topic = 0; topic < request.topics.size(); ++topic) {
    for (size_t index = 0; const auto& partition : request.topics[topic].partitions) {
      auto& error = response.topics[topic].partitions[index++].error;
      if (error == Error::none) visit(request.topics[topic], partition, error);
    }
  }
}

// Whether the group has room for that many more topics and pending partitions, each of which is a record.
inline bool has_room_for_records(const Group& group, size_t added) {
  const size_t records =
      std::max(group.offsets.topics().size(), group.upstream_copy.topics().size()) + group.transactions.pending.size();
  return added == 0 || (records + added) * group.id.text.size() <= max_repeated_id_bytes;
}

// Fails the partitions whose metadata is too long. False, with every partition failed, if Kafka could not write the
// rest.
bool check_sizes(const StepContext& step, const Group& group, const auto& request, BatchSize::Expiry expiry,
                 auto& response) {
  BatchSize batch(group.id);
  bool writable = true;
  bool some_too_long = false;
  each_undecided(request, response, [&](const auto& topic, const auto& one, Error) {
    if (metadata_too_long(metadata_in(one), step.settings)) {
      some_too_long = true;
    } else {
      batch.add_offset(topic.name, metadata_in(one), expiry);
      writable &= protocol::is_utf8(metadata_in(one));
    }
  });
  if (!writable || !batch.fits(step.settings)) {
    fail_undecided(response, too_large);
    return false;
  }
  if (!some_too_long) return true;
  each_undecided(request, response, [&](const auto&, const auto& one, Error& error) {
    if (metadata_too_long(metadata_in(one), step.settings)) error = Error::offset_metadata_too_large;
  });
  return true;
}

template <class Request>
struct CommitEntry {
  const Request::Topic* topic = nullptr;
  const Request::Partition* partition = nullptr;
};

template <class Request>
using CommitEntries = absl::InlinedVector<CommitEntry<Request>, 32>;

// The undecided partitions, in order. Of one that the request repeats only the last entry counts, so that the work that
// follows grows with the number of partitions and not of entries.
template <class Request>
CommitEntries<Request> last_entries(const Request& request, const typename Request::Response& response) {
  CommitEntries<Request> entries;
  each_undecided(request, response,
                 [&](const auto& topic, const auto& one, Error) { entries.push_back({&topic, &one}); });
  const auto before = [](const CommitEntry<Request>& one, const CommitEntry<Request>& other) {
    if (one.topic == other.topic) return one.partition->index < other.partition->index;
    return std::tie(one.topic->name, one.partition->index) < std::tie(other.topic->name, other.partition->index);
  };
  if (std::ranges::adjacent_find(entries, std::not_fn(before)) == entries.end()) return entries;
  std::ranges::sort(entries, [&](const auto& one, const auto& other) {
    if (before(one, other)) return true;
    // Of equal entries, the one that is later in the request comes first.
    return !before(other, one) && std::tie(other.topic, other.partition) < std::tie(one.topic, one.partition);
  });
  entries.erase(std::unique(entries.begin(), entries.end(), std::not_fn(before)), entries.end());
  return entries;
}

}  // namespace dogear::groups
