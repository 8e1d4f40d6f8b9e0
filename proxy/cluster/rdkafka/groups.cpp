
#include <algorithm>

#include <absl/strings/ascii.h>

#include "proxy/cluster/rdkafka/group_calls.h"

namespace dogear::cluster {

using namespace std::chrono_literals;

namespace {

PartitionList list_of(const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(0));
  for (const auto& topic : offsets) {
    for (const auto& partition : topic.partitions) add_offset(list, topic.name, partition);
  }
  return list;
}

Result<Offsets> offsets_in(const Result<Event>& event) {
  const auto partitions = partitions_in(event, rd_kafka_ListConsumerGroupOffsets_result_groups);
  if (!partitions) return std::unexpected(partitions.error());
  Offsets offsets;
  for (const auto& one : *partitions) {
    if (one.err != RD_KAFKA_RESP_ERR_NO_ERROR && one.err != RD_KAFKA_RESP_ERR_UNSTABLE_OFFSET_COMMIT)
      return std::unexpected(failure_of(one));
    if (offsets.empty() || offsets.back().name != one.topic) offsets.push_back({one.topic});
    const auto* metadata = static_cast<const char*>(one.metadata);
    offsets.back().partitions.push_back({one.partition, one.offset == RD_KAFKA_OFFSET_INVALID ? -1 : one.offset,
                                         rd_kafka_topic_partition_get_leader_epoch(&one),
                                         metadata != nullptr ? std::string(metadata, one.metadata_size) : "",
                                         static_cast<Error>(one.err)});
  }
  return offsets;
}

std::vector<Result<Offsets>> offsets_in(const std::vector<Result<Event>>& events) {
  std::vector<Result<Offsets>> results;
  results.reserve(events.size());
  for (const Result<Event>& event : events) results.push_back(offsets_in(event));
  return results;
}

void list_stable(rd_kafka_t* handle, rd_kafka_ListConsumerGroupOffsets_t** requests, size_t count,
                 rd_kafka_AdminOptions_t* options, rd_kafka_queue_t* queue) {
  rd_kafka_error_destroy(rd_kafka_AdminOptions_set_require_stable_offsets(options, 1));
  rd_kafka_ListConsumerGroupOffsets(handle, requests, count, options, queue);
}

std::vector<Result<Offsets>> list_all_offsets(Client& client, std::span<const GroupId> groups, auto send,
                                              Patience patience) {
  const auto make = [](const GroupId& group) {
    return rd_kafka_ListConsumerGroupOffsets_new(group.text.c_str(), nullptr);
  };
  return offsets_in(call_each<rd_kafka_ListConsumerGroupOffsets_destroy>(
      client, groups, make, send, rd_kafka_ListConsumerGroupOffsets_result_groups, patience));
}

bool has_unstable(const protocol::OffsetFetchResponse::Topic& topic) {
  return std::ranges::any_of(topic.partitions, [](const auto& one) { return one.error != Error::none; });
}

}  // namespace

// A coordinator that has just taken over answers a plain read from a high watermark that may lag behind acknowledged
// commits. A stable read waits for it to catch up, but hides what is under an open transaction.
std::vector<Result<Offsets>> Client::read_offsets(std::span<const GroupId> groups, Patience patience) {
  std::vector<Result<Offsets>> results = list_all_offsets(*this, groups, list_stable, patience);
  std::vector<GroupId> in_transactions;
  std::vector<size_t> indexes;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i] || std::ranges::none_of(*results[i], has_unstable)) continue;
    in_transactions.push_back(groups[i]);
    indexes.push_back(i);
  }
  for (size_t i = 0;
       auto& plain : list_all_offsets(*this, in_transactions, rd_kafka_ListConsumerGroupOffsets, patience))
    results[indexes[i++]] = std::move(plain);
  return results;
}

std::vector<Result<Offsets>> Client::read_stable_offsets(const std::vector<GroupChange>& wanted, Patience patience) {
  const auto make = [](const GroupChange& one) {
    return rd_kafka_ListConsumerGroupOffsets_new(one.group.text.c_str(), list_of(one.offsets).get());
  };
  return offsets_in(call_each<rd_kafka_ListConsumerGroupOffsets_destroy>(
      *this, wanted, make, list_stable, rd_kafka_ListConsumerGroupOffsets_result_groups, patience));
}

Result<std::vector<ListedGroup>> Client::list_groups() {
  // librdkafka asks the brokers that it last heard of. And one that has just started lists no groups, without an error,
  // for as long as it lists no brokers.
  Result<Description> cluster = describe();
  if (!cluster) cluster = describe();  // its timeout is short, for a busy broker
  if (!cluster) return std::unexpected(cluster.error());

  const Result<Event> event = call(*this, call_timeout, rd_kafka_ListConsumerGroups);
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
Result<std::vector<DescribedGroup>> describe_groups(Client& client, const char* name) {
  auto rows = client.list_groups();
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
    const bool hidden = name == nullptr && info.err == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED;
    if (info.err != RD_KAFKA_RESP_ERR_NO_ERROR && !hidden) return std::unexpected(failure(info.err));
  }
  return groups;
}

}  // namespace

Result<std::vector<DescribedGroup>> Client::describe_all_groups() { return describe_groups(*this, nullptr); }

Result<std::optional<DescribedGroup>> Client::describe_group(const GroupId& group) {
  auto groups = describe_groups(*this, group.text.c_str());
  if (!groups) return std::unexpected(groups.error());
  return groups->empty() ? std::nullopt : std::optional{std::move(groups->front())};
}

}  // namespace dogear::cluster
