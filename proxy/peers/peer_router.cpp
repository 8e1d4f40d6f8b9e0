#include "proxy/peers/peer_router.h"

#include <fmt/core.h>

#include "storage/replicated/instance_address.h"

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
LogPartitions partitions_in_batch(std::string_view frame, const coordinator::Coordinator& owner) {
  const RequestFrame request = split_request(frame);
  return partitions_of(decode<Request>(request.body, request.head.format()), owner);
}

template <GroupsIn field>
LogPartitions partition_in_field(std::string_view frame, const coordinator::Coordinator& owner) {
  const RequestFrame request = split_request(frame);
  Reader reader(request.body, request.head.format());
  if (field == GroupsIn::second_field) reader.read<std::string_view>();
  return {owner.partition_of(reader.read<GroupId>())};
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

Task<> PeerRouter::collect_whole(std::string_view frame) {
  const LogPartitions partitions = routing_of(frame).partitions_of(frame, coordinator_);
  for (Instant until = deadline();; co_await pause()) {
    const Shares shares = co_await find_owners(partitions, OwnShare::over_a_link, until);
    last_ = peer_clients_.at(shares.begin()->first).get();
    const Instant asked = coordinator_.environment().now();
    if (const std::optional<std::string> response = co_await last_->ask(frame, partitions))
      co_return client_.channel().output().append(*response);
    until += coordinator_.environment().now() - asked;  // a join may have waited there for minutes
  }
}

template <class Request>
Task<> PeerRouter::collect_parts(std::string_view frame) {
  const RequestFrame asked = split_request(frame);
  const auto request = decode<Request>(asked.body, asked.head.format());
  typename Request::Response response;
  LogPartitions left = partitions_of(request, coordinator_);
  for (const Instant until = deadline(); !left.empty();) {
    const Shares shares = co_await find_owners(std::exchange(left, {}), OwnShare::over_a_link, until);
    for (const auto& [address, share] : shares) {
      Buffer part;
      write_request(part, asked.head, asked.client_id, part_of(request, share, coordinator_));
      last_ = peer_clients_.at(address).get();
      if (const std::optional<std::string> answer = co_await last_->ask(part.view(), share)) {
        merge(response, read_response<typename Request::Response>(*answer, asked.head));
      } else {
        left.insert(left.end(), share.begin(), share.end());
      }
    }
    std::ranges::sort(left);
    if (!left.empty()) co_await pause();
  }
  write_response(client_.channel().output(), asked.head, response);
}

const PeerRouter::Routing& PeerRouter::routing_of(std::string_view frame) {
  static constexpr auto routings = coordinator::table_by_api<Routing>([]<class Traits>(Traits) -> Routing {
    if constexpr (Traits::groups == GroupsIn::none) {
      return {};
    } else if constexpr (Traits::groups == GroupsIn::list || Traits::groups == GroupsIn::all) {
      return {partitions_in_batch<typename Traits::Request>, &PeerRouter::collect_parts<typename Traits::Request>};
    } else {
      return {partition_in_field<Traits::groups>, &PeerRouter::collect_whole};
    }
  });
  return routings.at(static_cast<size_t>(read_request_head(frame).key));
}

Task<bool> PeerRouter::pass_on(std::string_view frame) {
  const Routing& routing = routing_of(frame);
  const LogPartitions partitions = routing.partitions_of(frame, coordinator_);
  if (std::ranges::all_of(partitions, [&](int32_t one) { return coordinator_.serves(one); })) {
    // The partition may have moved away and come back meanwhile, unless this is the only instance.
    if (is_stale() && directory_.log().instances().size() > 1) refuse_if_stale();
    co_return false;
  }

  const bool needs_scope = read_request_head(frame).key == ApiKey::list_groups;
  const std::optional<std::string> owner = directory_.owner_of(partitions.front());
  const bool follows_last = partitions.size() == 1 && !needs_scope && given_back_.empty() && last_ != nullptr &&
                            owner && client_of(*owner) == last_ && !last_->full();
  if (!follows_last) {
    co_await settle();
    const Shares shares = co_await find_owners(partitions, OwnShare::answered_here, deadline());
    if (shares.size() == 1 && shares.contains(directory_.own_address())) co_return false;
    if (shares.size() > 1 || needs_scope) {
      co_await (this->*routing.collect)(frame);
      co_return true;
    }
    last_ = peer_clients_.at(shares.begin()->first).get();
  }
  refuse_if_stale();
  last_->pass(frame, partitions.front());
  co_return true;
}

// One at a time, since they may now have different owners.
Task<> PeerRouter::send_again() {
  try {
    while (true) {
      while (given_back_.empty()) co_await given_back_changed_.wait();
      co_await pause();
      for (; !given_back_.empty(); given_back_.pop_front()) {
        co_await (this->*routing_of(given_back_.front()).collect)(given_back_.front());
        co_await client_.channel().drain(client_.worker().shared().limits.unsent_bytes);
        client_.channel().flush();
      }
      given_back_changed_.notify();
    }
  } catch (const std::exception& error) {
    client_.fail(error);
  }
}

Task<> PeerRouter::wait_until_idle() {
  while (!idle()) {
    if (given_back_.empty()) {
      co_await last_->settle();
    } else {
      co_await given_back_changed_.wait();
    }
  }
}

// Commits that waited here may be older than those that the client has since sent through another instance. So after a
// freeze, a connection is stale if its first group request came before the freeze ended, or up to 1 s after.
bool PeerRouter::is_stale() const { return directory_.log().away_since(began_ - 1s); }

void PeerRouter::refuse_if_stale() const {
  if (is_stale()) throw Disconnected("this instance was frozen or cut off");
}

void PeerRouter::check_owner() {
  if (directory_.log().away_since(began_) && !directory_.log().why_not_ready().empty())
    return client_.fail(Disconnected("this instance is cut off"));
  if (last_ != nullptr) last_->check_owner();
}

Instant PeerRouter::deadline() const { return coordinator_.environment().now() + failover_time; }

Task<> PeerRouter::pause() {
  co_await client_.worker().loop().sleep(10ms);
  if (client_.channel().socket().hung_up()) throw Disconnected("the client has given up its request");
}

// While a partition has no owner the request waits, which disturbs a client less than any error.
Task<PeerRouter::Shares> PeerRouter::find_owners(LogPartitions partitions, OwnShare own, Instant until) {
  std::string failure = "no instance has taken it";
  for (; coordinator_.environment().now() < until; co_await pause()) {
    refuse_if_stale();
    std::optional<Shares> shares = directory_.shares_of(partitions);
    if (!shares) continue;
    if (own == OwnShare::answered_here && shares->size() == 1 && shares->contains(directory_.own_address()))
      co_return std::move(*shares);
    auto next = shares->begin();
    try {
      for (; next != shares->end(); ++next) co_await connect_to(next->first, next->second.front());
      refuse_if_stale();
      co_return std::move(*shares);
    } catch (const std::runtime_error& error) {
      if (next == shares->end()) throw;
      failure = fmt::format("the instance at {}: {}", storage::replicated::host_and_port(next->first), error.what());
    }
  }
  throw std::runtime_error("a group's owner cannot be reached: " + failure);
}

Task<> PeerRouter::connect_to(const std::string& address, int32_t partition) {
  if (directory_.log().fell_silent(address)) throw Disconnected("it does not answer");
  if (client_of(address) != nullptr) co_return;
  last_ = nullptr;
  auto peer = std::make_unique<PeerClient>(peers_, client_, broker_, address, [this](std::string frame) {
    given_back_.push_back(std::move(frame));
    if (sending_again_.done()) sending_again_ = send_again();
    given_back_changed_.notify();
  });
  const auto [key, expiry, anonymous, user, via] = login_.identity();
  Introduction introduction{
      host_, broker_.broker(), broker_.apis().offers(), -1, directory_.own_address(), Bytes{key}, anonymous, user, via,
      true};
  const Instant now = coordinator_.environment().now();
  if (expiry != never) introduction.login_ms = (std::max(expiry, now) - now) / 1ms;
  co_await peer->open(introduction, partition);
  client_.worker().dispose(std::exchange(peer_clients_[address], std::move(peer)));
}

PeerClient* PeerRouter::client_of(const std::string& address) {
  const auto found = peer_clients_.find(address);
  return found == peer_clients_.end() || found->second->broken() ? nullptr : found->second.get();
}

void PeerRouter::flush() {
  if (last_ != nullptr) last_->flush();
}

}  // namespace dogear::peers
