#include "proxy/coordinator/requests/topics.h"

#include <fmt/core.h>

#include "base/limits.h"
#include "protocol/text.h"

namespace dogear::coordinator {

using namespace protocol;
Task<std::vector<Topic>> Topics::find(const std::vector<Wanted>& wanted, Age age) {
  const auto now = probes_.environment.now();
  std::vector<Topic> topics(wanted.size());
  std::vector<size_t> unknown;
  for (size_t index = 0; index < wanted.size(); ++index) {
    if (wanted[index].name == nullptr && wanted[index].id.empty()) {
      topics[index].error = Error::unknown_topic_id;  // Metadata would take it for a request by name
    } else if (age == Age::fresh || !find_recent(wanted[index], now, topics[index])) {
      unknown.push_back(index);
    }
  }
  if (!unknown.empty()) co_await ask(wanted, unknown, topics);
  co_return topics;
}

Task<std::vector<Topic>> Topics::find(const std::vector<std::string>& names, Age age) {
  std::vector<Wanted> wanted;
  wanted.reserve(names.size());
  for (const std::string& name : names) wanted.push_back({&name});
  co_return co_await find(wanted, age);
}

Task<std::optional<std::vector<Topic>>> Topics::list() {
  const MetadataResponse response =
      co_await probes_.call(MetadataRequest{.topics = std::nullopt, .with_operations = false});
  if (response.brokers.empty()) co_return std::nullopt;
  std::vector<Topic> topics;
  for (const auto& one : response.topics) {
    if (one.error == Error::none)
      topics.push_back({one.error, one.name.value_or(""), one.id, static_cast<int32_t>(one.partitions.size())});
  }
  co_return topics;
}

bool Topics::find_recent(const Wanted& wanted, Instant now, Topic& topic) {
  const std::string* name = wanted.name != nullptr ? wanted.name : catalog_.name_of(wanted.id);
  if (name == nullptr) return false;
  const Topic* known = catalog_.recent(*name, now);
  if (known == nullptr || wanted.highest_partition >= known->partitions) return false;
  const auto rights = rights_.find(*name);
  if (rights == rights_.end() || now >= rights->second.until) return false;
  topic = *known;
  topic.may_read = rights->second.may_read;
  return true;
}

Task<> Topics::ask(const std::vector<Wanted>& wanted, const std::vector<size_t>& indexes, std::vector<Topic>& topics) {
  const bool by_name = wanted.front().name != nullptr;
  const auto key = [&](const std::string& name, const Uuid& id) {
    return by_name ? name : std::string(id.bytes.data(), id.bytes.size());
  };
  const auto key_of = [&](const Wanted& one) { return key(by_name ? *one.name : "", one.id); };

  MetadataRequest request;
  absl::flat_hash_map<std::string, Topic> answers;
  for (const size_t index : indexes) {
    const Wanted& one = wanted[index];
    if (!answers.try_emplace(key_of(one), Topic{.error = try_again}).second) continue;
    request.topics->push_back(by_name ? MetadataRequest::Topic{.name = *one.name}
                                      : MetadataRequest::Topic{.id = one.id});
  }

  const auto asked = probes_.environment.now();
  const MetadataResponse response = co_await probes_.call(request);
  // dogear's own client, which may have other bootstrap servers, would take this cluster's topics for deleted.
  if (response.cluster_id.value_or(probes_.cluster_id) != probes_.cluster_id) {
    throw std::runtime_error(fmt::format("--upstream leads to cluster {}, but dogear's own client to cluster {}",
                                         protocol::quoted(*response.cluster_id), probes_.cluster_id));
  }

  // A broker that lists no brokers has only just started, and calls every topic unknown.
  for (const auto& answer : std::span(response.topics).first(response.brokers.empty() ? 0 : response.topics.size()))
    answers[key(answer.name.value_or(""), answer.id)] = learn(answer, asked);
  for (const size_t index : indexes) topics[index] = answers.at(key_of(wanted[index]));
}

Topic Topics::learn(const MetadataResponse::Topic& answer, Instant asked) {
  Topic topic{answer.error, answer.name.value_or(""), answer.id, static_cast<int32_t>(answer.partitions.size()),
              allows(answer.operations, Operation::read)};
  switch (answer.error) {
    case Error::invalid_topic:
      topic.error = Error::unknown_topic_or_partition;
      break;
    case Error::none:
    case Error::unknown_topic_or_partition:
    case Error::unknown_topic_id:
    case Error::topic_authorization_failed:
      break;
    default:
      topic.error = try_again;
  }
  catalog_.learn(topic, asked);
  if (rights_.size() >= probes_.limits.cached_verdicts) rights_.clear();
  if (topic.error == Error::none) {
    rights_[topic.name] = {topic.may_read, asked + verdict_age};
  } else {
    rights_.erase(topic.name);
  }
  return topic;
}

}  // namespace dogear::coordinator
