// The response that gives a whole request an error. For subjects.cpp alone.
#pragma once

#include "protocol/errors.h"
#include "proxy/coordinator/api_traits.h"

namespace dogear::faults {

using namespace protocol;

template <class T>
concept ListsTopics = requires(T request) { request.topics.front().partitions; };

// Most responses carry the error once, or once for each partition or group of the request.
template <class Request, class Response = typename Request::Response>
Response refusal(const Request& request, Version /*version*/, Error error) {
  Response response;
  if constexpr (requires { response.error; }) {
    response.error = error;
  } else if constexpr (ListsTopics<Request>) {
    for (const auto& topic : request.topics) {
      auto& outcomes = response.topics.emplace_back(topic.name, topic.id).partitions;
      for (const auto& partition : topic.partitions) outcomes.push_back({partition.index, error});
    }
  } else {
    for (const GroupId& id : request.groups) {
      response.groups.emplace_back().id = id;
      response.groups.back().error = error;
    }
  }
  return response;
}

inline JoinGroupResponse refusal(const JoinGroupRequest& request, Version /*version*/, Error error) {
  return {.error = error, .member = request.member};
}

inline FindCoordinatorResponse refusal(const FindCoordinatorRequest& request, Version /*version*/, Error error) {
  FindCoordinatorResponse response;
  for (const GroupId& key : request.groups) response.coordinators.push_back({key.text, error});
  return response;
}

inline AddPartitionsToTxnResponse refusal(const AddPartitionsToTxnRequest& request, Version /*version*/, Error error) {
  AddPartitionsToTxnResponse response{error};
  for (const auto& topic : request.topics) {
    auto& outcomes = response.topics.emplace_back(topic.name).partitions;
    for (const int32_t index : topic.partitions) outcomes.push_back({index, error});
  }
  return response;
}

// An error about the fetch session goes at the top level. So does any error if the request lists no partition, as an
// incremental fetch may.
inline FetchResponse refusal(const FetchRequest& request, Version version, Error error) {
  if (request.topics.empty() || (version >= 7 && protocol::name_of(error).contains("FETCH_SESSION"))) return {error};
  FetchResponse response{Error::none, request.session};
  for (const auto& topic : request.topics) {
    auto& outcomes = response.topics.emplace_back(topic.name, topic.id).partitions;
    for (const auto& partition : topic.partitions) outcomes.push_back({partition.index, error});
  }
  return response;
}

// Clients look for these errors on the partitions, and for the others on the group.
inline OffsetFetchResponse refusal(const OffsetFetchRequest& request, Version version, Error error) {
  const bool of_partitions = version < 2 || error == Error::unstable_offset_commit ||
                             error == Error::unknown_topic_or_partition || error == Error::unknown_topic_id ||
                             error == Error::topic_authorization_failed;
  OffsetFetchResponse response;
  for (const auto& asked : request.groups) {
    OffsetFetchResponse::Group& group = response.groups.emplace_back(asked.id);
    if (!of_partitions || !asked.topics) {
      group.error = error;
      continue;
    }
    for (const auto& topic : *asked.topics) {
      auto& partitions = group.topics.emplace_back(topic.name, topic.id).partitions;
      for (const int32_t index : topic.partitions) partitions.push_back({.index = index, .error = error});
    }
  }
  return response;
}

}  // namespace dogear::faults
