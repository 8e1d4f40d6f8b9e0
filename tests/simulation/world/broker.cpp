#include "tests/simulation/world/broker.h"

#include <list>

#include "protocol/frame.h"
#include "proxy/net/channel.h"

namespace dogear::simulation {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

// Like a real broker, it answers one request of a connection at a time.
class BrokerSession {
 public:
  BrokerSession(Loop& loop, int accepted, ModelCluster& cluster)
      : loop_(loop), cluster_(cluster), channel_(Socket(loop, accepted), [] {}) {}

  bool ended() const { return serving_.done(); }

 private:
  Task<> serve() {
    try {
      while (true) {
        co_await channel_.fill(size_prefix);
        const size_t size = frame_size(channel_.input(), mebibyte);
        co_await channel_.fill(size);
        if (Process::current().dead()) break;
        const RequestFrame request = split_request(channel_.input().substr(0, size));
        if (request.head.key == ApiKey::join_group) {
          co_await answer_later<JoinGroupRequest>(request);
        } else if (request.head.key == ApiKey::sync_group) {
          co_await answer_later<SyncGroupRequest>(request);
        } else {
          answer_one_of<ApiVersionsRequest, MetadataRequest, FindCoordinatorRequest, DescribeConfigsRequest,
                        DescribeAclsRequest, OffsetCommitRequest, TxnOffsetCommitRequest, OffsetFetchRequest,
                        OffsetDeleteRequest, DeleteGroupsRequest, DescribeGroupsRequest, ConsumerGroupDescribeRequest,
                        HeartbeatRequest, LeaveGroupRequest, ConsumerGroupHeartbeatRequest>(request);
        }
        channel_.consume(size);
        channel_.flush();
      }
    } catch (const Disconnected&) {  // NOLINT(bugprone-empty-catch): the client has gone
    } catch (const std::exception& error) {
      Scheduler::current().run.fail(std::string("the broker: ") + error.what());
    }
    channel_.socket().close();
  }

  template <class... Requests>
  void answer_one_of(const RequestFrame& request) {
    const auto try_as = [&]<class Request>(std::type_identity<Request>) {
      if (request.head.key != Request::key) return false;
      write_response(channel_.output(), request.head,
                     cluster_.answer(decode<Request>(request.body, request.head.format())));
      return true;
    };
    require((try_as(std::type_identity<Requests>{}) || ...), "the model lacks an API");
  }

  template <class Request>
  Task<> answer_later(const RequestFrame& request) {
    using Response = Request::Response;
    const auto response = std::make_shared<std::optional<Response>>();
    cluster_.answer(decode<Request>(request.body, request.head.format()), request.head.version, [response](auto reply) {
      if (auto* wanted = std::get_if<Response>(&reply)) *response = std::move(*wanted);
    });
    while (!*response) {
      if (channel_.socket().hung_up()) throw EndOfStream();
      co_await loop_.sleep(20ms);
    }
    write_response(channel_.output(), request.head, **response);
  }

  Loop& loop_;
  ModelCluster& cluster_;
  Channel channel_;
  Task<> serving_ = serve();
};

Task<> keep_time(Loop& loop, ModelCluster& cluster, std::list<BrokerSession>& sessions) {
  const StopOnExit stop{loop};
  while (!Process::current().dead()) {
    cluster.fire_timers();
    sessions.remove_if([](const BrokerSession& one) { return one.ended(); });
    co_await loop.sleep(100ms);
  }
}

}  // namespace

void run_broker(ModelCluster& cluster) {
  Loop loop;
  std::list<BrokerSession> sessions;
  Listener listener(loop, broker_address());
  listener.start([&](int accepted) { sessions.emplace_back(loop, accepted, cluster); });
  const Task<> timers = keep_time(loop, cluster, sessions);
  loop.run();
}

}  // namespace dogear::simulation
