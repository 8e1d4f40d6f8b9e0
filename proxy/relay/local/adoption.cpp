#include "proxy/relay/local/adoption.h"

#include "protocol/messages/consumer_group.h"
#include "proxy/relay/local/cure.h"

namespace dogear::relay {

using namespace protocol;

namespace {

template <class T>
using Or = std::expected<T, Obstacle>;

// What one of the newer describe APIs says.
enum class Sighting { unsupported, none, found, denied, unclear };

Sighting sighting_in(const auto& described, const GroupId& id) {
  if (described.groups.size() != 1) return Sighting::unclear;
  if (says_no_such_group(described.groups.front().error, id)) return Sighting::none;
  switch (described.groups.front().error) {
    case Error::none:
      return Sighting::found;
    case Error::invalid_group_id:
      return Sighting::none;
    case Error::unsupported_version:
      return Sighting::unsupported;
    case Error::group_authorization_failed:
    case Error::topic_authorization_failed:  // which its members subscribe to
      return Sighting::denied;
    default:
      return Sighting::unclear;
  }
}

template <ApiKey key>
Task<Sighting> look_for(Local& local, const GroupId& id) {
  const Versions offered = local.probes.upstream.apis().of(key);
  if (offered.empty()) co_return Sighting::unsupported;
  co_return sighting_in(co_await local.probes.call(DescribeRequest<key, DescribedState>{{id}}, offered.oldest), id);
}

// DescribeGroups calls a group of any newer protocol Dead, so it takes all four to know that there is none.
Task<Or<groups::UpstreamGroup>> survey(Local& local, const GroupId& id) {
  auto asking_classic = local.probes.call(DescribeGroupsRequest{.groups = {id}}, 5);
  auto asking_consumers = describe_upstream_consumers(local, id);
  auto asking_share = look_for<ApiKey::share_group_describe>(local, id);
  auto asking_streams = look_for<ApiKey::streams_group_describe>(local, id);
  DescribeGroupsResponse described = co_await asking_classic;
  ConsumerGroupDescribeResponse consumers = co_await asking_consumers;
  const bool has_consumers = sighting_in(consumers, id) == Sighting::found;
  const std::array others{co_await asking_share, co_await asking_streams,
                          has_consumers ? Sighting::none : sighting_in(consumers, id)};

  if (described.groups.size() != 1) co_return std::unexpected(Obstacle::no_clear_answer);
  DescribeGroupsResponse::Group& classic = described.groups.front();
  if (classic.error == Error::group_authorization_failed) co_return std::unexpected(Obstacle::stays_upstream);
  if (classic.error != Error::none) co_return std::unexpected(Obstacle::no_clear_answer);
  for (const Sighting other : others) {
    if (other == Sighting::unclear) co_return std::unexpected(Obstacle::no_clear_answer);
    if (other != Sighting::none && other != Sighting::unsupported) co_return std::unexpected(Obstacle::stays_upstream);
  }
  groups::UpstreamGroup group{classic.state != "Dead" || has_consumers, std::move(classic)};
  if (has_consumers) group.consumers = std::move(consumers.groups.front());
  co_return group;
}

// LeaveGroup takes members of either protocol.
Task<bool> remove_members(Local& local, const GroupId& id, const auto& members) {
  LeaveGroupRequest request{.group = id};
  for (const auto& member : members) request.members.push_back({member.id, member.instance});
  co_return (co_await local.probes.call(request, 4)).error == Error::none;
}

Task<Or<groups::Offsets>> read_offsets(Local& local, const GroupId& id) {
  OffsetFetchResponse fetched =
      co_await local.probes.call(OffsetFetchRequest{{{.id = id}}, /*require_stable=*/true}, 8);
  if (fetched.groups.size() != 1 || fetched.groups.front().error != Error::none) {
    co_return std::unexpected(Obstacle::no_clear_answer);
  }
  groups::Offsets& offsets = fetched.groups.front().topics;
  const std::vector<Topic> topics = co_await local.topics.find(names_of(offsets), Topics::Age::fresh);
  for (size_t index = 0; index < topics.size(); ++index) {
    if (topics[index].error == try_again) co_return std::unexpected(Obstacle::no_clear_answer);
    offsets[index].id = topics[index].id;
    if (topics[index].error != Error::none) offsets[index].partitions.clear();
  }
  co_return std::move(offsets);
}

}  // namespace

Task<ConsumerGroupDescribeResponse> describe_upstream_consumers(Local& local, const GroupId& id) {
  const Versions offered = local.probes.upstream.apis().of(ApiKey::consumer_group_describe);
  ConsumerGroupDescribeResponse response{.groups = {{Error::unsupported_version}}};
  if (!offered.empty()) response = co_await local.probes.call(ConsumerGroupDescribeRequest{{id}}, offered.newest);
  local.has_consumer_protocol = sighting_in(response, id) != Sighting::unsupported;
  co_return response;
}

Task<Or<groups::UpstreamGroup>> prepare_adoption(Local& local, const GroupId& id) {
  Or<groups::UpstreamGroup> found = co_await survey(local, id);
  if (!found || !found->exists) co_return found;
  groups::UpstreamGroup& upstream = *found;

  if (upstream.has_members()) {
    const bool wanted =
        local.run(id, [&](groups::Turn& turn, groups::Group& group) { return may_take_over(turn, group, upstream); });
    if (!wanted) co_return std::unexpected(Obstacle::stays_upstream);
    const bool removed = co_await (upstream.consumers ? remove_members(local, id, upstream.consumers->members)
                                                      : remove_members(local, id, upstream.classic.members));
    if (!removed) co_return std::unexpected(Obstacle::no_clear_answer);
  }
  Or<groups::Offsets> offsets = co_await read_offsets(local, id);
  if (!offsets) co_return std::unexpected(offsets.error());
  upstream.offsets = std::move(*offsets);
  if (local.mirror && *local.has_consumer_protocol && !upstream.classic.protocol_type.empty()) {
    upstream.cured = co_await pass_consumer_through(local, id);
  }
  co_return std::move(upstream);
}

}  // namespace dogear::relay
