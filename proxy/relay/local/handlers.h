// Each handler ends by replying.
#pragma once

#include "protocol/messages/consumer_group.h"
#include "protocol/messages/group_admin.h"
#include "protocol/messages/membership.h"
#include "protocol/messages/offsets.h"
#include "protocol/messages/txn_offset_commit.h"
#include "proxy/relay/local/local.h"

namespace dogear::relay {

// membership.cpp
Task<> serve(Local& local, protocol::JoinGroupRequest request);
Task<> serve(Local& local, protocol::SyncGroupRequest request);
Task<> serve(Local& local, protocol::HeartbeatRequest request);
Task<> serve(Local& local, protocol::LeaveGroupRequest request);

// heartbeats.cpp
Task<> serve(Local& local, protocol::ConsumerGroupHeartbeatRequest request);
Task<> serve(Local& local, protocol::ShareGroupHeartbeatRequest request);
Task<> serve(Local& local, protocol::StreamsGroupHeartbeatRequest request);

// offset_commit.cpp, transactions.cpp, offset_fetch.cpp
Task<> serve(Local& local, protocol::OffsetCommitRequest request);
Task<> serve(Local& local, protocol::TxnOffsetCommitRequest request);
Task<> serve(Local& local, protocol::OffsetFetchRequest request);

// listing.cpp
Task<> serve(Local& local, protocol::DescribeGroupsRequest request);
Task<> serve(Local& local, protocol::ListGroupsRequest request);
Task<> serve(Local& local, protocol::ConsumerGroupDescribeRequest request);

// deletion.cpp
Task<> serve(Local& local, protocol::DeleteGroupsRequest request);
Task<> serve(Local& local, protocol::OffsetDeleteRequest request);

}  // namespace dogear::relay
