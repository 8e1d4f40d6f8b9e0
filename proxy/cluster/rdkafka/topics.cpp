// Reads the cluster's topics: their ends, their settings, and where they have records.
#include "protocol/messages/topics.h"

#include "protocol/messages/configs.h"
#include "proxy/cluster/batches.h"
#include "proxy/cluster/rdkafka/requests.h"

namespace dogear::cluster {

using namespace protocol;

namespace {

constexpr size_t partitions_per_request = 2000;
constexpr std::chrono::seconds leaders_age{3};

BrokerId leader_in(const TopicLeaders::Leaders& leaders, int32_t partition) {
  return leaders && static_cast<size_t>(partition) < leaders->size() ? (*leaders)[partition] : -1;
}

}  // namespace

Result<std::map<std::string, std::optional<TopicFacts>>> Client::describe_topics(const std::set<std::string>& names) {
  std::map<std::string, std::optional<TopicFacts>> topics;
  MetadataRequest request{.with_operations = false};
  for (const std::string& name : names) {
    // Names also come from assignments, into which members can put anything. Such a topic cannot exist.
    if (name.empty() || name.contains('\0')) {
      topics[name] = std::nullopt;
    } else {
      request.topics->push_back({.name = name});
    }
  }
  if (request.topics->empty()) return topics;
  const auto response = ask_any_broker(*this, request);
  if (!response) return std::unexpected(response.error());
  if (response->brokers.empty()) return std::unexpected(failure(RD_KAFKA_RESP_ERR__PARTIAL));

  std::set<BrokerId> live;
  for (const BrokerAddress& broker : response->brokers) live.insert(broker.id);
  for (const MetadataResponse::Topic& topic : response->topics) {
    const std::string name = topic.name.value_or("");
    if (topic.error == Error::unknown_topic_or_partition) topics[name] = std::nullopt;
    if (topic.error != Error::none) continue;
    TopicFacts& facts = topics[name].emplace(topic.id, std::vector<bool>(topic.partitions.size()));
    std::vector<BrokerId> leaders(topic.partitions.size(), -1);
    for (const auto& one : topic.partitions) {
      if (static_cast<size_t>(one.index) >= leaders.size() || !live.contains(one.leader)) continue;
      facts.has_leader[one.index] = true;
      leaders[one.index] = one.leader;
    }
    leaders_.learn(name, std::move(leaders));
  }
  return topics;
}

// Metadata lists every partition, so a topic that is known to have many is asked about with DescribeTopicPartitions.
Result<TopicIds> Client::topic_ids(const std::set<std::string>& names) {
  Requests<DescribeTopicPartitionsRequest> requests(*this, DescribeTopicPartitionsRequest::version);
  for (const std::string& name : names) {
    const TopicLeaders::Leaders leaders = leaders_.find(name, TopicLeaders::kept);
    if (leaders && leaders->size() > wide_topic_partitions) requests.send(any_broker, {.topics = {{name}}});
  }
  TopicIds wide;
  for (const auto& response : requests.finish()) {
    if (!response && response.error().error == Error::request_timed_out) return std::unexpected(response.error());
    if (response && response->topics.size() == 1 && response->topics.front().error == Error::none)
      wide[response->topics.front().name.value_or("")] = response->topics.front().id;
  }
  std::set<std::string> rest = names;
  for (const auto& [name, id] : wide) rest.erase(name);
  Result<TopicIds> ids = Cluster::topic_ids(rest);
  if (ids) ids->merge(wide);
  return ids;
}

Result<std::map<TopicPartition, FoundOffset>> Client::find_offsets(const std::map<TopicPartition, int64_t>& times,
                                                                   Isolation isolation) {
  std::map<std::string, TopicLeaders::Leaders> leaders;
  std::set<std::string> unknown;
  for (const auto& [at, time] : times) {
    if (leaders.contains(at.first)) continue;
    const TopicLeaders::Leaders& known = leaders[at.first] = leaders_.find(at.first, leaders_age);
    if (!known) unknown.insert(at.first);
  }
  if (const auto described = describe_topics(unknown); !described) return std::unexpected(described.error());
  for (const std::string& name : unknown) leaders[name] = leaders_.find(name, leaders_age);

  Requests<OwnListOffsetsRequest> requests(*this, OwnListOffsetsRequest::version);
  std::map<BrokerId, std::pair<OwnListOffsetsRequest, size_t>> unsent;
  for (const auto& [at, time] : times) {
    const BrokerId leader = leader_in(leaders.at(at.first), at.second);
    if (leader < 0) continue;
    auto& [request, count] = unsent[leader];
    if (isolation == Isolation::committed) request.isolation = read_committed;
    if (request.topics.empty() || request.topics.back().name != at.first) request.topics.push_back({at.first});
    request.topics.back().partitions.push_back({.index = at.second, .time_ms = time});
    if (++count == partitions_per_request) requests.send(leader, unsent.extract(leader).mapped().first);
  }
  for (const auto& [leader, last] : unsent) requests.send(leader, last.first);

  std::map<TopicPartition, FoundOffset> found;
  for (const auto& response : requests.finish()) {
    if (!response) return std::unexpected(response.error());
    for (const auto& topic : response->topics) {
      for (const auto& one : topic.partitions) {
        if (one.error == Error::none) found[{topic.name, one.index}] = {one.offset, one.time_ms, one.leader_epoch};
      }
    }
  }
  return found;
}

// One request each, since only a request's first partition is sure to get a batch that is larger than it asks for.
std::vector<std::optional<Readable>> Client::find_readable(const std::vector<ReadableQuery>& queries) {
  Requests<OwnFetchRequest> requests(*this, OwnFetchRequest::version);
  std::vector<size_t> sent;
  for (size_t i = 0; i < queries.size(); ++i) {
    const auto& [at, from, max_bytes] = queries[i];
    const BrokerId leader = leader_in(leaders_.find(at.first, TopicLeaders::kept), at.second);
    if (leader < 0) continue;
    requests.send(leader, {max_bytes, {{.name = at.first, .partitions = {{at.second, from, max_bytes}}}}});
    sent.push_back(i);
  }
  std::vector<std::optional<Readable>> answers(queries.size());
  for (auto next = sent.begin(); const auto& response : requests.finish()) {
    const size_t i = *next++;
    if (!response || response->topics.size() != 1 || response->topics.front().partitions.size() != 1) continue;
    const FetchResponse::Partition& answer = response->topics.front().partitions.front();
    if (answer.error == Error::none) answers[i] = first_readable(answer, queries[i].from);
  }
  return answers;
}

Result<std::map<std::string, Properties>> Client::some_topic_properties(const std::set<std::string>& topics,
                                                                        const std::vector<std::string>& names) {
  DescribeConfigsRequest request;
  for (const std::string& topic : topics) request.resources.push_back({topic_resource, topic, names});
  const auto response = ask_any_broker(*this, request);
  if (!response) return std::unexpected(response.error());
  std::map<std::string, Properties> found;
  for (const auto& resource : response->resources) {
    for (const auto& entry : resource.entries) {
      if (resource.error == Error::none && entry.value) found[resource.name][entry.name] = *entry.value;
    }
  }
  return found;
}

}  // namespace dogear::cluster
