// The shape that librdkafka's calls to a group's coordinator share. For cluster/ alone.
#pragma once

#include <algorithm>

#include "proxy/cluster/rdkafka/calls.h"

namespace dogear::cluster {

using GroupResults = const rd_kafka_group_result_t** (*)(const rd_kafka_event_t*, size_t*);

std::span<const rd_kafka_topic_partition_t> elements(const rd_kafka_topic_partition_list_t* list);

void add_offset(const PartitionList& list, const std::string& topic,
                const protocol::OffsetFetchResponse::Partition& partition);

// The partitions in a call's result, unless the call or the whole group has an error.
Result<std::span<const rd_kafka_topic_partition_t>> partitions_in(const Result<Event>& event, GroupResults groups_of);

Failure failure_of(const rd_kafka_topic_partition_t& partition);

bool coordinator_has_moved(const Result<Event>& event, GroupResults groups_of);

// librdkafka's group calls each take an array of one request, which `make` gives.
template <auto destroy>
std::vector<Result<Event>> call_each(Client& client, const auto& subjects, auto make, auto send, GroupResults groups_of,
                                     Patience patience = Patience::usual) {
  Calls calls(client, call_timeout);
  for (const auto& subject : subjects) {
    calls.start([&](auto* handle, auto* options, auto* queue) {
      auto* request = make(subject);
      send(handle, &request, 1, options, queue);
      destroy(request);
    });
  }
  std::vector<Result<Event>> events = calls.finish(patience);
  if (std::ranges::any_of(events, [&](const Result<Event>& event) { return coordinator_has_moved(event, groups_of); }))
    calls.forget_coordinators();
  return events;
}

}  // namespace dogear::cluster
