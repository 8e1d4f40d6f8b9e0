// Every API whose requests dogear decodes. Dispatch, routing between instances and fault rules all go by this table.
#pragma once

#include <array>
#include <tuple>

#include "protocol/frame.h"
#include "protocol/messages/cluster.h"
#include "protocol/messages/consumer_group.h"
#include "protocol/messages/group_admin.h"
#include "protocol/messages/membership.h"
#include "protocol/messages/offsets.h"
#include "protocol/messages/relayed.h"
#include "protocol/messages/txn_offset_commit.h"

namespace dogear::coordinator {

// Where a request names the groups that dogear must answer for, and so which instance gets it.
enum class GroupsIn {
  none,  // the request is always relayed
  first_field,
  second_field,
  list,  // `groups`, which is split between their owners
  all,   // every owner answers for its own
};

// How fault rules match an API's requests. A rule can answer with an error only if it sees the decoded body.
enum class FaultMatching {
  by_body,
  by_header,
  // Only by a rule that names this API. A rule for all APIs would otherwise keep its client from doing anything.
  by_body_if_named,
};

template <class Message, GroupsIn where, FaultMatching matching = FaultMatching::by_body>
struct ApiTraits {
  using Request = Message;
  static constexpr GroupsIn groups = where;
  static constexpr FaultMatching faults = matching;

  protocol::Versions answered;  // the others are relayed
};

constexpr auto api_traits = [] {
  using namespace protocol;
  using enum GroupsIn;
  return std::tuple{
      ApiTraits<OffsetCommitRequest, first_field>{since(1)},  // v0 keeps offsets in ZooKeeper
      ApiTraits<OffsetFetchRequest, list>{since(1)},
      ApiTraits<TxnOffsetCommitRequest, second_field>{},
      ApiTraits<HeartbeatRequest, first_field>{},
      ApiTraits<JoinGroupRequest, first_field>{},
      ApiTraits<SyncGroupRequest, first_field>{},
      ApiTraits<LeaveGroupRequest, first_field>{},
      ApiTraits<DescribeGroupsRequest, list>{},
      ApiTraits<ListGroupsRequest, all>{},
      ApiTraits<DeleteGroupsRequest, list>{},
      ApiTraits<OffsetDeleteRequest, first_field>{},
      ApiTraits<ConsumerGroupHeartbeatRequest, first_field>{},
      ApiTraits<ConsumerGroupDescribeRequest, list>{},
      ApiTraits<ShareGroupHeartbeatRequest, first_field, FaultMatching::by_header>{},
      ApiTraits<StreamsGroupHeartbeatRequest, first_field, FaultMatching::by_header>{},
      ApiTraits<FindCoordinatorRequest, none>{},
      ApiTraits<ProduceRequest, none>{},
      ApiTraits<FetchRequest, none>{},
      ApiTraits<ListOffsetsRequest, none>{},
      ApiTraits<InitProducerIdRequest, none>{},
      ApiTraits<AddOffsetsToTxnRequest, none>{},
      ApiTraits<EndTxnRequest, none>{},
      ApiTraits<AddPartitionsToTxnRequest, none, FaultMatching::by_body_if_named>{},
      ApiTraits<MetadataRequest, none, FaultMatching::by_body_if_named>{},
  };
}();

// A table to look up by API key, with what `row_for` makes of each API's traits. Other keys have an empty Row.
template <class Row>
constexpr auto table_by_api(auto row_for) {
  std::array<Row, protocol::api_key_count> rows{};
  std::apply([&]<class... Traits>(
                 Traits... traits) { ((rows[static_cast<size_t>(Traits::Request::key)] = row_for(traits)), ...); },
             api_traits);
  return rows;
}

// Whether a RequestHandler serves this API and version. The other requests are only relayed.
bool is_answered(const protocol::RequestHead& head);

}  // namespace dogear::coordinator
