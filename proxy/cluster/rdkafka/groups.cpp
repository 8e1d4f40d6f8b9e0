// Reads the cluster's groups and their offsets.
#include <absl/strings/ascii.h>

#include "protocol/messages/configs.h"
#include "protocol/messages/group_admin.h"
#include "proxy/cluster/rdkafka/group_calls.h"

namespace dogear::cluster {

using namespace protocol;

namespace {

enum class Stable { no, yes };

// Asks once more about the groups whose coordinators have moved. `ask` takes the indexes of groups.
template <class Answer>
std::vector<Result<Answer>> ask_with_one_retry(std::span<const GroupId> groups, auto ask) {
  std::vector<size_t> indexes(groups.size());
  for (size_t i = 0; i < indexes.size(); ++i) indexes[i] = i;
  std::vector<Result<Answer>> results = ask(groups, indexes);
  std::erase_if(indexes, [&](size_t i) { return results[i] || results[i].error().error != Error::not_coordinator; });
  std::vector<GroupId> moved;
  moved.reserve(indexes.size());
  for (const size_t i : indexes) moved.push_back(groups[i]);
  for (auto index = indexes.begin(); Result<Answer> & again : ask(moved, indexes)) results[*index++] = std::move(again);
  return results;
}

Result<Offsets> offsets_in(const OffsetFetchResponse::Group& group, size_t /*index*/) {
  Offsets offsets = group.topics;
  std::erase_if(offsets, [](const auto& topic) { return topic.partitions.empty(); });
  for (auto& topic : offsets) {
    for (auto& one : topic.partitions) {
      if (one.error != Error::none && one.error != Error::unstable_offset_commit)
        return std::unexpected(failure_of(topic.name, one.index, one.error));
      if (!one.metadata) one.metadata.emplace();
    }
  }
  return offsets;
}

// `topics_of` takes a group's index, and gives null for all its offsets.
std::vector<Result<Offsets>> fetch(Client& client, std::span<const GroupId> groups, Stable stable, Patience patience,
                                   auto topics_of) {
  return ask_with_one_retry<Offsets>(groups, [&](std::span<const GroupId> ids, std::span<const size_t> indexes) {
    const auto add = [&](OffsetFetchRequest& request, size_t i) {
      request.require_stable = stable == Stable::yes;
      request.groups.push_back({.id = ids[i], .topics = topics_of(indexes[i])});
    };
    return ask_about_groups<OffsetFetchRequest, Offsets>(client, ids, 8, groups_per_request, patience, add, offsets_in);
  });
}

bool has_unstable(const OffsetFetchResponse::Topic& topic) {
  return std::ranges::any_of(topic.partitions, [](const auto& one) { return one.error != Error::none; });
}

ListedGroup listed_from(ListGroupsResponse::Group row) {
  const std::string type = row.type.empty() ? "classic" : absl::AsciiStrToLower(row.type);
  return {std::move(row.id), std::move(row.state), type == "classic" || type == "consumer" ? type : "share or streams",
          std::move(row.protocol_type)};
}

DescribedGroup described_from(const DescribeGroupsResponse::Group& group, const ListedGroup& listed) {
  if (group.state == "Dead") {  // which is what DescribeGroups calls a group of any newer protocol
    return {listed.type == "consumer" ? ListedGroup{listed.id, listed.state, listed.type}
                                      : ListedGroup{listed.id, "Unknown", "share or streams"}};
  }
  DescribedGroup described{{group.id, group.state, "classic", group.protocol_type}, group.protocol};
  for (const auto& one : group.members)
    described.members.push_back({one.id, one.client_id, one.client_host, one.assignment});
  return described;
}

}  // namespace

// A coordinator that has just taken over answers a plain read from a high watermark that may lag behind acknowledged
// commits. A stable read waits for it to catch up, but hides what is under an open transaction.
std::vector<Result<Offsets>> Client::read_offsets(std::span<const GroupId> groups, Patience patience) {
  const auto all = [](size_t) { return std::nullopt; };
  std::vector<Result<Offsets>> results = fetch(*this, groups, Stable::yes, patience, all);
  std::vector<GroupId> in_transactions;
  std::vector<size_t> indexes;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i] || std::ranges::none_of(*results[i], has_unstable)) continue;
    in_transactions.push_back(groups[i]);
    indexes.push_back(i);
  }
  for (size_t i = 0; auto& plain : fetch(*this, in_transactions, Stable::no, patience, all))
    results[indexes[i++]] = std::move(plain);
  return results;
}

std::vector<Result<Offsets>> Client::read_stable_offsets(const std::vector<GroupChange>& wanted, Patience patience) {
  return fetch(*this, groups_of(wanted), Stable::yes, patience, [&](size_t i) {
    std::vector<OffsetFetchRequest::Topic> topics;
    for (const auto& topic : wanted[i].offsets) {
      std::ranges::transform(topic.partitions, std::back_inserter(topics.emplace_back(topic.name).partitions),
                             &OffsetFetchResponse::Partition::index);
    }
    return topics;
  });
}

Result<std::vector<ListedGroup>> Client::list_groups(Listing which) {
  // A broker that has just started lists no groups, without an error, for as long as it lists no brokers.
  Result<Description> cluster = describe();
  if (!cluster) cluster = describe();  // its timeout is short, for a busy broker
  if (!cluster) return std::unexpected(cluster.error());

  ListGroupsRequest request;
  if (which == Listing::with_members)
    request.states = {"PreparingRebalance", "CompletingRebalance", "Stable", "Assigning", "Reconciling", "NotReady"};
  std::vector<ListedGroup> groups;
  // Kafka 3.8 was the first to give each group's type.
  for (const Version version : {Version{5}, Version{4}}) {
    Requests<ListGroupsRequest> requests(*this, version);
    const std::vector<Broker> asked = std::exchange(cluster->brokers, {});
    for (const Broker& broker : asked) requests.send(broker.id, request);
    for (size_t i = 0; auto& response : requests.finish()) {
      const Broker& broker = asked[i++];
      if (!response && response.error().error == Error::unsupported_version && version > 4) {
        cluster->brokers.push_back(broker);
        continue;
      }
      if (!response) return std::unexpected(response.error());
      if (response->error != Error::none) return std::unexpected(failure(response->error));
      for (auto& row : response->groups) groups.push_back(listed_from(std::move(row)));
    }
  }
  return groups;
}

std::vector<Result<DescribedGroup>> Client::describe_groups(std::span<const ListedGroup> groups) {
  std::vector<GroupId> all;
  std::ranges::transform(groups, std::back_inserter(all), &ListedGroup::id);
  return ask_with_one_retry<DescribedGroup>(all, [&](std::span<const GroupId> ids, std::span<const size_t> indexes) {
    return ask_about_groups<DescribeGroupsRequest, DescribedGroup>(
        *this, ids, 5, groups_per_request, Patience::usual,
        [&](DescribeGroupsRequest& request, size_t i) { request.groups.push_back(ids[i]); },
        [&](const auto& group, size_t i) { return described_from(group, groups[indexes[i]]); });
  });
}

std::vector<Result<Properties>> Client::group_properties(std::span<const GroupId> groups,
                                                         const std::vector<std::string>& names) {
  DescribeConfigsRequest request;
  for (const GroupId& id : groups) request.resources.push_back({group_resource, id.text, names});
  const auto response = ask_any_broker(*this, request);
  if (!response) return {groups.size(), std::unexpected(response.error())};
  std::map<GroupId, Result<Properties>> answers;
  for (const auto& resource : response->resources) {
    Result<Properties>& answer = answers[GroupId{resource.name}];
    for (const auto& entry : resource.entries) {
      if (entry.source == set_for_the_group && entry.value) (*answer)[entry.name] = *entry.value;
    }
    if (resource.error != Error::none) answer = std::unexpected(failure(resource.error));
  }
  std::vector<Result<Properties>> results;
  results.reserve(groups.size());
  for (const GroupId& id : groups)
    results.push_back(answers.try_emplace(id, std::unexpected(group_is_missing())).first->second);
  return results;
}

}  // namespace dogear::cluster
