#include "proxy/relay/local/adoption.h"

#include "protocol/messages/consumer_group.h"
#include "proxy/relay/local/cure.h"

namespace dogear::relay {

using namespace protocol;

namespace {

template <class T>
using Or = std::expected<T, Obstacle>;

// What one of the newer describe APIs says.
enum class Sighting { unsupported, none, empty, live, denied, unclear };

template <ApiKey key>
Task<Sighting> look_for(Local& local, const GroupId& id) {
  const Versions offered = local.probes.upstream.apis().of(key);
  if (offered.empty()) co_return Sighting::unsupported;
  const DescribedState described =
      co_await local.probes.call(DescribeRequest<key, DescribedState>{{id}}, offered.oldest);
  if (described.groups.size() != 1) co_return Sighting::unclear;
  switch (described.groups.front().error) {
    case Error::none:
      co_return described.groups.front().state == "Empty" ? Sighting::empty : Sighting::live;
    case Error::group_id_not_found:
    case Error::invalid_group_id:
      co_return Sighting::none;
    case Error::unsupported_version:
      co_return Sighting::unsupported;
    case Error::group_authorization_failed:
    case Error::topic_authorization_failed:  // which its members subscribe to
      co_return Sighting::denied;
    default:
      co_return Sighting::unclear;
  }
}

struct Survey {
  groups::UpstreamGroup group;
  bool has_consumer_protocol = false;
};

// DescribeGroups calls a group of any newer protocol Dead, so it takes all four to know that there is none.
Task<Or<Survey>> survey(Local& local, const GroupId& id) {
  auto asking_classic = local.probes.call(DescribeGroupsRequest{.groups = {id}}, 5);
  auto asking_consumer = look_for<ApiKey::consumer_group_describe>(local, id);
  auto asking_share = look_for<ApiKey::share_group_describe>(local, id);
  auto asking_streams = look_for<ApiKey::streams_group_describe>(local, id);
  DescribeGroupsResponse described = co_await asking_classic;
  const Sighting consumer = co_await asking_consumer;
  const std::array others{co_await asking_share, co_await asking_streams,
                          consumer == Sighting::empty ? Sighting::none : consumer};

  if (described.groups.size() != 1) co_return std::unexpected(Obstacle::no_clear_answer);
  DescribeGroupsResponse::Group& classic = described.groups.front();
  if (classic.error == Error::group_authorization_failed) co_return std::unexpected(Obstacle::stays_upstream);
  if (classic.error != Error::none) co_return std::unexpected(Obstacle::no_clear_answer);
  for (const Sighting other : others) {
    if (other == Sighting::unclear) co_return std::unexpected(Obstacle::no_clear_answer);
    if (other != Sighting::none && other != Sighting::unsupported) co_return std::unexpected(Obstacle::stays_upstream);
  }
  const bool exists = classic.state != "Dead" || consumer == Sighting::empty;
  co_return Survey{{exists, std::move(classic)}, consumer != Sighting::unsupported};
}

Task<bool> remove_members(Local& local, const DescribeGroupsResponse::Group& group) {
  LeaveGroupRequest request{.group = group.id};
  for (const auto& member : group.members) request.members.push_back({member.id, member.instance});
  co_return (co_await local.probes.call(request, 4)).error == Error::none;
}

Task<Or<groups::Offsets>> read_offsets(Local& local, const GroupId& id) {
  OffsetFetchResponse fetched =
      co_await local.probes.call(OffsetFetchRequest{{{.id = id}}, /*require_stable=*/true}, 8);
  if (fetched.groups.size() != 1 || fetched.groups.front().error != Error::none) {
    co_return std::unexpected(Obstacle::no_clear_answer);
  }
  groups::Offsets& offsets = fetched.groups.front().topics;
  std::vector<Topics::Wanted> wanted;
  for (const auto& topic : offsets) wanted.push_back({&topic.name});
  const std::vector<Topic> topics = co_await local.topics.find(wanted, Topics::Age::fresh);
  for (size_t index = 0; index < topics.size(); ++index) {
    if (topics[index].error == try_again) co_return std::unexpected(Obstacle::no_clear_answer);
    offsets[index].id = topics[index].id;
    if (topics[index].error != Error::none) offsets[index].partitions.clear();
  }
  co_return std::move(offsets);
}

}  // namespace

Task<Or<groups::UpstreamGroup>> prepare_adoption(Local& local, const GroupId& id) {
  Or<Survey> found = co_await survey(local, id);
  if (!found) co_return std::unexpected(found.error());
  groups::UpstreamGroup& upstream = found->group;
  if (!upstream.exists) co_return std::move(upstream);

  if (upstream.classic.state != "Empty" && upstream.classic.state != "Dead") {
    const bool wanted =
        local.run(id, [&](groups::Turn&, groups::Group& group) { return may_take_over(group, upstream.classic); });
    if (!wanted) co_return std::unexpected(Obstacle::stays_upstream);
    if (!co_await remove_members(local, upstream.classic)) co_return std::unexpected(Obstacle::no_clear_answer);
  }
  Or<groups::Offsets> offsets = co_await read_offsets(local, id);
  if (!offsets) co_return std::unexpected(offsets.error());
  upstream.offsets = std::move(*offsets);
  if (local.mirror && found->has_consumer_protocol && !upstream.classic.protocol_type.empty()) {
    upstream.cured = co_await pass_consumer_through(local, id);
  }
  co_return std::move(upstream);
}

}  // namespace dogear::relay
