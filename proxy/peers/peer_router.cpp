#include "proxy/peers/peer_router.h"

#include <fmt/core.h>

namespace dogear::peers {

using namespace protocol;
using namespace std::chrono_literals;
using coordinator::GroupsIn;

namespace {

int32_t partition_of(const GroupId& id, const coordinator::Coordinator& owner) { return owner.partition_of(id); }
int32_t partition_of(const OffsetFetchRequest::Group& group, const coordinator::Coordinator& owner) {
  return owner.partition_of(group.id);
}

template <class Request>
std::vector<int32_t> partitions_of(const Request& request, const coordinator::Coordinator& owner) {
  std::vector<int32_t> partitions;
  if constexpr (requires { request.groups; }) {
    for (const auto& group : request.groups) partitions.push_back(partition_of(group, owner));
    std::ranges::sort(partitions);
    partitions.erase(std::ranges::unique(partitions).begin(), partitions.end());
  } else {
    partitions = owner.all_partitions();
  }
  return partitions;
}

template <class Request>
Request part_of(Request request, const std::vector<int32_t>& partitions, const coordinator::Coordinator& owner) {
  if constexpr (requires { request.groups; }) {
    std::erase_if(request.groups, [&](const auto& group) {
      return !std::ranges::binary_search(partitions, partition_of(group, owner));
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

std::unique_ptr<relay::Router> Peers::route_for(relay::Connection& client, coordinator::BrokerConnection& broker,
                                                const std::string& host, const relay::Login& login) const {
  return std::make_unique<PeerRouter>(*this, client, broker, host, login);
}

PeerRouter::PeerRouter(const Peers& peers, relay::Connection& client, coordinator::BrokerConnection& broker,
                       const std::string& host, const relay::Login& login)
    : peers_(peers),
      client_(client),
      broker_(broker),
      host_(host),
      login_(login),
      coordinator_(client.worker().shared().coordinator) {}

template <GroupsIn field>
Task<bool> PeerRouter::pass_on_whole(std::string_view frame) {
  const RequestFrame request = split_request(frame);
  Reader reader(request.body, request.head.format());
  if (field == GroupsIn::second_field) reader.read<std::string_view>();
  const int32_t partition = coordinator_.partition_of(reader.read<GroupId>());
  if (coordinator_.serves(partition)) co_return false;
  std::optional<std::string> owner = directory_.owner_of(partition);
  if (!owner || last_ == nullptr || client_of(*owner) != last_) {
    owner = (co_await find_owners(std::vector{partition})).begin()->first;
    if (owner == directory_.own_address()) co_return false;
    co_await switch_to(*owner);
  }
  refuse_if_stale();
  co_await last_->pass(frame, partition);
  co_return true;
}

// This instance's own part goes over a link too, which gives its answer back like the others'.
template <class Request>
Task<bool> PeerRouter::pass_on_batch(std::string_view frame) {
  const RequestFrame asked = split_request(frame);
  const auto request = decode<Request>(asked.body, asked.head.format());
  const std::vector<int32_t> partitions = partitions_of(request, coordinator_);
  if (std::ranges::all_of(partitions, [&](int32_t one) { return coordinator_.serves(one); })) co_return false;

  const Shares shares = co_await find_owners(partitions);
  if (shares.size() == 1 && shares.contains(directory_.own_address())) co_return false;
  if (shares.size() == 1 && asked.head.key != ApiKey::list_groups) {
    co_await (co_await switch_to(shares.begin()->first))->pass(frame, partitions.front());
    co_return true;
  }
  typename Request::Response response;
  for (const auto& [address, share] : shares) {
    Buffer part;
    write_request(part, asked.head, asked.client_id, part_of(request, share, coordinator_));
    const std::string answer = co_await (co_await switch_to(address))->ask(part.view(), share);
    merge(response, read_response<typename Request::Response>(answer, asked.head));
  }
  write_response(client_.channel().output(), asked.head, response);
  co_return true;
}

Task<bool> PeerRouter::pass_on(std::string_view frame) {
  using Way = Task<bool> (PeerRouter::*)(std::string_view);
  static constexpr auto ways = coordinator::table_by_api<Way>([]<class Traits>(Traits) -> Way {
    if constexpr (Traits::groups == GroupsIn::none) {
      return nullptr;
    } else if constexpr (Traits::groups == GroupsIn::list || Traits::groups == GroupsIn::all) {
      return &PeerRouter::pass_on_batch<typename Traits::Request>;
    } else {
      return &PeerRouter::pass_on_whole<Traits::groups>;
    }
  });
  return (this->*ways.at(static_cast<size_t>(read_request_head(frame).key)))(frame);
}

// After this instance was frozen, commits that are buffered here may be older than those that the client has since
// sent through another. So it closes connections whose first group request came before the freeze ended, or within 1 s.
void PeerRouter::refuse_if_stale() const {
  if (directory_.log().frozen_since(began_ - 1s)) throw Disconnected("this instance was frozen");
}

// Between two owners the request waits, which a client prefers to any error.
Task<PeerRouter::Shares> PeerRouter::find_owners(std::vector<int32_t> partitions) {
  std::string failure = "no instance has taken it";
  for (const auto deadline = coordinator_.environment().now() + failover_time;
       coordinator_.environment().now() < deadline; co_await client_.worker().loop().sleep(20ms)) {
    refuse_if_stale();
    std::optional<Shares> shares = directory_.shares_of(partitions);
    if (!shares) continue;
    if (shares->size() == 1 && shares->contains(directory_.own_address())) co_return std::move(*shares);
    auto next = shares->begin();
    try {
      for (; next != shares->end(); ++next) co_await connect_to(next->first);
      co_return std::move(*shares);
    } catch (const std::runtime_error& error) {
      failure = fmt::format("the instance at {}: {}", next->first, error.what());
    }
  }
  throw std::runtime_error("a group's owner cannot be reached: " + failure);
}

Task<> PeerRouter::connect_to(const std::string& address) {
  if (client_of(address) != nullptr) co_return;
  co_await settle();
  last_ = nullptr;
  auto peer = std::make_unique<PeerClient>(peers_, client_, broker_, address);
  const auto [key, expiry, anonymous, user, via] = login_.identity();
  Introduction introduction{
      host_, broker_.broker(), broker_.apis().offers(), -1, directory_.own_address(), Bytes{key}, anonymous, user, via};
  const Instant now = coordinator_.environment().now();
  if (expiry != never) introduction.login_ms = (std::max(expiry, now) - now) / 1ms;
  co_await peer->open(introduction);
  client_.worker().dispose(std::exchange(peer_clients_[address], std::move(peer)));
}

PeerClient* PeerRouter::client_of(const std::string& address) {
  const auto found = peer_clients_.find(address);
  return found == peer_clients_.end() || found->second->broken() ? nullptr : found->second.get();
}

Task<PeerClient*> PeerRouter::switch_to(const std::string& address) {
  PeerClient* peer = peer_clients_.at(address).get();
  if (peer != last_) co_await settle();
  co_return last_ = peer;
}

void PeerRouter::flush() {
  if (last_ != nullptr) last_->flush();
}

}  // namespace dogear::peers
