// The shape that requests to groups' coordinators share. For cluster/ alone.
#pragma once

#include <algorithm>

#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/cluster/rdkafka/requests.h"

namespace dogear::cluster {

constexpr size_t groups_per_request = 500;

inline std::vector<GroupId> groups_of(const std::vector<GroupChange>& changes) {
  std::vector<GroupId> groups;
  groups.reserve(changes.size());
  for (const GroupChange& change : changes) groups.push_back(change.group);
  return groups;
}

inline Failure group_is_missing() { return {.message = "the cluster's answer lacks the group"}; }

inline Failure failure_of(const std::string& topic, int32_t partition, Error error) {
  return {error,
          fmt::format("partition {} of topic {}: {}", partition, protocol::quoted(topic), failure(error).message)};
}

// Sends each coordinator requests about up to `most` of its groups. `add` takes a request and the index of a group to
// put into it. `take` takes the response and the same indexes, and gives their results.
template <class Request, class Answer>
std::vector<Result<Answer>> ask_coordinators(Client& client, std::span<const GroupId> groups, protocol::Version version,
                                             size_t most, Patience patience, auto add, auto take,
                                             Instant send_by = never) {
  std::vector<Result<Answer>> results(groups.size());
  std::map<BrokerId, std::vector<size_t>> by_broker;
  for (size_t i = 0; const Result<BrokerId>& broker : client.coordinators().find(groups, patience)) {
    if (broker) {
      by_broker[*broker].push_back(i);
    } else {
      results[i] = std::unexpected(broker.error());
    }
    ++i;
  }
  Requests<Request> requests(client, version);
  std::vector<std::span<const size_t>> sent;
  for (const auto& [broker, indexes] : by_broker) {
    for (size_t at = 0; at < indexes.size(); at += most) {
      Request request;
      for (const size_t i : sent.emplace_back(&indexes[at], std::min(most, indexes.size() - at))) add(request, i);
      requests.send(broker, request, send_by);
    }
  }
  for (auto indexes = sent.begin(); auto& response : requests.finish(patience)) {
    std::vector<Result<Answer>> answers =
        response ? take(*response, *indexes)
                 : std::vector<Result<Answer>>(indexes->size(), std::unexpected(response.error()));
    for (auto answer = answers.begin(); const size_t i : *indexes++) {
      if (!*answer) client.coordinators().note_failure(groups[i], answer->error().error);
      results[i] = std::move(*answer++);
    }
  }
  return results;
}

// For an API whose response lists groups, in any order. `read` takes a group's part that has no error, and its index.
template <class Request, class Answer>
std::vector<Result<Answer>> ask_about_groups(Client& client, std::span<const GroupId> groups, protocol::Version version,
                                             size_t most, Patience patience, auto add, auto read,
                                             Instant send_by = never) {
  const auto take = [&](Request::Response& response, std::span<const size_t> indexes) {
    using Part = decltype(response.groups)::value_type;
    std::ranges::sort(response.groups, {}, &Part::id);
    std::vector<Result<Answer>> answers;
    answers.reserve(indexes.size());
    for (const size_t i : indexes) {
      const auto part = std::ranges::lower_bound(response.groups, groups[i], {}, &Part::id);
      if (part == response.groups.end() || part->id != groups[i]) {
        answers.emplace_back(std::unexpect, group_is_missing());
      } else if (part->error != Error::none) {
        answers.emplace_back(std::unexpect, failure(part->error));
      } else {
        answers.push_back(read(*part, i));
      }
    }
    return answers;
  };
  return ask_coordinators<Request, Answer>(client, groups, version, most, patience, add, take, send_by);
}

}  // namespace dogear::cluster
