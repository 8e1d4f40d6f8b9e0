#include <algorithm>

#include "proxy/relay/limits.h"
#include "proxy/relay/local/handlers.h"

namespace dogear::relay {

using namespace protocol;

template <class Request>
Task<> decode_and_serve(Local& local) {
  return serve(local, decode<Request>(local.request_.body, local.request_.head.format()));
}

namespace {

struct Route {
  ApiKey key;
  Versions versions;
  Task<> (*serve)(Local&);
};

template <class Request>
constexpr Route route(Versions versions = {}) {
  return {Request::key, versions, decode_and_serve<Request>};
}

constexpr std::array routes{
    route<OffsetCommitRequest>(since(1)),  // v0 keeps offsets in ZooKeeper
    route<OffsetFetchRequest>(since(1)),
    route<TxnOffsetCommitRequest>(),
    route<HeartbeatRequest>(),
    route<JoinGroupRequest>(),
    route<SyncGroupRequest>(),
    route<LeaveGroupRequest>(),
    route<DescribeGroupsRequest>(),
    route<ListGroupsRequest>(),
    route<DeleteGroupsRequest>(),
    route<OffsetDeleteRequest>(),
    route<ConsumerGroupHeartbeatRequest>(),
    route<ConsumerGroupDescribeRequest>(),
    route<ShareGroupHeartbeatRequest>(),
    route<StreamsGroupHeartbeatRequest>(),
};

const Route* find_route(const RequestHead& head) {
  const auto* found = std::ranges::find(routes, head.key, &Route::key);
  return found != routes.end() && found->versions.has(head.version) ? found : nullptr;
}

}  // namespace

Local::Local(Connection& client, BrokerLine& broker, const std::string& host)
    : probes{broker, client.worker().services().limits},
      access(probes),
      topics(probes, client.worker().topics_on(broker.broker())),
      shards(client.worker().services().shards),
      errand(shards),
      mirror(client.worker().services().mirror),
      client_host(host),
      loop(client.worker().loop()),
      client_(client) {}

bool Local::takes(const RequestHead& head) { return find_route(head) != nullptr; }

Task<> Local::serve(std::string_view frame, const shards::Errand::Partitions* scope) {
  errand = shards::Errand(shards, scope != nullptr ? scope : &shards.all_partitions());
  frame_ = frame;
  request_ = split_request(frame);
  probes.client_id = request_.client_id;
  reply_after_.clear();
  reply_budget = probes.limits.reply_bytes;
  const Route* route = find_route(request_.head);
  if (route == nullptr) throw Malformed("another instance has passed on a request that this release does not answer");
  return route->serve(*this);
}

Task<bool> Local::wait_for_log(storage::Sequence sequence) {
  using Log = storage::Log;
  while (shards.log().fate(sequence) != Log::Fate::durable) {
    if (shards.log().fate(sequence) == Log::Fate::lost || shards.log().health() != Log::Health::writable) {
      forget_what_was_read();
      co_return false;
    }
    co_await loop.sleep(std::chrono::milliseconds{1});
  }
  co_return true;
}

Task<std::string> Local::exchange() {
  std::string response = co_await probes.upstream.exchange(frame_, BrokerLine::Patience::unlimited);
  if (!drops_replies_) client_.channel().output().append(response);
  co_return response;
}

shards::Shards::Deliver Local::deliver_here() {
  return [&here = loop, weak = std::weak_ptr(mailbox_)](Parked parked) {
    here.post([weak, letter = std::move(parked)]() mutable {
      const auto mailbox = weak.lock();
      if (!mailbox) return;
      mailbox->letter = std::move(letter);
      mailbox->arrived.notify();
    });
  };
}

Task<decltype(Local::Parked::value)> Local::delivery() {
  parked_ = true;
  // A superseded request waits, as on a broker, until the connection is closed for being idle.
  while (!mailbox_->letter || std::holds_alternative<groups::Superseded>(mailbox_->letter->value)) {
    co_await mailbox_->arrived.wait();
  }
  parked_ = false;
  Parked letter = *std::exchange(mailbox_->letter, std::nullopt);
  if (std::holds_alternative<groups::Abandoned>(letter.value)) throw shards::Elsewhere();
  depend_on(letter.until);
  co_return std::move(letter.value);
}

}  // namespace dogear::relay
