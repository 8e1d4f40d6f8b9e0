// Plays a client's frames on one group, with a made-up cluster behind it.
#pragma once

#include <functional>

#include "protocol/frame.h"
#include "protocol/messages/consumer_group.h"
#include "protocol/messages/produce.h"
#include "protocol/messages/sasl.h"
#include "protocol/text.h"
#include "proxy/groups/membership/consumer_heartbeat.h"
#include "proxy/groups/membership/member_requests.h"
#include "proxy/groups/offsets/offset_rules.h"
#include "proxy/groups/offsets/removal.h"
#include "proxy/groups/ownership/ownership.h"
#include "proxy/groups/partition/partition_groups.h"
#include "proxy/groups/transactions/transactions.h"
#include "tests/unit/numbered_uuid.h"

namespace dogear::fuzz {

using namespace protocol;
using namespace groups;

template <class Response>
Response shaped_like(const auto& request) {
  Response response;
  for (const auto& topic : request.topics) {
    auto& outcomes = response.topics.emplace_back(topic.name).partitions;
    for (const auto& one : topic.partitions) {
      if constexpr (requires { one.index; }) {
        outcomes.push_back({one.index});
      } else {
        outcomes.push_back({one});
      }
    }
  }
  return response;
}

// One of the first ids that either kind of group hands out.
inline MemberId known_id(char choice) {
  const Uuid id = numbered_uuid(choice & 7);
  return (choice & 8) == 0 ? MemberId{"m-" + to_hex(id)} : short_member_id(id);
}

class Player {
 public:
  // Drawing member ids from a few lets random requests meet the members that earlier ones made.
  enum class Ids { as_given, from_a_few };
  using Keep = std::function<void(const storage::Change&)>;

  Player(GroupId id, Settings settings, Ids ids, Keep keep)
      : id_(std::move(id)), settings_(std::move(settings)), ids_(ids), keep_(std::move(keep)) {
    run([](StepContext& step, Group& group) { group.write_ownership(step, {.local = true}); });
    coordinator_.start(step_);
  }

  // False if the connection would close.
  bool play(std::string_view frame) {
    bool well_formed = true;
    run([&](StepContext&, Group& group) {
      try {
        if (find_api(read_request_head(frame).key) == nullptr) return;
        frame_ = split_request(frame);
        if (api(frame_.head.key).versions.has(frame_.head.version)) serve(group);
      } catch (const Malformed&) {
        well_formed = false;
      }
    });
    wait(std::chrono::seconds{frame_.head.correlation & 63});
    return well_formed;
  }

  void run(const std::function<void(StepContext&, Group&)>& action) {
    coordinator_.with(id_, [&](Group& group) { action(step_, group); });
    end_step();
  }

  void wait(std::chrono::seconds time) {
    step_.now += time;
    step_.wall_clock += time;
    coordinator_.tick(step_);
    end_step();
  }

 private:
  void end_step() {
    coordinator_.update_timelines(step_);
    for (const Reply& reply : effects_.replies) {
      if (const auto* joined = std::get_if<JoinGroupResponse>(&reply.response)) encode(*joined, {9, true});
      if (const auto* synced = std::get_if<SyncGroupResponse>(&reply.response)) encode(*synced, {5, true});
    }
    if (!effects_.change.empty()) keep_(effects_.change);
    effects_ = {};
  }

  std::string client_id() const { return ids_ == Ids::from_a_few ? "m" : std::string(frame_.client_id); }

  template <class Request>
  Request read() const {
    auto request = decode<Request>(frame_.body, frame_.head.format());
    if constexpr (requires { request.member.text; }) {
      if (ids_ == Ids::from_a_few && !request.member.empty()) request.member = known_id(request.member.text.back());
    }
    return request;
  }

  void serve(Group& group) {
    const Version version = frame_.head.version;
    const RequestId id{++requests_};
    switch (frame_.head.key) {
      case ApiKey::join_group:
        return join_group(group, read<JoinGroupRequest>(), id);
      case ApiKey::consumer_group_heartbeat:
        return consumer_heartbeat(group, read<ConsumerGroupHeartbeatRequest>());
      case ApiKey::consumer_group_describe:
        read<ConsumerGroupDescribeRequest>();
        return answer(ConsumerGroupDescribeResponse{.groups = {describe_consumers(step_, group)}});
      case ApiKey::sync_group:
        return groups::sync(step_, group, read<SyncGroupRequest>(), id);
      case ApiKey::heartbeat:
        return classic_heartbeat(group, read<HeartbeatRequest>());
      case ApiKey::leave_group:
        return answer(leave(step_, group, read<LeaveGroupRequest>()));
      case ApiKey::offset_commit:
        return commit_offsets(group, read<OffsetCommitRequest>());
      case ApiKey::txn_offset_commit:
        return stage_offsets(group, read<TxnOffsetCommitRequest>());
      case ApiKey::offset_fetch:
        return fetch_offsets(group, read<OffsetFetchRequest>());
      case ApiKey::offset_delete:
        return remove_offsets(group, read<OffsetDeleteRequest>());
      case ApiKey::describe_groups:
        read<DescribeGroupsRequest>();
        return answer(DescribeGroupsResponse{.groups = {describe(group, version)}});
      case ApiKey::list_groups:
        return (void)list(group, read<ListGroupsRequest>());
      case ApiKey::delete_groups:
        read<DeleteGroupsRequest>();
        return (void)delete_group(step_, group);
      default:
        return only_decode();
    }
  }

  void only_decode() const {
    const ApiKey key = frame_.head.key;
    if (key == ApiKey::produce) read<ProduceRequestStart>();
    if (key == ApiKey::sasl_handshake) read<SaslHandshakeRequest>();
    if (key == ApiKey::share_group_heartbeat) read<ShareGroupHeartbeatRequest>();
    if (key == ApiKey::streams_group_heartbeat) read<StreamsGroupHeartbeatRequest>();
  }

  // The correlation id decides whether topics exist, have been recreated or have grown. A pattern matches itself.
  MetadataSnapshot look_up(MetadataQuery query) {
    const auto dice = static_cast<uint32_t>(frame_.head.correlation) >> 6;
    MetadataSnapshot snapshot{.asked = step_.now, .regex = query.regex};
    if (!query.regex.empty()) snapshot.matches = {query.topics.emplace_back(query.regex)};
    for (const std::string& name : query.topics) {
      const auto number = static_cast<int32_t>(topic_numbers_.try_emplace(name, topic_numbers_.size()).first->second);
      const Uuid id{{static_cast<char>(number), static_cast<char>(number >> 8), static_cast<char>(number >> 16),
                     static_cast<char>(dice & 1), 0, 0, 0, 0, 1}};
      if (name.size() % 4 == 3) continue;  // hidden from this client
      auto& shape = snapshot.topics[name];
      if ((dice & 2) == 0) shape = TopicShape{id, 3 + static_cast<int32_t>((dice >> 2) & 3)};
    }
    if (query.settings) snapshot.settings.emplace();
    return snapshot;
  }

  void join_group(Group& group, const JoinGroupRequest& request, RequestId id) {
    const Joiner joiner{id, frame_.head.version, client_id(), "/host", numbered_uuid(joins_++)};
    join(step_, group, request, joiner, look_up(metadata_query_for(step_, group, request)));
  }

  void classic_heartbeat(Group& group, const HeartbeatRequest& request) {
    answer(heartbeat(step_, group, request));
    const MetadataQuery query = metadata_query_for(step_, group, request.member);
    if (!query.empty()) learn(step_, group, request.member, look_up(query));
  }

  void consumer_heartbeat(Group& group, const ConsumerGroupHeartbeatRequest& request) {
    MetadataQuery query = metadata_query_for(step_, group, request);
    if (request.topics) query.topics.insert(query.topics.end(), request.topics->begin(), request.topics->end());
    const Joiner joiner{{}, frame_.head.version, client_id(), "/host", numbered_uuid(joins_++)};
    answer(heartbeat(step_, group, request, joiner, look_up(std::move(query))));
  }

  void commit_offsets(Group& group, const OffsetCommitRequest& request) {
    auto response = shaped_like<OffsetCommitResponse>(request);
    commit(step_, group, request, frame_.head.version, response);
    answer(response);
  }

  void stage_offsets(Group& group, const TxnOffsetCommitRequest& request) {
    auto response = shaped_like<TxnOffsetCommitResponse>(request);
    if (const auto witness = begin_witness(step_, group, request, frame_.head.version, response)) {
      answer(witness->request);
      mark_pending(step_, group, request, frame_.head.version, witness->number, response);
      end_witness(group);
    }
    answer(response);
  }

  static void fetch_offsets(const Group& group, const OffsetFetchRequest& request) {
    for (const auto& asked : request.groups) {
      if (!asked.topics) continue;
      for (const auto& topic : *asked.topics)
        fetch(group, {topic.name, &topic.id, &topic.partitions, request.require_stable, size_t{16} << 20});
    }
  }

  void remove_offsets(Group& group, const OffsetDeleteRequest& request) {
    auto response = shaped_like<OffsetDeleteResponse>(request);
    delete_offsets(step_, group, response);
    answer(response);
  }

  void answer(const auto& message) const { encode(message, frame_.head.format()); }

  const GroupId id_;
  const Settings settings_;
  const Ids ids_;
  const Keep keep_;
  Effects effects_;
  StepContext step_{Instant{std::chrono::hours{1}}, Timestamp{std::chrono::days{20'000}}, settings_, effects_};
  PartitionGroups coordinator_;
  RequestFrame frame_;
  std::map<std::string, size_t> topic_numbers_;
  uint64_t requests_ = 0;
  int joins_ = 0;
};

}  // namespace dogear::fuzz
