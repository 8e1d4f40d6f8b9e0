#include <algorithm>

#include "proxy/groups/offset_rules.h"
#include "proxy/relay/local/handlers.h"
#include "proxy/relay/local/owner.h"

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

// Gives each topic of the request both its name and its id, and fails what the cluster would not take. Says if it did.
bool check_topics(std::vector<Topic>& topics, OffsetCommitRequest& request, OffsetCommitResponse& response) {
  bool refused = false;
  for (size_t index = 0; index < topics.size(); ++index) {
    Topic& topic = topics[index];
    refused |= topic.refusal() != Error::none;
    for (PartitionOutcome& outcome : response.topics[index].partitions) {
      outcome.error = topic.refusal(outcome.index);
      refused |= outcome.error != Error::none;
    }
    request.topics[index].name = std::move(topic.name);
    request.topics[index].id = topic.id;
  }
  return refused;
}

// Kafka leaves out a topic that was sent without partitions, unless it refuses the topic itself. If it has refused
// anything, it also lists a repeated topic once.
void list_as_kafka_does(const std::vector<Topic>& topics, bool refused, OffsetCommitResponse& response) {
  std::map<std::pair<std::string, Uuid>, size_t> places;
  size_t kept = 0;
  for (size_t index = 0; index < topics.size(); ++index) {
    auto& topic = response.topics[index];
    if (topic.partitions.empty() && topics[index].refusal() == Error::none) continue;
    const size_t place = refused ? places.try_emplace({topic.name, topic.id}, kept).first->second : kept;
    if (place < kept) {
      std::ranges::copy(topic.partitions, std::back_inserter(response.topics[place].partitions));
    } else if (kept++ != index) {
      response.topics[place] = std::move(topic);
    }
  }
  response.topics.resize(kept);
}

}  // namespace

Task<> serve(Local& local, OffsetCommitRequest request) {
  // A commit with a generation belongs where that generation was formed.
  const auto intent = request.generation < 0 ? groups::Intent::claim : groups::Intent::use;
  const Owner owner = co_await find_owner(local, request.group, intent, Operation::read);
  if (owner.is_upstream()) {
    co_await local.forward();
    co_return;
  }
  const bool log_takes_it = local.shards.log().health() == storage::Log::Health::writable;
  const Error error = owner.error != Error::none || log_takes_it ? owner.error : Error::coordinator_not_available;
  OffsetCommitResponse response = all_with(error, request);
  if (error != Error::none) co_return local.reply(response);

  std::vector<Topic> topics = co_await local.topics.find(topics_of(request, local.version()));
  const bool refused = check_topics(topics, request, response);
  local.run(request.group, [&](groups::Turn& turn, groups::Group& group) {
    groups::commit(turn, group, request, local.version(), response);
  });
  list_as_kafka_does(topics, refused, response);
  local.reply(response);
}

}  // namespace dogear::relay
