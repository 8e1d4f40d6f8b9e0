// Each handler ends by replying.
#pragma once

#include "protocol/messages/group_admin.h"
#include "protocol/messages/membership.h"
#include "protocol/messages/offsets.h"
#include "proxy/relay/local/local.h"

namespace dogear::relay {

// membership.cpp
Task<> serve(Local& local, protocol::JoinGroupRequest request);
Task<> serve(Local& local, protocol::SyncGroupRequest request);
Task<> serve(Local& local, protocol::HeartbeatRequest request);
Task<> serve(Local& local, protocol::LeaveGroupRequest request);

// offset_commit.cpp, offset_fetch.cpp
Task<> serve(Local& local, protocol::OffsetCommitRequest request);
Task<> serve(Local& local, protocol::OffsetFetchRequest request);

// group_admin.cpp
Task<> serve(Local& local, protocol::DescribeGroupsRequest request);
Task<> serve(Local& local, protocol::ListGroupsRequest request);

}  // namespace dogear::relay
