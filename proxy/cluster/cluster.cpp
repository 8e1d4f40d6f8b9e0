#include "proxy/cluster/cluster.h"

#include <algorithm>

namespace dogear::cluster {

Result<TopicIds> Cluster::topic_ids(const std::set<std::string>& names) {
  const auto topics = describe_topics(names);
  if (!topics) return std::unexpected(topics.error());
  TopicIds ids;
  for (const auto& [name, facts] : *topics) ids[name] = facts ? std::optional{facts->id} : std::nullopt;
  return ids;
}

Result<std::map<std::string, TopicEnds>> Cluster::read_ends(const std::set<std::string>& names) {
  const auto topics = describe_topics(names);
  if (!topics) return std::unexpected(topics.error());
  std::map<std::string, TopicEnds> logs;
  std::map<TopicPartition, int64_t> wanted;
  for (const auto& [name, facts] : *topics) {
    if (facts) logs.try_emplace(name, facts->id).first->second.partitions.resize(facts->has_leader.size());
    for (int32_t index = 0; facts && index < std::ssize(facts->has_leader); ++index) {
      if (facts->has_leader[index]) wanted[{name, index}] = log_start;
    }
  }
  const auto starts = find_offsets(wanted);
  if (!starts) return std::unexpected(starts.error());
  for (auto& [at, time] : wanted) time = log_end;
  const auto ends = find_offsets(wanted);
  if (!ends) return std::unexpected(ends.error());
  for (const auto& [at, time] : wanted) {
    if (starts->contains(at) && ends->contains(at) && ends->at(at).offset >= 0)
      logs[at.first].partitions[at.second] = {starts->at(at).offset, ends->at(at).offset};
  }
  return logs;
}

Result<std::vector<DescribedGroup>> Cluster::describe_all_groups() {
  const auto listed = list_groups(Listing::all);
  if (!listed) return std::unexpected(listed.error());
  std::vector<DescribedGroup> groups;
  for (Result<DescribedGroup>& one : describe_groups(*listed)) {
    if (!one && one.error().error != Error::group_authorization_failed) return std::unexpected(one.error());
    if (one) groups.push_back(std::move(*one));
  }
  return groups;
}

// Only the listing tells a group of a newer protocol from a missing one.
Result<std::optional<DescribedGroup>> Cluster::describe_group(const GroupId& group) {
  const auto listed = list_groups(Listing::all);
  if (!listed) return std::unexpected(listed.error());
  const auto found = std::ranges::find(*listed, group, &ListedGroup::id);
  if (found == listed->end()) return std::nullopt;
  Result<DescribedGroup> described = std::move(describe_groups({&*found, 1}).front());
  if (!described) return std::unexpected(described.error());
  return std::move(*described);
}

}  // namespace dogear::cluster
