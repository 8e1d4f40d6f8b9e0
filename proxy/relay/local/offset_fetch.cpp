#include <algorithm>

#include "proxy/relay/local/handlers.h"

namespace dogear::relay {

using namespace protocol;
using groups::Coordinator;
using groups::Turn;

namespace {

constexpr Versions by_topic_id = since(10);
constexpr Versions has_group_error = since(2);

using Asked = OffsetFetchRequest::Group;
using Answer = OffsetFetchResponse::Group;

OffsetFetchResponse::Topic failed(const OffsetFetchRequest::Topic& topic, Error error) {
  OffsetFetchResponse::Topic answer{topic.name, topic.id};
  for (const int32_t index : topic.partitions) answer.partitions.push_back({.index = index, .error = error});
  return answer;
}

Answer failed(const Asked& asked, Error error, Version version) {
  Answer answer{.id = asked.id, .error = error};
  if (has_group_error.has(version)) return answer;
  for (const auto& topic : *asked.topics) answer.topics.push_back(failed(topic, error));
  return answer;
}

// Says whether an offset was withheld.
bool read(const Coordinator& coordinator, const Asked& asked, const std::vector<Topic>& topics, Answer& answer) {
  bool withheld = false;
  for (size_t index = 0; index < topics.size(); ++index) {
    const Topic& topic = topics[index];
    const OffsetFetchRequest::Topic* named = asked.topics ? &(*asked.topics)[index] : nullptr;
    if (topic.error != Error::none && topic.error != Error::unknown_topic_or_partition) {
      if (named != nullptr) answer.topics.push_back(failed(*named, topic.error));
      continue;
    }
    groups::FetchedOffsets fetched = coordinator.fetch(
        asked.id, {topic.name, topic.error == Error::none ? &topic.id : nullptr, named ? &named->partitions : nullptr});
    withheld |= fetched.withheld;
    if (named != nullptr || !fetched.partitions.empty()) {
      answer.topics.push_back({topic.name, topic.id, std::move(fetched.partitions)});
    }
  }
  return withheld;
}

Task<Answer> fetch_group(Local& local, const Asked& asked) {
  if (const Error error = co_await local.access.check(asked.id, Operation::describe); error != Error::none) {
    co_return failed(asked, error, local.version());
  }
  std::vector<std::string> all;
  std::vector<Topics::Wanted> wanted;
  if (asked.topics) {
    const bool by_id = by_topic_id.has(local.version());
    for (const auto& topic : *asked.topics) wanted.push_back({by_id ? nullptr : &topic.name, topic.id});
  } else {
    all =
        local.run(asked.id, [&](Coordinator& coordinator, Turn&) { return coordinator.topics_with_offsets(asked.id); });
    for (const std::string& name : all) wanted.push_back({&name});
  }

  // Only the broker's present word is grounds for withholding an offset.
  for (const Topics::Age age : {Topics::Age::recent, Topics::Age::fresh}) {
    const std::vector<Topic> topics = co_await local.topics.find(wanted, age);
    if (std::ranges::find(topics, try_again, &Topic::error) != topics.end()) break;
    Answer answer{.id = asked.id};
    const bool withheld =
        local.run(asked.id, [&](Coordinator& coordinator, Turn&) { return read(coordinator, asked, topics, answer); });
    if (!withheld || age == Topics::Age::fresh) co_return answer;
  }
  co_return failed(asked, try_again, local.version());
}

}  // namespace

Task<> serve(Local& local, OffsetFetchRequest request) {
  OffsetFetchResponse response;
  for (const Asked& asked : request.groups) response.groups.push_back(co_await fetch_group(local, asked));
  local.reply(response);
}

}  // namespace dogear::relay
