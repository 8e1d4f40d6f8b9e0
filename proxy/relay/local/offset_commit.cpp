#include <algorithm>

#include "proxy/relay/local/handlers.h"

namespace dogear::relay {

using namespace protocol;

namespace {

constexpr Versions by_topic_id = since(10);

OffsetCommitResponse all_with(Error error, const OffsetCommitRequest& request) {
  OffsetCommitResponse response;
  response.topics.reserve(request.topics.size());
  for (const auto& topic : request.topics) {
    auto& outcomes = response.topics.emplace_back(topic.name, topic.id).partitions;
    outcomes.reserve(topic.partitions.size());
    for (const auto& partition : topic.partitions) outcomes.push_back({partition.index, error});
  }
  return response;
}

std::vector<Topics::Wanted> topics_of(const OffsetCommitRequest& request, Version version) {
  std::vector<Topics::Wanted> wanted;
  wanted.reserve(request.topics.size());
  for (const auto& topic : request.topics) {
    int32_t highest = -1;
    for (const auto& partition : topic.partitions) highest = std::max(highest, partition.index);
    wanted.push_back({by_topic_id.has(version) ? nullptr : &topic.name, topic.id, highest});
  }
  return wanted;
}

Error topic_error(const Topic& topic) {
  const bool rights_known = topic.error == Error::none || topic.error == Error::unknown_topic_or_partition;
  return rights_known && !topic.may_read ? Error::topic_authorization_failed : topic.error;
}

// Gives each topic of the request both its name and its id, and fails what the cluster would not take.
void check_topics(std::vector<Topic>& topics, OffsetCommitRequest& request, OffsetCommitResponse& response) {
  for (size_t index = 0; index < topics.size(); ++index) {
    Topic& topic = topics[index];
    const Error error = topic_error(topic);
    for (PartitionOutcome& outcome : response.topics[index].partitions) {
      const bool exists = outcome.index >= 0 && outcome.index < topic.partitions;
      outcome.error = error != Error::none || exists ? error : Error::unknown_topic_or_partition;
    }
    request.topics[index].name = std::move(topic.name);
    request.topics[index].id = topic.id;
  }
}

// Kafka leaves out a topic that was sent without partitions, unless it refuses the topic itself.
void drop_empty_topics(const std::vector<Topic>& topics, OffsetCommitResponse& response) {
  for (size_t index = topics.size(); index-- > 0;) {
    if (!response.topics[index].partitions.empty() || topic_error(topics[index]) != Error::none) continue;
    std::swap(response.topics[index], response.topics.back());
    response.topics.pop_back();
  }
}

}  // namespace

Task<> serve(Local& local, OffsetCommitRequest request) {
  Error error = co_await local.access.check(request.group, Operation::read);
  if (error == Error::none && local.shards.log().health() != storage::Log::Health::writable) {
    error = Error::coordinator_not_available;
  }
  OffsetCommitResponse response = all_with(error, request);
  if (error != Error::none) co_return local.reply(response);

  std::vector<Topic> topics = co_await local.topics.find(topics_of(request, local.version()));
  check_topics(topics, request, response);
  local.run(request.group, [&](groups::Coordinator& coordinator, groups::Turn& turn) {
    coordinator.commit(turn, request, local.version(), response);
  });
  drop_empty_topics(topics, response);
  local.reply(response);
}

}  // namespace dogear::relay
