#include "proxy/relay/peers/router.h"

#include <fmt/core.h>

#include "protocol/messages/consumer_group.h"
#include "protocol/messages/group_admin.h"
#include "protocol/messages/offsets.h"

namespace dogear::relay {

using namespace protocol;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

namespace {

// Every request about one group begins with its id, but for a transaction's.
GroupId group_of(const RequestFrame& request) {
  Reader reader(request.body, request.head.format());
  if (request.head.key == ApiKey::txn_offset_commit) reader.read<std::string_view>();
  return reader.read<GroupId>();
}

int32_t partition_of(const GroupId& id, const shards::Shards& shards) { return shards.partition_of(id); }
int32_t partition_of(const OffsetFetchRequest::Group& group, const shards::Shards& shards) {
  return shards.partition_of(group.id);
}

template <class Request>
std::vector<int32_t> partitions_of(const Request& request, const shards::Shards& shards) {
  std::vector<int32_t> partitions;
  if constexpr (requires { request.groups; }) {
    for (const auto& group : request.groups) partitions.push_back(partition_of(group, shards));
    std::ranges::sort(partitions);
    partitions.erase(std::ranges::unique(partitions).begin(), partitions.end());
  } else {
    partitions = shards.all_partitions();
  }
  return partitions;
}

template <class Request>
Request part_of(Request request, const std::vector<int32_t>& partitions, const shards::Shards& shards) {
  if constexpr (requires { request.groups; }) {
    std::erase_if(request.groups, [&](const auto& group) {
      return !std::ranges::binary_search(partitions, partition_of(group, shards));
    });
  }
  return request;
}

template <class Response>
void merge(Response& whole, Response part) {
  whole.throttle = std::max(whole.throttle, part.throttle);
  if constexpr (requires { whole.error; }) {
    if (whole.error == Error::none) whole.error = part.error;
    if (whole.error != Error::none) return whole.groups.clear();
  }
  std::ranges::move(part.groups, std::back_inserter(whole.groups));
}

}  // namespace

Router::Router(Connection& client, BrokerLine& broker, const std::string& host, const Login& login)
    : client_(client),
      broker_(broker),
      host_(host),
      login_(login),
      shards_(client.worker().services().shards),
      directory_(client.worker().services().peers->directory) {}

Task<bool> Router::pass_on(std::string_view frame) {
  const RequestFrame request = split_request(frame);
  switch (request.head.key) {
    case ApiKey::offset_fetch:
      co_return co_await pass_on_batch<OffsetFetchRequest>(frame);
    case ApiKey::describe_groups:
      co_return co_await pass_on_batch<DescribeGroupsRequest>(frame);
    case ApiKey::consumer_group_describe:
      co_return co_await pass_on_batch<ConsumerGroupDescribeRequest>(frame);
    case ApiKey::delete_groups:
      co_return co_await pass_on_batch<DeleteGroupsRequest>(frame);
    case ApiKey::list_groups:
      co_return co_await pass_on_batch<ListGroupsRequest>(frame);
    default:
      break;
  }

  const int32_t partition = shards_.partition_of(group_of(request));
  if (shards_.serves(partition)) co_return false;
  std::optional<std::string> owner = directory_.owner_of(partition);
  if (!owner || last_ == nullptr || tunnel_to(*owner) != last_) {
    owner = (co_await find_owners(std::vector{partition})).begin()->first;
    if (owner == directory_.own_address()) co_return false;
    co_await switch_to(*owner);
  }
  refuse_if_stale();
  co_await last_->pass(frame, partition);
  co_return true;
}

// This instance's own part goes through a tunnel too, which gives its answer back like the others'.
template <class Request>
Task<bool> Router::pass_on_batch(std::string_view frame) {
  const RequestFrame asked = split_request(frame);
  const auto request = decode<Request>(asked.body, asked.head.format());
  const std::vector<int32_t> partitions = partitions_of(request, shards_);
  if (std::ranges::all_of(partitions, [&](int32_t one) { return shards_.serves(one); })) co_return false;

  const Shares shares = co_await find_owners(partitions);
  if (shares.size() == 1 && shares.contains(directory_.own_address())) co_return false;
  if (shares.size() == 1 && asked.head.key != ApiKey::list_groups) {
    co_await (co_await switch_to(shares.begin()->first))->pass(frame, partitions.front());
    co_return true;
  }
  typename Request::Response response;
  for (const auto& [address, share] : shares) {
    Buffer part;
    write_request(part, asked.head, asked.client_id, part_of(request, share, shards_));
    const std::string answer = co_await (co_await switch_to(address))->ask(part.view(), share);
    merge(response, read_response<typename Request::Response>(answer, asked.head));
  }
  write_response(client_.channel().output(), asked.head, response);
  co_return true;
}

// A client that got no answer from a frozen instance has gone on through another. What it left here would overwrite
// its later commits. That may be a connection's first group request, so connections opened just afterwards go too.
void Router::refuse_if_stale() const {
  if (directory_.log().frozen_since(began_ - 1s)) throw Disconnected("this instance was frozen");
}

// Between two owners the request waits, which a client prefers to any error.
Task<Router::Shares> Router::find_owners(std::vector<int32_t> partitions) {
  std::string failure = "no instance has taken it";
  for (const auto deadline = Clock::now() + takeover_time; Clock::now() < deadline;
       co_await client_.worker().loop().sleep(20ms)) {
    refuse_if_stale();
    std::optional<Shares> shares = directory_.shares_of(partitions);
    if (!shares) continue;
    if (shares->size() == 1 && shares->contains(directory_.own_address())) co_return std::move(*shares);
    auto next = shares->begin();
    try {
      for (; next != shares->end(); ++next) co_await open_tunnel(next->first);
      co_return std::move(*shares);
    } catch (const std::runtime_error& error) {
      failure = fmt::format("the instance at {}: {}", next->first, error.what());
    }
  }
  throw std::runtime_error("a group's owner cannot be reached: " + failure);
}

Task<> Router::open_tunnel(const std::string& address) {
  if (tunnel_to(address) != nullptr) co_return;
  co_await settle();
  last_ = nullptr;
  auto tunnel = std::make_unique<Tunnel>(client_, broker_, address);
  Introduction introduction{host_, broker_.broker(), broker_.apis().offers(), -1, directory_.own_address()};
  if (login_.expiry() != Clock::time_point::max())
    introduction.login_ms = std::max<int64_t>((login_.expiry() - Clock::now()) / 1ms, 0);
  co_await tunnel->open(introduction);
  client_.worker().dispose(std::exchange(tunnels_[address], std::move(tunnel)));
}

Tunnel* Router::tunnel_to(const std::string& address) {
  const auto found = tunnels_.find(address);
  return found == tunnels_.end() || found->second->broken() ? nullptr : found->second.get();
}

Task<Tunnel*> Router::switch_to(const std::string& address) {
  Tunnel* tunnel = tunnels_.at(address).get();
  if (tunnel != last_) co_await settle();
  co_return last_ = tunnel;
}

void Router::flush() {
  if (last_ != nullptr) last_->flush();
}

}  // namespace dogear::relay
