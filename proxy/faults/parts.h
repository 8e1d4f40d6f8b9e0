// Failing some partitions of a request, and serving the others. For subjects.cpp alone.
#pragma once

#include <algorithm>

#include "proxy/faults/refusals.h"
#include "proxy/faults/subjects.h"

namespace dogear::faults {

int32_t index_of(const auto& partition) {
  if constexpr (requires { partition.index; }) {
    return partition.index;
  } else {
    return partition;
  }
}

bool is_topic_of(const Part& part, const auto& topic) {
  if constexpr (requires { topic.id; }) {
    if (!part.id.empty()) return topic.id == part.id;
  }
  return !part.topic || topic.name == *part.topic;
}

// The frame without the partitions that are to fail; empty if nothing is left to serve. A request that only reads is
// served whole, which also keeps a fetch session in step with its client.
template <class Request>
std::string without(const RequestFrame& request, std::string_view frame, const Part& part) {
  constexpr ApiKey key = Request::key;
  if constexpr (key == ApiKey::fetch || key == ApiKey::list_offsets || key == ApiKey::offset_fetch ||
                key == ApiKey::metadata) {
    return std::string(frame);
  } else if constexpr (key == ApiKey::add_partitions_to_txn) {
    return {};  // a broker adds all or none
  } else {
    auto rest = decode<Request>(request.body, request.head.format());
    for (auto& topic : rest.topics) {
      if (is_topic_of(part, topic))
        std::erase_if(topic.partitions, [&](const auto& one) { return part.partitions.contains(index_of(one)); });
    }
    std::erase_if(rest.topics, [](const auto& topic) { return topic.partitions.empty(); });
    Buffer output;
    if (!rest.topics.empty()) write_request(output, request.head, request.client_id, rest);
    return std::string(output.view());
  }
}

void put_errors(const auto& asked, auto& answered, const Part& part) {
  const auto is_chosen = [&](const auto& topic) { return is_topic_of(part, topic); };
  const auto source = std::ranges::find_if(asked, is_chosen);
  if (source == asked.end()) return;
  if (std::ranges::none_of(answered, is_chosen)) {
    answered.emplace_back().name = source->name;
    if constexpr (requires { source->id; }) answered.back().id = source->id;
  }
  auto& rows = std::ranges::find_if(answered, is_chosen)->partitions;
  for (const auto& one : source->partitions) {
    const int32_t index = index_of(one);
    if (!part.partitions.contains(index)) continue;
    std::erase_if(rows, [&](const auto& row) { return row.index == index; });
    rows.push_back({.index = index, .error = part.error});
  }
}

inline void put_errors(MetadataResponse& response, Version version, const Part& part) {
  if (part.error == Error::rebootstrap_required && version >= 13) return void(response.error = part.error);
  for (MetadataResponse::Topic& topic : response.topics) {
    if (!is_topic_of(part, topic)) continue;
    if (part.partitions.empty()) topic = {part.error, topic.name, topic.id};
    for (MetadataResponse::Partition& one : topic.partitions) {
      if (!part.partitions.contains(one.index)) continue;
      one.error = part.error;
      if (part.error != Error::replica_not_available) one.leader = -1;
    }
  }
}

template <class Request>
void refuse_part(const RequestFrame& frame, std::string_view reply, const Part& part, Buffer& output) {
  using Response = Request::Response;
  const auto request = decode<Request>(frame.body, frame.head.format());
  Response response;
  if constexpr (std::same_as<Request, AddPartitionsToTxnRequest>) {
    response = refusal(request, frame.head.version, Error::operation_not_attempted);
  } else if (!reply.empty()) {
    response = read_response<Response>(reply, frame.head);
  }
  if constexpr (std::same_as<Request, MetadataRequest>) {
    put_errors(response, frame.head.version, part);
  } else if constexpr (std::same_as<Request, OffsetFetchRequest>) {
    for (const auto& asked : request.groups) {
      const auto answered = std::ranges::find_if(
          response.groups, [&](const auto& one) { return request.groups.size() == 1 || one.id == asked.id; });
      if (asked.topics && answered != response.groups.end()) put_errors(*asked.topics, answered->topics, part);
    }
  } else {
    put_errors(request.topics, response.topics, part);
  }
  write_response(output, frame.head, response);
}

}  // namespace dogear::faults
