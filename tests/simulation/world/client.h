// What the simulated clients share.
#pragma once

#include <set>

#include "protocol/frame.h"
#include "proxy/net/channel.h"
#include "tests/simulation/world/model_cluster.h"
#include "tests/simulation/world/offset_checker.h"

namespace dogear::simulation {

// One group, and what its users do.
struct Application {
  enum class Protocol { none, classic, consumer };

  // Two members held a partition at once. That is a violation unless an operator had just thrown members out.
  struct Overlap {
    Instant time;
    std::string text;
  };

  // What one member holds. It counts until the member's session could have run out.
  struct Holding {
    std::set<int32_t> partitions;
    Instant until;
  };

  std::vector<OffsetChecker::Key> keys() const;
  bool may_conflict(const ModelCluster& cluster) const { return is_bypassed || cluster.has_hidden_pending_offset(id); }

  GroupId id;
  Protocol protocol = Protocol::none;
  bool has_transactions = false;
  bool is_bypassed = false;  // so it has conflicts, and two coordinators at times
  bool members_run = true;
  Instant bypassing_member_until;  // it may have one on the cluster
  std::deque<Holding> holdings;
  std::vector<Overlap> overlaps;
  std::deque<std::pair<Instant, Instant>> members_thrown_out;
  // When each partition's last live reset ended. Whoever has had it since before then commits in vain.
  std::map<TopicPartition, Instant> live_resets;
};

enum class Site { nowhere, dogear, cluster };

// Where a script wants one consumer to connect, and where it does.
struct Placement {
  Site wanted = Site::nowhere;
  Site actual = Site::nowhere;
  int commits = 0;
};

struct Clients {
  std::vector<Endpoint> servers_at(Site site) const {
    return site == Site::cluster ? std::vector{broker_address()} : instances;
  }

  Run& run;
  Loop& loop;
  ModelCluster& cluster;
  OffsetChecker& checker;
  std::vector<Endpoint> instances;
  bool writing = true;
};

// A client's connection. After any failure it connects anew, to any of its servers.
class ClientLine {
 public:
  ClientLine(Loop& loop, std::vector<Endpoint> servers) : loop_(loop), servers_(std::move(servers)) {}

  void point_at(std::vector<Endpoint> servers) {
    servers_ = std::move(servers);
    channel_.reset();
  }

  // Null if no answer came, so the outcome is unknown.
  template <class Request>
  Task<std::optional<typename Request::Response>> call(Request request, protocol::Version version) {
    const protocol::RequestHead head{Request::key, version, ++correlation_};
    protocol::Buffer frame;
    protocol::write_request(frame, head, "client", request);
    const std::optional<std::string> response = co_await exchange(frame.view());
    co_return response ? std::optional{protocol::read_response<typename Request::Response>(*response, head)}
                       : std::nullopt;
  }

 private:
  Task<std::optional<std::string>> exchange(std::string_view frame);
  Task<> close_later();

  Loop& loop_;
  std::vector<Endpoint> servers_;
  std::optional<Channel> channel_;
  int32_t correlation_ = 0;
};

// Commits new values, and tells the checker. `request` has the group and the member. Null if no answer came.
Task<std::optional<Error>> commit_values(Clients& clients, ClientLine& line, protocol::OffsetCommitRequest request,
                                         std::vector<OffsetChecker::Key> keys, bool bypasses,
                                         const std::function<bool(const OffsetChecker::Key&)>& may_be_late = {});
// Gives the values that were fetched, which leaves out those with an error.
Task<std::map<OffsetChecker::Key, int64_t>> fetch_values(Clients& clients, ClientLine& line,
                                                         std::vector<OffsetChecker::Key> keys);

// Each of these runs for ever.
Task<> keep_committing(Clients& clients, Application& application, bool bypasses);
Task<> keep_transacting(Clients& clients, Application& application, int64_t producer);
Task<> keep_deleting(Clients& clients, Application& application);
Task<> keep_fetching(Clients& clients, std::deque<Application>& applications, std::chrono::milliseconds longest_pause);
Task<> keep_consuming(Clients& clients, Application& application, bool bypasses);
// These two fetch what they are given, and the checker counts their commits wherever they go.
Task<> keep_consuming(Clients& clients, Application& application, Placement& placement);
Task<> keep_assigning(Clients& clients, Application& application, int32_t partition, Placement& placement);

}  // namespace dogear::simulation
