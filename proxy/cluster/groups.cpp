#include "proxy/cluster/groups.h"

#include <algorithm>
#include <cstdlib>

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/cluster/calls.h"

namespace dogear::cluster {

using namespace std::chrono_literals;

namespace {

std::span<const rd_kafka_topic_partition_t> elements(const rd_kafka_topic_partition_list_t* list) {
  return list != nullptr ? std::span(list->elems, list->cnt) : std::span<rd_kafka_topic_partition_t>{};
}

PartitionList list_of(const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(0));
  for (const auto& topic : offsets) {
    for (const auto& partition : topic.partitions) {
      auto* element = rd_kafka_topic_partition_list_add(list.get(), topic.name.c_str(), partition.index);
      element->offset = partition.offset;
      rd_kafka_topic_partition_set_leader_epoch(element, partition.leader_epoch);
      const std::string metadata = partition.metadata.value_or("");
      if (metadata.empty()) continue;
      element->metadata = rd_kafka_mem_malloc(nullptr, metadata.size());  // the list frees it
      element->metadata_size = metadata.copy(static_cast<char*>(element->metadata), metadata.size());
    }
  }
  return list;
}

// The one group of a call's result, if neither it nor any of its partitions has an error.
Result<const rd_kafka_group_result_t*> sole_group(const Result<Event>& event, auto groups_of) {
  if (!event) return std::unexpected(event.error());
  const auto groups = items(groups_of, event->get());
  if (groups.size() != 1) return std::unexpected(Failure{.message = "the cluster's answer has no group"});
  if (const rd_kafka_error_t* error = rd_kafka_group_result_error(groups.front())) {
    return std::unexpected(failure(rd_kafka_error_code(error), rd_kafka_error_string(error)));
  }
  for (const auto& one : elements(rd_kafka_group_result_partitions(groups.front()))) {
    if (one.err == RD_KAFKA_RESP_ERR_NO_ERROR || one.err == RD_KAFKA_RESP_ERR_UNSTABLE_OFFSET_COMMIT) continue;
    Failure cause = failure(one.err);
    cause.message =
        fmt::format("partition {} of topic {}: {}", one.partition, protocol::quoted(one.topic), cause.message);
    return std::unexpected(std::move(cause));
  }
  return groups.front();
}

// librdkafka's group calls each take an array of one request, which `make` gives.
template <auto destroy>
std::vector<Result<Event>> call_each(Client& client, const auto& subjects, auto make, auto send, auto groups_of) {
  Calls calls(client, call_timeout);
  for (const auto& subject : subjects) {
    calls.start([&](auto* handle, auto* options, auto* queue) {
      auto* request = make(subject);
      send(handle, &request, 1, options, queue);
      destroy(request);
    });
  }
  std::vector<Result<Event>> events = calls.finish();
  const auto has_moved = [&](const Result<Event>& event) {
    const auto group = sole_group(event, groups_of);
    return !group && group.error().error == Error::not_coordinator;
  };
  if (std::ranges::any_of(events, has_moved)) calls.forget_coordinators();
  return events;
}

template <auto destroy>
std::vector<Result<void>> change_each(Client& client, const std::vector<GroupChange>& changes, auto make, auto send,
                                      auto groups_of, Error harmless) {
  std::vector<Result<void>> results;
  for (const Result<Event>& event : call_each<destroy>(client, changes, make, send, groups_of)) {
    const auto group = sole_group(event, groups_of);
    results.push_back(group || group.error().error == harmless ? Result<void>{} : std::unexpected(group.error()));
  }
  return results;
}

std::vector<Result<Offsets>> offsets_in(const std::vector<Result<Event>>& events) {
  std::vector<Result<Offsets>> results;
  for (const Result<Event>& event : events) {
    const auto group = sole_group(event, rd_kafka_ListConsumerGroupOffsets_result_groups);
    if (!group) {
      results.emplace_back(std::unexpect, group.error());
      continue;
    }
    Offsets& offsets = *results.emplace_back();
    for (const auto& one : elements(rd_kafka_group_result_partitions(*group))) {
      if (offsets.empty() || offsets.back().name != one.topic) offsets.push_back({one.topic});
      const auto* metadata = static_cast<const char*>(one.metadata);
      offsets.back().partitions.push_back({one.partition, one.offset == RD_KAFKA_OFFSET_INVALID ? -1 : one.offset,
                                           rd_kafka_topic_partition_get_leader_epoch(&one),
                                           metadata != nullptr ? std::string(metadata, one.metadata_size) : "",
                                           static_cast<Error>(one.err)});
    }
  }
  return results;
}

void list_stable(rd_kafka_t* handle, rd_kafka_ListConsumerGroupOffsets_t** requests, size_t count,
                 rd_kafka_AdminOptions_t* options, rd_kafka_queue_t* queue) {
  rd_kafka_error_destroy(rd_kafka_AdminOptions_set_require_stable_offsets(options, 1));
  rd_kafka_ListConsumerGroupOffsets(handle, requests, count, options, queue);
}

std::vector<Result<Offsets>> list_all_offsets(Client& client, std::span<const GroupId> groups, auto send) {
  const auto make = [](const GroupId& group) {
    return rd_kafka_ListConsumerGroupOffsets_new(group.text.c_str(), nullptr);
  };
  return offsets_in(call_each<rd_kafka_ListConsumerGroupOffsets_destroy>(
      client, groups, make, send, rd_kafka_ListConsumerGroupOffsets_result_groups));
}

bool has_unstable(const protocol::OffsetFetchResponse::Topic& topic) {
  return std::ranges::any_of(topic.partitions, [](const auto& one) { return one.error != Error::none; });
}

}  // namespace

// A coordinator that has just taken over answers a plain read from a high watermark that may lag behind acknowledged
// commits. A stable read waits for it to catch up, but hides what is under an open transaction.
std::vector<Result<Offsets>> read_offsets(Client& client, std::span<const GroupId> groups) {
  std::vector<Result<Offsets>> results = list_all_offsets(client, groups, list_stable);
  std::vector<GroupId> in_transactions;
  std::vector<size_t> indexes;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i] || std::ranges::none_of(*results[i], has_unstable)) continue;
    in_transactions.push_back(groups[i]);
    indexes.push_back(i);
  }
  for (size_t i = 0; auto& plain : list_all_offsets(client, in_transactions, rd_kafka_ListConsumerGroupOffsets))
    results[indexes[i++]] = std::move(plain);
  return results;
}

std::vector<Result<Offsets>> read_stable_offsets(Client& client, const std::vector<GroupChange>& wanted) {
  const auto make = [](const GroupChange& one) {
    return rd_kafka_ListConsumerGroupOffsets_new(one.group.text.c_str(), list_of(one.offsets).get());
  };
  return offsets_in(call_each<rd_kafka_ListConsumerGroupOffsets_destroy>(
      client, wanted, make, list_stable, rd_kafka_ListConsumerGroupOffsets_result_groups));
}

std::vector<Result<void>> write_offsets(Client& client, const std::vector<GroupChange>& changes) {
  const auto make = [](const GroupChange& change) {
    return rd_kafka_AlterConsumerGroupOffsets_new(change.group.text.c_str(), list_of(change.offsets).get());
  };
  return change_each<rd_kafka_AlterConsumerGroupOffsets_destroy>(
      client, changes, make, rd_kafka_AlterConsumerGroupOffsets, rd_kafka_AlterConsumerGroupOffsets_result_groups,
      Error::none);
}

std::vector<Result<void>> delete_offsets(Client& client, const std::vector<GroupChange>& changes) {
  const auto make = [](const GroupChange& change) {
    return rd_kafka_DeleteConsumerGroupOffsets_new(change.group.text.c_str(), list_of(change.offsets).get());
  };
  return change_each<rd_kafka_DeleteConsumerGroupOffsets_destroy>(
      client, changes, make, rd_kafka_DeleteConsumerGroupOffsets, rd_kafka_DeleteConsumerGroupOffsets_result_groups,
      Error::group_id_not_found);
}

std::vector<Result<void>> delete_groups(Client& client, const std::vector<GroupChange>& changes) {
  const auto make = [](const GroupChange& change) { return rd_kafka_DeleteGroup_new(change.group.text.c_str()); };
  return change_each<rd_kafka_DeleteGroup_destroy>(client, changes, make, rd_kafka_DeleteGroups,
                                                   rd_kafka_DeleteGroups_result_groups, Error::group_id_not_found);
}

Result<std::vector<ListedGroup>> list_groups(Client& client) {
  const Result<Event> event = call(client, call_timeout, rd_kafka_ListConsumerGroups);
  if (!event) return std::unexpected(event.error());
  if (const auto errors = items(rd_kafka_ListConsumerGroups_result_errors, event->get()); !errors.empty()) {
    return std::unexpected(failure(rd_kafka_error_code(errors.front()), rd_kafka_error_string(errors.front())));
  }
  std::vector<ListedGroup> groups;
  for (const auto* one : items(rd_kafka_ListConsumerGroups_result_valid, event->get())) {
    groups.push_back(
        {GroupId{rd_kafka_ConsumerGroupListing_group_id(one)},
         rd_kafka_consumer_group_state_name(rd_kafka_ConsumerGroupListing_state(one)),
         absl::AsciiStrToLower(rd_kafka_consumer_group_type_name(rd_kafka_ConsumerGroupListing_type(one)))});
  }
  return groups;
}

namespace {

DescribedGroup described_from(const rd_kafka_group_info& info, const std::map<GroupId, ListedGroup>& listed) {
  DescribedGroup described{{GroupId{info.group}, info.state, "classic"}, info.protocol_type, info.protocol};
  if (described.state == "Dead") {  // which is what DescribeGroups calls a group of any newer protocol
    const auto row = listed.find(described.id);
    const bool consumer = row != listed.end() && row->second.type == "consumer";
    described.state = consumer ? row->second.state : "Unknown";
    described.type = consumer ? "consumer" : "share or streams";
  }
  for (const rd_kafka_group_member_info& member : std::span(info.members, info.member_cnt)) {
    const auto* assignment = static_cast<const char*>(member.member_assignment);
    described.members.push_back(
        {MemberId{member.member_id},
         member.client_id,
         member.client_host,
         {assignment != nullptr ? std::string(assignment, member.member_assignment_size) : ""}});
  }
  return described;
}

// The older call is the only one that shows groups of any protocol type, such as Connect's. A null name asks for all.
Result<std::vector<DescribedGroup>> describe(Client& client, const char* name) {
  auto rows = list_groups(client);
  if (!rows) return std::unexpected(rows.error());
  std::map<GroupId, ListedGroup> listed;
  for (const ListedGroup& row : *rows) listed.emplace(row.id, row);

  const rd_kafka_group_list* found = nullptr;
  const auto code = rd_kafka_list_groups(Calls::handle_of(client).get(), name, &found, call_timeout / 1ms);
  const Owned<const rd_kafka_group_list, rd_kafka_group_list_destroy> owner(found);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return std::unexpected(failure(code));
  std::vector<DescribedGroup> groups;
  for (const rd_kafka_group_info& info : std::span(found->groups, found->group_cnt)) {
    if (info.err == RD_KAFKA_RESP_ERR_NO_ERROR) groups.push_back(described_from(info, listed));
    if (info.err != RD_KAFKA_RESP_ERR_NO_ERROR && name != nullptr) return std::unexpected(failure(info.err));
  }
  return groups;
}

}  // namespace

Result<std::vector<DescribedGroup>> describe_all_groups(Client& client) { return describe(client, nullptr); }

Result<std::optional<DescribedGroup>> describe_group(Client& client, const GroupId& group) {
  auto groups = describe(client, group.text.c_str());
  if (!groups) return std::unexpected(groups.error());
  return groups->empty() ? std::nullopt : std::optional{std::move(groups->front())};
}

}  // namespace dogear::cluster
