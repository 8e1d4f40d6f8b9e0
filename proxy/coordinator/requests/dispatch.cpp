// Decodes each request and calls its handler. The rest of RequestContext is here too.
#include <algorithm>

#include "base/limits.h"
#include "proxy/coordinator/api_traits.h"
#include "proxy/coordinator/requests/handlers.h"

namespace dogear::coordinator {

using namespace protocol;

namespace {

struct ApiHandler {
  Versions versions = no_versions;
  Task<> (*serve)(RequestContext&, const RequestFrame&) = nullptr;
};

template <class Request>
Task<> decode_and_serve(RequestContext& context, const RequestFrame& request) {
  return serve(context, decode<Request>(request.body, request.head.format()));
}

constexpr auto api_handlers = table_by_api<ApiHandler>([]<class Traits>(Traits traits) -> ApiHandler {
  if constexpr (Traits::groups != GroupsIn::none) return {traits.answered, decode_and_serve<typename Traits::Request>};
  return {};
});

}  // namespace

bool is_answered(const RequestHead& head) {
  const auto key = static_cast<size_t>(head.key);
  return key < api_handlers.size() && api_handlers[key].versions.has(head.version);
}

RequestContext::RequestContext(const Connections& connections, const Common& common)
    : shards(common.shards),
      client(connections.client),
      executor(connections.executor),
      probes{connections.broker, environment, common.limits, common.cluster_id},
      share(common.verdicts.of(connections.identity.key), environment.now(), connections.identity.expiry),
      acl(probes, share, connections.identity.anonymous && !common.has_authorizer),
      topics(probes, share, connections.topics, common.topics),
      lookups(common.lookups),
      start_watch(common.start_watch),
      mirror(common.mirror),
      replicated(common.replicated),
      client_host(connections.client_host),
      identity(connections.identity) {}

Task<std::vector<Topic>> RequestContext::find_topics(const std::vector<Uuid>& ids, std::string_view client_id) {
  std::vector<Topics::Wanted> wanted;
  wanted.reserve(ids.size());
  for (const Uuid& id : ids) wanted.push_back({.id = id});
  probes.client_id = client_id;
  co_return co_await topics.find(wanted);
}

Task<> RequestContext::serve(std::string_view frame, const LogPartitions* scope) {
  access = ShardAccess(shards, scope != nullptr ? scope : &shards.all_partitions());
  frame_ = frame;
  request_ = split_request(frame);
  probes.client_id = request_.client_id;
  reply_after_.clear();
  has_replied_ = false;
  reply_budget = probes.limits.reply_bytes;
  if (!is_answered(request_.head))
    throw Malformed("another instance has passed on a request that this release does not answer");
  began = environment.now();
  const ApiKey key = request_.head.key;
  if (key == ApiKey::describe_groups || key == ApiKey::consumer_group_describe || key == ApiKey::list_groups)
    ++describes;
  refresh_verdicts();
  return api_handlers[static_cast<size_t>(key)].serve(*this, request_);
}

// Probes can be sent only between a client's requests, so whichever request comes by sends these. It does not wait for
// their answers.
void RequestContext::refresh_verdicts() {
  Verdicts* shared = share.verdicts(began);
  if (shared == nullptr || !shared->may_be_due(began) || !refreshing_groups_.done() || !refreshing_topics_.done())
    return;
  Verdicts::Due due = shared->take_due(began);
  refreshing_groups_ = acl.refresh(std::move(due.groups), *shared);
  refreshing_topics_ = topics.refresh(std::move(due.topics));
}

Task<bool> RequestContext::wait_for_log(storage::Sequence sequence) {
  using WriteStatus = storage::Log::WriteStatus;
  for (int waits = 0; shards.log().status(sequence) != WriteStatus::durable; ++waits) {
    constexpr std::chrono::milliseconds step{1};
    if (shards.log().status(sequence) == WriteStatus::lost || shards.log_stopped() || waits * step > durability_time)
      co_return false;
    co_await executor.sleep(step);
  }
  co_return true;
}

Task<std::string> RequestContext::exchange() {
  std::string response = co_await probes.upstream.exchange(frame_, BrokerConnection::Deadline::unlimited);
  output().append(response);
  co_return response;
}

Shards::Deliver RequestContext::deliver_here() {
  return [&here = executor, weak = std::weak_ptr(parked_reply_)](Parked parked) {
    here.post([weak, arrived = std::move(parked)]() mutable {
      const auto slot = weak.lock();
      if (!slot) return;
      slot->reply = std::move(arrived);
      slot->arrived.notify();
    });
  };
}

Task<decltype(RequestContext::Parked::value)> RequestContext::delivery() {
  parked_ = true;
  // A superseded request waits, as on a broker, until the connection is closed for being idle.
  while (!parked_reply_->reply || std::holds_alternative<groups::Superseded>(parked_reply_->reply->value)) {
    co_await parked_reply_->arrived.wait();
  }
  parked_ = false;
  Parked arrived = *std::exchange(parked_reply_->reply, std::nullopt);
  if (std::holds_alternative<groups::Abandoned>(arrived.value)) throw NotCoordinator();
  depend_on(arrived.until);
  co_return std::move(arrived.value);
}

}  // namespace dogear::coordinator
