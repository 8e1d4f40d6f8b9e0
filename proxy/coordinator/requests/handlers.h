// Each handler ends by replying.
#pragma once

#include "protocol/messages/consumer_group.h"
#include "protocol/messages/group_admin.h"
#include "protocol/messages/membership.h"
#include "protocol/messages/offsets.h"
#include "protocol/messages/txn_offset_commit.h"
#include "proxy/coordinator/requests/request_context.h"

namespace dogear::coordinator {

// membership.cpp
Task<> serve(RequestContext& context, protocol::JoinGroupRequest request);
Task<> serve(RequestContext& context, protocol::SyncGroupRequest request);
Task<> serve(RequestContext& context, protocol::HeartbeatRequest request);
Task<> serve(RequestContext& context, protocol::LeaveGroupRequest request);

// heartbeats.cpp
Task<> serve(RequestContext& context, protocol::ConsumerGroupHeartbeatRequest request);
Task<> serve(RequestContext& context, protocol::ShareGroupHeartbeatRequest request);
Task<> serve(RequestContext& context, protocol::StreamsGroupHeartbeatRequest request);

// offset_commit.cpp, transactions.cpp, offset_fetch.cpp
Task<> serve(RequestContext& context, protocol::OffsetCommitRequest request);
Task<> serve(RequestContext& context, protocol::TxnOffsetCommitRequest request);
Task<> serve(RequestContext& context, protocol::OffsetFetchRequest request);

// listing.cpp
Task<> serve(RequestContext& context, protocol::DescribeGroupsRequest request);
Task<> serve(RequestContext& context, protocol::ListGroupsRequest request);
Task<> serve(RequestContext& context, protocol::ConsumerGroupDescribeRequest request);

// deletion.cpp
Task<> serve(RequestContext& context, protocol::DeleteGroupsRequest request);
Task<> serve(RequestContext& context, protocol::OffsetDeleteRequest request);

}  // namespace dogear::coordinator
