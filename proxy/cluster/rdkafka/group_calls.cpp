#include "proxy/cluster/rdkafka/group_calls.h"

#include <fmt/core.h>

#include "protocol/text.h"

namespace dogear::cluster {

std::span<const rd_kafka_topic_partition_t> elements(const rd_kafka_topic_partition_list_t* list) {
  return list != nullptr ? std::span(list->elems, list->cnt) : std::span<rd_kafka_topic_partition_t>{};
}

void add_offset(const PartitionList& list, const std::string& topic,
                const protocol::OffsetFetchResponse::Partition& partition) {
  auto* element = rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition.index);
  element->offset = partition.offset;
  rd_kafka_topic_partition_set_leader_epoch(element, partition.leader_epoch);
  if (!partition.metadata || partition.metadata->empty()) return;
  const std::string& metadata = *partition.metadata;
  element->metadata = rd_kafka_mem_malloc(nullptr, metadata.size());  // the list frees it
  element->metadata_size = metadata.copy(static_cast<char*>(element->metadata), metadata.size());
}

Result<std::span<const rd_kafka_topic_partition_t>> partitions_in(const Result<Event>& event, GroupResults groups_of) {
  if (!event) return std::unexpected(event.error());
  const auto groups = items(groups_of, event->get());
  if (groups.size() != 1) return std::unexpected(Failure{.message = "the cluster's answer has no group"});
  if (const rd_kafka_error_t* error = rd_kafka_group_result_error(groups.front())) {
    return std::unexpected(failure(rd_kafka_error_code(error), rd_kafka_error_string(error)));
  }
  return elements(rd_kafka_group_result_partitions(groups.front()));
}

Failure failure_of(const rd_kafka_topic_partition_t& partition) {
  Failure cause = failure(partition.err);
  cause.message = fmt::format("partition {} of topic {}: {}", partition.partition, protocol::quoted(partition.topic),
                              cause.message);
  return cause;
}

bool coordinator_has_moved(const Result<Event>& event, GroupResults groups_of) {
  const auto partitions = partitions_in(event, groups_of);
  if (!partitions) return partitions.error().error == Error::not_coordinator;
  return std::ranges::any_of(*partitions, [](const auto& one) { return one.err == RD_KAFKA_RESP_ERR_NOT_COORDINATOR; });
}

}  // namespace dogear::cluster
