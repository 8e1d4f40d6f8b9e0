#include "proxy/coordinator/requests/client_adoption.h"

#include "protocol/messages/consumer_group.h"
#include "proxy/coordinator/ownership/adoption_steps.h"
#include "proxy/coordinator/requests/upstream_expiry.h"

namespace dogear::coordinator {

using namespace protocol;

namespace {

// What one of the newer describe APIs says.
enum class DescribeResult { unsupported, none, found, denied, unclear };

DescribeResult result_of(const auto& described, const GroupId& id) {
  if (described.groups.size() != 1) return DescribeResult::unclear;
  if (says_no_such_group(described.groups.front().error, id)) return DescribeResult::none;
  switch (described.groups.front().error) {
    case Error::none:
      return DescribeResult::found;
    case Error::invalid_group_id:
      return DescribeResult::none;
    case Error::unsupported_version:
      return DescribeResult::unsupported;
    case Error::group_authorization_failed:
    case Error::topic_authorization_failed:  // which its members subscribe to
      return DescribeResult::denied;
    default:
      return DescribeResult::unclear;
  }
}

template <ApiKey key>
Task<DescribeResult> look_for(RequestContext& context, const GroupId& id) {
  const Versions offered = context.probes.upstream.apis().of(key);
  if (offered.empty()) co_return DescribeResult::unsupported;
  co_return result_of(co_await context.probes.call(DescribeRequest<key, DescribedState>{{id}}, offered.oldest), id);
}

void expect_clear(bool clear) {
  if (!clear) throw Refusal(Refusal::unavailable, "the group's coordinator gave no clear answer");
}

class ClientReader final : public UpstreamReader {
 public:
  ClientReader(RequestContext& context, const GroupId& id) : context_(context), id_(id) {}

  // DescribeGroups calls a group of any newer protocol Dead, so it takes all four APIs to know that there is none.
  Task<groups::UpstreamGroup> describe() override {
    auto asking_classic = context_.probes.call(DescribeGroupsRequest{.groups = {id_}}, probe_version::describe_groups);
    auto asking_consumers = describe_upstream_consumers(context_, id_);
    auto asking_share = look_for<ApiKey::share_group_describe>(context_, id_);
    auto asking_streams = look_for<ApiKey::streams_group_describe>(context_, id_);
    DescribeGroupsResponse described = co_await asking_classic;
    ConsumerGroupDescribeResponse consumers = co_await asking_consumers;
    const bool has_consumers = result_of(consumers, id_) == DescribeResult::found;
    const std::array others{co_await asking_share, co_await asking_streams,
                            has_consumers ? DescribeResult::none : result_of(consumers, id_)};

    expect_clear(described.groups.size() == 1);
    DescribeGroupsResponse::Group& classic = described.groups.front();
    if (classic.error == Error::group_authorization_failed)
      throw Refusal(Refusal::not_now, "the client may not describe it");
    expect_clear(classic.error == Error::none);
    for (const DescribeResult other : others) {
      expect_clear(other != DescribeResult::unclear);
      if (other != DescribeResult::none && other != DescribeResult::unsupported)
        throw Refusal(Refusal::not_now, "it may be of a protocol that only the cluster has");
    }
    groups::UpstreamGroup group{classic.state != "Dead" || has_consumers, std::move(classic)};
    if (has_consumers) group.consumers = std::move(consumers.groups.front());
    co_return group;
  }

  Task<Offsets> read_stable_offsets() override {
    return read_offsets_as_client(context_, id_, /*require_stable=*/true);
  }

  // This broker has just answered as the coordinator, so it is believed if it calls a topic unknown.
  Task<std::vector<std::optional<Uuid>>> topic_ids(const std::vector<std::string>& names) override {
    std::vector<std::optional<Uuid>> ids;
    for (const Topic& topic : co_await context_.topics.find(names, Topics::Age::fresh)) {
      expect_clear(topic.error != try_again);
      ids.push_back(topic.error == Error::none ? std::optional{topic.id} : std::nullopt);
    }
    co_return ids;
  }

  // LeaveGroup takes members of either protocol.
  Task<> remove_members(const groups::UpstreamGroup& group) override {
    LeaveGroupRequest request{.group = id_};
    const auto add = [&](const auto& members) {
      for (const auto& member : members) request.members.push_back({member.id, member.instance});
    };
    if (group.consumers) {
      add(group.consumers->members);
    } else {
      add(group.classic.members);
    }
    expect_clear((co_await context_.probes.call(request, probe_version::leave_group)).error == Error::none);
  }

  Task<bool> reset_expiry() override {
    if (!context_.mirror || !*context_.has_consumer_protocol) co_return false;
    co_return co_await join_and_leave_as_consumer(context_, id_);
  }

 private:
  RequestContext& context_;
  const GroupId& id_;
};

}  // namespace

Task<ConsumerGroupDescribeResponse> describe_upstream_consumers(RequestContext& context, const GroupId& id) {
  const Versions offered = context.probes.upstream.apis().of(ApiKey::consumer_group_describe);
  ConsumerGroupDescribeResponse response{.groups = {{Error::unsupported_version}}};
  if (!offered.empty()) response = co_await context.probes.call(ConsumerGroupDescribeRequest{{id}}, offered.newest);
  context.has_consumer_protocol = result_of(response, id) != DescribeResult::unsupported;
  co_return response;
}

Task<groups::UpstreamGroup> describe_as_client(RequestContext& context, const GroupId& id) {
  ClientReader reader(context, id);
  co_return co_await reader.describe();
}

Task<Offsets> read_offsets_as_client(RequestContext& context, const GroupId& id, bool require_stable) {
  OffsetFetchResponse fetched =
      co_await context.probes.call(OffsetFetchRequest{{{.id = id}}, require_stable}, probe_version::offset_fetch);
  expect_clear(fetched.groups.size() == 1 && fetched.groups.front().error == Error::none);
  co_return std::move(fetched.groups.front().topics);
}

Task<groups::UpstreamGroup> prepare_adoption_as_client(RequestContext& context, const GroupId& id) {
  ClientReader reader(context, id);
  co_return co_await prepare_adoption(context.access, reader, id);
}

}  // namespace dogear::coordinator
