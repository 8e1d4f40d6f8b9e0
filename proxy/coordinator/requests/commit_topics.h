// What OffsetCommit and TxnOffsetCommit do about their topics, before and after the group has its say.
#pragma once

#include <algorithm>
#include <map>

#include <spdlog/spdlog.h>

#include "base/may_warn.h"
#include "protocol/errors.h"
#include "protocol/text.h"
#include "proxy/coordinator/requests/request_context.h"
#include "proxy/coordinator/requests/responder.h"
#include "proxy/groups/common/sizes.h"

namespace dogear::coordinator {

// A response with this error for each partition of the request.
template <class Request>
typename Request::Response response_with_error(Error error, const Request& request) {
  typename Request::Response response;
  response.topics.reserve(request.topics.size());
  for (const auto& topic : request.topics) {
    auto& outcomes = response.topics.emplace_back(topic.name, topic.id).partitions;
    outcomes.reserve(topic.partitions.size());
    for (const auto& partition : topic.partitions) outcomes.push_back({partition.index, error});
  }
  return response;
}

// Only a commit without a generation may adopt the group. One with a generation belongs to the coordinator that formed
// it.
Task<Responder> find_responder_of_commit(RequestContext& context, const auto& request) {
  const auto intent = request.generation < 0 ? groups::Intent::claim : groups::Intent::use;
  return find_responder(context, request.group, intent, protocol::Operation::read);
}

inline Error commit_refusal(const RequestContext& context, const Responder& responder) {
  const bool log_takes_it = context.shards.log().health() == storage::Log::Health::writable;
  return responder.error != Error::none || log_takes_it ? responder.error : Error::coordinator_not_available;
}

template <class Request>
std::vector<Topics::Wanted> topics_of(const Request& request, protocol::Version version) {
  std::vector<Topics::Wanted> wanted;
  wanted.reserve(request.topics.size());
  for (const auto& topic : request.topics) {
    int32_t highest = -1;
    for (const auto& partition : topic.partitions) highest = std::max(highest, partition.index);
    wanted.push_back({Request::by_topic_id.has(version) ? nullptr : &topic.name, topic.id, highest});
  }
  return wanted;
}

// Gives each topic of the request both its name and its id, and fails the partitions that the cluster would refuse.
// Returns whether it refused anything.
bool check_topics(std::vector<Topic>& topics, auto& request, auto& response) {
  bool refused = false;
  for (size_t index = 0; index < topics.size(); ++index) {
    Topic& topic = topics[index];
    refused |= topic.refusal() != Error::none;
    for (protocol::PartitionOutcome& outcome : response.topics[index].partitions) {
      outcome.error = topic.refusal(outcome.index);
      refused |= outcome.error != Error::none;
    }
    request.topics[index].name = std::move(topic.name);
    request.topics[index].id = topic.id;
  }
  return refused;
}

// The client is told only UNKNOWN_SERVER_ERROR.
void warn_if_too_large(const GroupId& group, const auto& response) {
  const bool refused = std::ranges::any_of(response.topics, [](const auto& topic) {
    return std::ranges::any_of(topic.partitions, [](const auto& one) { return one.error == groups::too_large; });
  });
  if (!refused || !may_warn()) return;
  spdlog::warn(
      "group {}: a commit is too large to store; the brokers' message.max.bytes limits it, unless [coordinator] sets "
      "another",
      protocol::quoted_start(group.text));
}

// `response` still has the request's shape.
template <class Request>
void record_commit(const RequestContext& context, const Request& request, const typename Request::Response& response) {
  EventLog* event_log = context.shards.event_log();
  if (event_log == nullptr) return;
  EventLog::Entry entry{"commit",       api(Request::key).name, "NONE", std::string(context.client_id()),
                        request.member, request.generation};
  for (size_t index = 0; index < request.topics.size(); ++index) {
    for (size_t i = 0; const auto& one : request.topics[index].partitions) {
      const Error error = response.topics[index].partitions[i++].error;
      entry.offsets.push_back({request.topics[index].name, one.index, one.offset, error});
      if (error != Error::none) entry.outcome = protocol::name_of(error);
    }
  }
  event_log->add(request.group, std::move(entry));
}

// Kafka leaves out a topic that was sent without partitions, unless it refuses the topic itself. If it has refused
// anything, it also lists a repeated topic once.
void list_as_kafka_does(const std::vector<Topic>& topics, bool refused, auto& response) {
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

}  // namespace dogear::coordinator
