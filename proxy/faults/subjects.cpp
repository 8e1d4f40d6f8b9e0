#include "proxy/faults/subjects.h"

#include <algorithm>
#include <array>

#include "proxy/faults/parts.h"

namespace dogear::faults {

using namespace protocol;

namespace {

template <class T>
concept HasGroup = requires(T request) { request.group; } || requires(T request) { request.groups; };
template <class T>
concept HasMember = requires(T request) { request.member; } || std::same_as<T, LeaveGroupRequest> ||
                    std::same_as<T, OffsetFetchRequest>;
template <class T>
concept HasTopics = ListsTopics<T> || std::same_as<T, OffsetFetchRequest> || std::same_as<T, MetadataRequest>;

void add_topics(const auto& topics, Subject& subject) {
  for (const auto& topic : topics) {
    if constexpr (requires { topic.partitions.front().offset; }) {
      for (const auto& one : topic.partitions)
        subject.offsets.push_back({subject.topics.size(), one.index, one.offset});
    }
    subject.topics.push_back({topic.name});
    if constexpr (requires { topic.id; }) subject.topics.back().id = topic.id;
    for (const auto& one : topic.partitions) subject.topics.back().partitions.push_back(index_of(one));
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
  } else if constexpr (std::same_as<Request, MetadataRequest>) {
    subject.is_about_all_topics = !request.topics || (request.topics->empty() && frame.head.version == 0);
    for (const auto& one : request.topics.value_or(std::vector<MetadataRequest::Topic>{}))
      subject.topics.push_back({one.name.value_or(""), one.name.value_or("").empty() ? one.id : Uuid{}});
  } else if constexpr (std::same_as<Request, FindCoordinatorRequest>) {
    if (request.key_type == 0) subject.groups = request.groups;
  } else if constexpr (requires { request.groups; }) {
    subject.groups = request.groups;
  }
  return subject;
}

template <class Request>
void refuse(const RequestFrame& frame, Error error, Buffer& output) {
  write_response(output, frame.head,
                 refusal(decode<Request>(frame.body, frame.head.format()), frame.head.version, error));
}

constexpr auto subjects = coordinator::table_by_api<SubjectApi>([]<class Traits>(Traits) -> SubjectApi {
  using Request = Traits::Request;
  using enum coordinator::FaultMatching;
  SubjectApi row;
  if constexpr (Traits::faults != by_header) {
    row = {HasGroup<Request>, HasMember<Request>, HasTopics<Request>, Traits::faults == by_body_if_named,
           read<Request>};
    if constexpr (!std::same_as<Request, MetadataRequest>) row.refuse = refuse<Request>;
    if constexpr (HasTopics<Request>) {
      row.without = without<Request>;
      row.refuse_part = refuse_part<Request>;
    }
  }
  return row;
});

}  // namespace

const SubjectApi* find_subject(ApiKey key) {
  const SubjectApi& row = subjects.at(static_cast<size_t>(key));
  return row.read != nullptr ? &row : nullptr;
}

}  // namespace dogear::faults
