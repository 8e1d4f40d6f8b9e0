#include "proxy/faults/subjects.h"

#include <algorithm>
#include <array>

#include "protocol/errors.h"
#include "proxy/coordinator/api_traits.h"

namespace dogear::faults {

using namespace protocol;

namespace {

template <class T>
concept HasGroup = requires(T request) { request.group; } || requires(T request) { request.groups; };
template <class T>
concept HasMember = requires(T request) { request.member; } || std::same_as<T, LeaveGroupRequest> ||
                    std::same_as<T, OffsetFetchRequest>;
template <class T>
concept ListsTopics = requires(T request) { request.topics.front().partitions; };
template <class T>
concept HasTopics = ListsTopics<T> || std::same_as<T, OffsetFetchRequest>;

void add_topics(const auto& topics, Subject& subject) {
  for (const auto& topic : topics) {
    if constexpr (requires { topic.partitions.front().offset; }) {
      for (const auto& one : topic.partitions)
        subject.offsets.push_back({subject.topics.size(), one.index, one.offset});
    }
    subject.topics.push_back({topic.name});
    if constexpr (requires { topic.id; }) subject.topics.back().id = topic.id;
  }
}

void add_member(const MemberId& id, const std::optional<InstanceId>& instance, Subject& subject) {
  subject.members.push_back(id.text);
  if (instance) subject.members.push_back(instance->text);
}

template <class Request>
Subject read(const RequestFrame& frame) {
  const auto request = decode<Request>(frame.body, frame.head.format());
  Subject subject;
  if constexpr (requires { request.group; }) subject.groups = {request.group};
  if constexpr (requires { request.member; }) add_member(request.member, request.instance, subject);
  if constexpr (requires { request.generation; }) subject.generation = request.generation;
  if constexpr (requires { request.acks; }) subject.has_response = request.acks != 0;
  if constexpr (ListsTopics<Request>) add_topics(request.topics, subject);
  if constexpr (std::same_as<Request, LeaveGroupRequest>) {
    for (const auto& one : request.members) add_member(one.id, one.instance, subject);
  } else if constexpr (std::same_as<Request, OffsetFetchRequest>) {
    for (const auto& one : request.groups) {
      subject.groups.push_back(one.id);
      if (one.member) subject.members.push_back(one.member->text);
      if (one.topics) add_topics(*one.topics, subject);
    }
  } else if constexpr (std::same_as<Request, FindCoordinatorRequest>) {
    if (request.key_type == 0) subject.groups = request.groups;
  } else if constexpr (requires { request.groups; }) {
    subject.groups = request.groups;
  }
  return subject;
}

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

JoinGroupResponse refusal(const JoinGroupRequest& request, Version /*version*/, Error error) {
  return {.error = error, .member = request.member};
}

FindCoordinatorResponse refusal(const FindCoordinatorRequest& request, Version /*version*/, Error error) {
  FindCoordinatorResponse response;
  for (const GroupId& key : request.groups) response.coordinators.push_back({key.text, error});
  return response;
}

// Errors of the session are of the whole. So is any error of a fetch that lists no partition, as one in a session may.
FetchRefusal refusal(const FetchRequest& request, Version version, Error error) {
  if (request.topics.empty() || (version >= 7 && protocol::name_of(error).contains("FETCH_SESSION"))) return {error};
  FetchRefusal response{Error::none, request.session};
  for (const auto& topic : request.topics) {
    auto& outcomes = response.topics.emplace_back(topic.name, topic.id).partitions;
    for (const auto& partition : topic.partitions) outcomes.push_back({partition.index, error});
  }
  return response;
}

// Clients look for these errors on the partitions, and for the others on the group.
OffsetFetchResponse refusal(const OffsetFetchRequest& request, Version version, Error error) {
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

template <class Request>
void refuse(const RequestFrame& frame, Error error, Buffer& output) {
  write_response(output, frame.head,
                 refusal(decode<Request>(frame.body, frame.head.format()), frame.head.version, error));
}

constexpr auto subjects = coordinator::table_by_api<SubjectApi>([]<class Traits>(Traits) -> SubjectApi {
  using Request = Traits::Request;
  if constexpr (Traits::faults == coordinator::FaultMatching::by_body)
    return {HasGroup<Request>, HasMember<Request>, HasTopics<Request>, read<Request>, refuse<Request>};
  return {};
});

}  // namespace

const SubjectApi* find_subject(ApiKey key) {
  const SubjectApi& row = subjects.at(static_cast<size_t>(key));
  return row.read != nullptr ? &row : nullptr;
}

}  // namespace dogear::faults
