
#include "protocol/wire.h"
#include "proxy/cluster/rdkafka/calls.h"

namespace dogear::cluster {
namespace {

// librdkafka searches its lists one element at a time.
constexpr int partitions_per_call = 1000;

Uuid uuid_of(const rd_kafka_Uuid_t* id) {
  protocol::Buffer bytes;
  protocol::Writer writer(bytes);
  writer(rd_kafka_Uuid_most_significant_bits(id));
  writer(rd_kafka_Uuid_least_significant_bits(id));
  return protocol::decode<Uuid>(bytes.view(), {});
}

TopicFacts facts_of(const rd_kafka_TopicDescription_t* topic) {
  const auto partitions = items(rd_kafka_TopicDescription_partitions, topic);
  TopicFacts facts{uuid_of(rd_kafka_TopicDescription_topic_id(topic)), std::vector<bool>(partitions.size())};
  for (const auto* partition : partitions) {
    const auto index = static_cast<size_t>(rd_kafka_TopicPartitionInfo_partition(partition));
    const rd_kafka_Node_t* leader = rd_kafka_TopicPartitionInfo_leader(partition);
    if (index < partitions.size()) facts.has_leader[index] = leader != nullptr && rd_kafka_Node_id(leader) >= 0;
  }
  return facts;
}

}  // namespace

Result<std::map<std::string, std::optional<TopicFacts>>> Client::describe_topics(const std::set<std::string>& names) {
  std::map<std::string, std::optional<TopicFacts>> topics;
  std::vector<const char*> pointers;
  for (const std::string& name : names) {
    // librdkafka refuses the whole call for one of these, and members can put anything into an assignment.
    if (name.empty() || name.contains('\0')) {
      topics[name] = std::nullopt;
    } else {
      pointers.push_back(name.c_str());
    }
  }
  if (pointers.empty()) return topics;
  const Result<Event> event = call_describe_topics(*this, std::move(pointers), WithRights::no);
  if (!event) return std::unexpected(event.error());

  for (const auto* topic : items(rd_kafka_DescribeTopics_result_topics, event->get())) {
    const rd_kafka_resp_err_t code = rd_kafka_error_code(rd_kafka_TopicDescription_error(topic));
    const char* name = rd_kafka_TopicDescription_name(topic);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) topics[name] = facts_of(topic);
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) topics[name] = std::nullopt;
  }
  return topics;
}

Result<std::map<TopicPartition, FoundOffset>> Client::find_offsets(const std::map<TopicPartition, int64_t>& times) {
  Calls calls(*this, call_timeout);
  for (auto next = times.begin(); next != times.end();) {
    const PartitionList list(rd_kafka_topic_partition_list_new(0));
    for (; next != times.end() && list->cnt < partitions_per_call; ++next) {
      rd_kafka_topic_partition_list_add(list.get(), next->first.first.c_str(), next->first.second)->offset =
          next->second;
    }
    calls.start(
        [&](auto* handle, auto* options, auto* queue) { rd_kafka_ListOffsets(handle, list.get(), options, queue); });
  }
  std::map<TopicPartition, FoundOffset> found;
  for (const Result<Event>& event : calls.finish()) {
    if (!event) return std::unexpected(event.error());
    for (const auto* info : items(rd_kafka_ListOffsets_result_infos, event->get())) {
      const rd_kafka_topic_partition_t* one = rd_kafka_ListOffsetsResultInfo_topic_partition(info);
      if (one->err != RD_KAFKA_RESP_ERR_NO_ERROR) continue;
      found[{one->topic, one->partition}] = {one->offset, rd_kafka_ListOffsetsResultInfo_timestamp(info),
                                             rd_kafka_topic_partition_get_leader_epoch(one)};
    }
  }
  return found;
}

}  // namespace dogear::cluster
