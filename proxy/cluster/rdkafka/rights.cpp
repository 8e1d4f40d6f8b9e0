#include "proxy/cluster/rdkafka/rights.h"

#include "proxy/cluster/rdkafka/calls.h"

namespace dogear::cluster {
namespace {

// A broker quotes the id in its answer to ConsumerGroupDescribe, and hangs up if that is too long for a string.
constexpr size_t longest_described_id = 32'000;

std::vector<const char*> c_strings(const std::set<std::string>& names) {
  std::vector<const char*> pointers;
  pointers.reserve(names.size());
  for (const std::string& name : names) pointers.push_back(name.c_str());
  return pointers;
}

Rights rights_in(std::span<const rd_kafka_AclOperation_t> operations) {
  Rights rights;
  for (const rd_kafka_AclOperation_t one : operations) rights.emplace(rd_kafka_AclOperation_name(one));
  return rights;
}

}  // namespace

Result<std::map<std::string, Rights>> rights_on_groups(Client& client, const std::set<std::string>& groups) {
  std::map<std::string, Rights> rights;
  std::vector<const char*> ids = c_strings(groups);
  std::erase_if(ids, [](std::string_view id) { return id.size() > longest_described_id; });
  if (ids.empty()) return rights;
  const Result<Event> event = call(client, call_timeout, [&](auto* handle, auto* options, auto* queue) {
    rd_kafka_AdminOptions_set_include_authorized_operations(options, 1);
    rd_kafka_DescribeConsumerGroups(handle, ids.data(), ids.size(), options, queue);
  });
  if (!event) return std::unexpected(event.error());
  for (const auto* group : items(rd_kafka_DescribeConsumerGroups_result_groups, event->get())) {
    const rd_kafka_resp_err_t code = rd_kafka_error_code(rd_kafka_ConsumerGroupDescription_error(group));
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) continue;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED) {
      return std::unexpected(failure(code));
    }
    rights[rd_kafka_ConsumerGroupDescription_group_id(group)] =
        rights_in(items(rd_kafka_ConsumerGroupDescription_authorized_operations, group));
  }
  return rights;
}

Result<std::map<std::string, Rights>> rights_on_topics(Client& client, const std::set<std::string>& topics) {
  std::map<std::string, Rights> rights;
  if (topics.empty()) return rights;
  const Result<Event> event = call_describe_topics(client, c_strings(topics), WithRights::yes);
  if (!event) return std::unexpected(event.error());
  for (const auto* topic : items(rd_kafka_DescribeTopics_result_topics, event->get())) {
    const rd_kafka_resp_err_t code = rd_kafka_error_code(rd_kafka_TopicDescription_error(topic));
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) continue;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
      return std::unexpected(failure(code));
    }
    rights[rd_kafka_TopicDescription_name(topic)] =
        rights_in(items(rd_kafka_TopicDescription_authorized_operations, topic));
  }
  return rights;
}

Result<std::set<std::string>> visible_topics(Client& client) {
  const rd_kafka_metadata_t* found = nullptr;
  const rd_kafka_resp_err_t code = rd_kafka_metadata(Calls::handle_of(client).get(), /*all_topics=*/1, nullptr, &found,
                                                     std::chrono::milliseconds(call_timeout).count());
  const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(found);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return std::unexpected(failure(code));
  std::set<std::string> names;
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) names.emplace(topic.topic);
  return names;
}

Result<bool> may_create_topic(Client& client, const std::string& topic) {
  const Result<rd_kafka_resp_err_t> answer = call_create_topic(client, topic, 1, Creation::trial);
  if (!answer) return std::unexpected(answer.error());
  // Brokers authorize before they look at anything else.
  return *answer != RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
}

}  // namespace dogear::cluster
