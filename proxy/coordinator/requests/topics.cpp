#include "proxy/coordinator/requests/topics.h"

#include <map>

#include <fmt/core.h>

#include "base/limits.h"
#include "protocol/text.h"

namespace dogear::coordinator {

using namespace protocol;

namespace {

Topic topic_in(const MetadataResponse::Topic& answer, Instant asked) {
  Topic topic{answer.error,
              answer.name.value_or(""),
              answer.id,
              static_cast<int32_t>(answer.partitions.size()),
              allows(answer.operations, Operation::read),
              asked};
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
  return topic;
}

}  // namespace

Task<std::vector<Topic>> Topics::find(const std::vector<Wanted>& wanted, Age age, Instant since) {
  const auto now = probes_.environment.now();
  since = std::max(since, known_.changed());
  std::vector<Topic> topics(wanted.size());
  std::vector<size_t> unknown;
  for (size_t index = 0; index < wanted.size(); ++index) {
    if (wanted[index].name == nullptr && wanted[index].id.empty()) {
      topics[index].error = Error::unknown_topic_id;  // Metadata would take it for a request by name
    } else if (age == Age::fresh || !find_earlier(wanted[index], age, now, since, topics[index])) {
      unknown.push_back(index);
    }
  }
  if (!unknown.empty()) co_await ask(wanted, std::move(unknown), topics);
  co_return topics;
}

Task<std::vector<Topic>> Topics::find(const std::vector<std::string>& names, Age age, Instant since) {
  std::vector<Wanted> wanted;
  wanted.reserve(names.size());
  for (const std::string& name : names) wanted.push_back({&name});
  co_return co_await find(wanted, age, since);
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

const Topic* Topics::remembered(const std::string& name, Instant now, Instant since) {
  const auto serves = [&](const Topic& topic) { return topic.asked > since && now < share_.expiry_of(topic.asked); };
  if (const auto own = seen_.find(name); own != seen_.end() && serves(own->second)) return &own->second;
  Verdicts* shared = share_.verdicts(now);
  std::optional<Topic> topic = shared != nullptr ? shared->find(name, now) : std::nullopt;
  if (!topic || !serves(*topic)) return nullptr;
  if (seen_.size() >= probes_.own_verdicts()) seen_.clear();
  return &(seen_[name] = std::move(*topic));
}

// Fills in `topic` from earlier answers. False if there is none that `age` and `since` allow.
bool Topics::find_earlier(const Wanted& wanted, Age age, Instant now, Instant since, Topic& topic) {
  const std::string* name = wanted.name != nullptr ? wanted.name : catalog_.name_of(wanted.id);
  const std::optional<Topic> known = name == nullptr && age == Age::remembered ? known_.find(wanted.id) : std::nullopt;
  if (known) name = &known->name;
  if (name == nullptr) return false;
  const Topic* shape = age == Age::recent ? catalog_.recent(*name, now) : nullptr;
  if (age == Age::recent && (shape == nullptr || shape->asked <= since)) return false;
  const Topic* rights = remembered(*name, now, shape != nullptr ? Instant{} : since);
  if (rights == nullptr || (shape == nullptr && known_.is_in_doubt(*rights))) return false;
  topic = shape != nullptr ? *shape : *rights;
  topic.may_read = rights->may_read;
  return wanted.highest_partition < topic.partitions && (wanted.name != nullptr || wanted.id == topic.id);
}

bool Topics::is_wide(const Topic& topic) const {
  using Request = DescribeTopicPartitionsRequest;
  return topic.partitions > wide_topic_partitions && probes_.upstream.apis().of(Request::key).has(Request::version);
}

// A cheaper probe for a topic with many partitions, which asks about the last one alone. Null unless it is still the
// same topic, of the same size.
Task<std::optional<Topic>> Topics::confirm(Topic topic) {
  topic.asked = probes_.environment.now();
  const auto response = co_await probes_.call(DescribeTopicPartitionsRequest::last_of(topic.name, topic.partitions));
  const auto* answer = response.ending_at(topic.partitions - 1);
  if (answer == nullptr || answer->id != topic.id) co_return std::nullopt;
  topic.may_read = allows(answer->operations, Operation::read);
  co_return learn(std::move(topic));
}

Task<> Topics::refresh(std::vector<Topic> topics) {
  std::vector<Task<std::optional<Topic>>> confirmations;
  std::vector<Wanted> narrow;
  std::vector<size_t> indexes;
  for (const Topic& topic : topics) {
    if (is_wide(topic)) {
      confirmations.push_back(confirm(topic));
    } else {
      indexes.push_back(narrow.size());
      narrow.push_back({&topic.name});
    }
  }
  std::vector<Topic> answers(narrow.size());
  co_await ask_for_metadata(narrow, indexes, answers);
  for (auto& confirmation : confirmations) co_await confirmation;
}

Task<> Topics::ask(const std::vector<Wanted>& wanted, std::vector<size_t> indexes, std::vector<Topic>& topics) {
  // A request may name a wide topic many times. Only the first mention is confirmed, and the others go into Metadata.
  std::map<Uuid, std::pair<size_t, Task<std::optional<Topic>>>> confirmations;
  std::erase_if(indexes, [&](size_t index) {
    const Wanted& one = wanted[index];
    const std::optional<Topic> known = one.name != nullptr ? known_.find(*one.name) : known_.find(one.id);
    if (!known || !is_wide(*known) || confirmations.contains(known->id)) return false;
    confirmations.try_emplace(known->id, index, confirm(*known));
    return true;
  });
  co_await ask_for_metadata(wanted, indexes, topics);
  indexes.clear();
  for (auto& [id, confirmation] : confirmations) {
    std::optional<Topic> topic = co_await confirmation.second;
    if (topic) {
      topics[confirmation.first] = std::move(*topic);
    } else {
      indexes.push_back(confirmation.first);
    }
  }
  co_await ask_for_metadata(wanted, indexes, topics);
}

Task<> Topics::ask_for_metadata(const std::vector<Wanted>& wanted, const std::vector<size_t>& indexes,
                                std::vector<Topic>& topics) {
  if (indexes.empty()) co_return;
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
  if (!response.brokers.empty()) {
    for (const auto& answer : response.topics)
      answers[key(answer.name.value_or(""), answer.id)] = learn(topic_in(answer, asked));
  }
  for (const size_t index : indexes) topics[index] = answers.at(key_of(wanted[index]));
}

Topic Topics::learn(Topic topic) {
  known_.learn(topic);
  catalog_.learn(topic);
  if (Verdicts* shared = share_.verdicts(topic.asked)) shared->learn(topic);
  if (seen_.size() >= probes_.own_verdicts()) seen_.clear();
  if (topic.error == Error::none) {
    seen_[topic.name] = topic;
  } else {
    seen_.erase(topic.name);
  }
  return topic;
}

}  // namespace dogear::coordinator
