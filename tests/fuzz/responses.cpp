// The input is the first 12 bytes of a request's frame, then a broker's response to it.
#include <spdlog/spdlog.h>

#include "protocol/messages/consumer_group.h"
#include "protocol/messages/consumer_protocol.h"
#include "protocol/messages/group_admin.h"
#include "protocol/messages/membership.h"
#include "protocol/messages/sasl.h"
#include "protocol/messages/txn_offset_commit.h"
#include "proxy/groups/common/witness.h"
#include "proxy/relay/rewrite.h"

namespace dogear {
namespace {

using namespace protocol;

// Most of what dogear reads from a broker it also passes on.
template <class Response>
void pass_on(ApiKey key, std::string_view frame, const RequestHead& request) {
  if (request.key != key) return;
  auto response = read_response<Response>(frame, request);
  if constexpr (std::same_as<Response, OffsetFetchResponse>) {
    for (auto& group : response.groups) groups::strip_witnesses(group.topics);
  }
  if constexpr (std::same_as<Response, DescribeGroupsResponse>) {
    for (const auto& group : response.groups) {
      for (const auto& member : group.members) {
        if (!member.metadata.data.empty()) decode<SubscribedTopics>(member.metadata.data, {});
        if (!member.assignment.data.empty()) decode<AssignedPartitions>(member.assignment.data, {});
      }
    }
  }
  Buffer output;
  write_response(output, request, response);
}

void read(std::string_view frame, const RequestHead& request) {
  Buffer output;
  relay::Brokers brokers({.listen = {"127.0.0.1", 9092}, .advertise = {"proxy", 9092}},
                         [](BrokerId, const Endpoint& endpoint) { return endpoint.port; });
  coordinator::VersionTable table;
  if (relay::holds_addresses(request)) relay::rewrite_addresses(frame, request, brokers, output);
  if (request.key == ApiKey::api_versions) relay::rewrite_api_versions(frame, request, table, output);
  if (request.version == MetadataRequest::version) pass_on<MetadataResponse>(ApiKey::metadata, frame, request);

  pass_on<OffsetFetchResponse>(ApiKey::offset_fetch, frame, request);
  pass_on<OffsetDeleteResponse>(ApiKey::offset_delete, frame, request);
  pass_on<TxnOffsetCommitResponse>(ApiKey::txn_offset_commit, frame, request);
  pass_on<JoinGroupResponse>(ApiKey::join_group, frame, request);
  pass_on<HeartbeatResponse>(ApiKey::heartbeat, frame, request);
  pass_on<LeaveGroupResponse>(ApiKey::leave_group, frame, request);
  pass_on<DescribeGroupsResponse>(ApiKey::describe_groups, frame, request);
  pass_on<ListGroupsResponse>(ApiKey::list_groups, frame, request);
  pass_on<DeleteGroupsResponse>(ApiKey::delete_groups, frame, request);
  pass_on<ConsumerGroupHeartbeatResponse>(ApiKey::consumer_group_heartbeat, frame, request);
  pass_on<ConsumerGroupDescribeResponse>(ApiKey::consumer_group_describe, frame, request);
  pass_on<DescribedState>(ApiKey::share_group_describe, frame, request);
  pass_on<DescribedState>(ApiKey::streams_group_describe, frame, request);
  pass_on<SaslHandshakeResponse>(ApiKey::sasl_handshake, frame, request);
  pass_on<SaslAuthenticateResponse>(ApiKey::sasl_authenticate, frame, request);
}

}  // namespace
}  // namespace dogear

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace dogear::protocol;
  spdlog::set_level(spdlog::level::off);
  try {
    const std::string_view input(data, size);
    const RequestHead request = read_request_head(input);
    const Api* known = find_api(request.key);
    if (known != nullptr && known->versions.has(request.version))
      dogear::read(input.substr(size_prefix + RequestHead::size), request);
  } catch (const Malformed&) {  // NOLINT(bugprone-empty-catch): the connection would close
  }
  return 0;
}
