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

struct ApiHandler {
  ApiKey key;
  Versions versions;
  Task<> (*serve)(Local&);
};

template <class Request>
constexpr ApiHandler handler_of(Versions versions = {}) {
  return {Request::key, versions, decode_and_serve<Request>};
}

constexpr std::array api_handlers{
    handler_of<OffsetCommitRequest>(since(1)),  // v0 keeps offsets in ZooKeeper
    handler_of<OffsetFetchRequest>(since(1)),
    handler_of<TxnOffsetCommitRequest>(),
    handler_of<HeartbeatRequest>(),
    handler_of<JoinGroupRequest>(),
    handler_of<SyncGroupRequest>(),
    handler_of<LeaveGroupRequest>(),
    handler_of<DescribeGroupsRequest>(),
    handler_of<ListGroupsRequest>(),
    handler_of<DeleteGroupsRequest>(),
    handler_of<OffsetDeleteRequest>(),
    handler_of<ConsumerGroupHeartbeatRequest>(),
    handler_of<ConsumerGroupDescribeRequest>(),
    handler_of<ShareGroupHeartbeatRequest>(),
    handler_of<StreamsGroupHeartbeatRequest>(),
};

const ApiHandler* find_handler(const RequestHead& head) {
  const auto* found = std::ranges::find(api_handlers, head.key, &ApiHandler::key);
  return found != api_handlers.end() && found->versions.has(head.version) ? found : nullptr;
}

}  // namespace

Local::Local(Connection& client, BrokerLine& broker, const std::string& host)
    : probes{broker, client.worker().services().limits, client.worker().services().cluster_id},
      access(probes),
      topics(probes, client.worker().topics_on(broker.broker())),
      brokers(client.worker().services().brokers),
      shards(client.worker().services().shards),
      errand(shards),
      mirror(client.worker().services().mirror),
      client_host(host),
      loop(client.worker().loop()),
      client_(client) {}

bool Local::takes(const RequestHead& head) { return find_handler(head) != nullptr; }

Task<> Local::serve(std::string_view frame, const shards::Errand::Partitions* scope) {
  errand = shards::Errand(shards, scope != nullptr ? scope : &shards.all_partitions());
  frame_ = frame;
  request_ = split_request(frame);
  probes.client_id = request_.client_id;
  reply_after_.clear();
  reply_budget = probes.limits.reply_bytes;
  const ApiHandler* handler = find_handler(request_.head);
  if (handler == nullptr) throw Malformed("another instance has passed on a request that this release does not answer");
  return handler->serve(*this);
}

Task<bool> Local::wait_for_log(storage::Sequence sequence) {
  using Fate = storage::Log::Fate;
  for (int waits = 0; shards.log().fate(sequence) != Fate::durable; ++waits) {
    constexpr std::chrono::milliseconds step{1};
    if (shards.log().fate(sequence) == Fate::lost || shards.log_stopped() || waits * step > durability_time)
      co_return false;
    co_await loop.sleep(step);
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
