#pragma once

#include <memory>

#include <absl/cleanup/cleanup.h>
#include <absl/container/inlined_vector.h>

#include "proxy/coordinator/requests/group_acl.h"
#include "proxy/coordinator/requests/topics.h"
#include "proxy/coordinator/runtime/shard_access.h"

namespace dogear::coordinator {

class LogLookups;
class StartWatch;

// What the handlers of one connection's requests share. A handler is a function that takes this and its decoded
// request; handlers.h lists them.
class RequestContext final : public RequestHandler {
 public:
  using Parked = Deferred<decltype(groups::Reply::response)>;

  // What all connections share.
  struct Common {
    Shards& shards;
    VerdictsByIdentity& verdicts;
    KnownTopics& topics;
    LogLookups& lookups;
    StartWatch& start_watch;
    const Limits& limits;
    const std::string& cluster_id;
    bool mirror = true;
    bool replicated = false;
    bool has_authorizer = true;  // true also while that is unknown
  };

  RequestContext(const Connections& connections, const Common& common);

  Task<> serve(std::string_view frame, const LogPartitions* scope) override;
  bool parked() const override { return parked_; }
  bool has_replied() const override { return has_replied_; }
  void divert_replies(protocol::Buffer* elsewhere) override { diverted_ = elsewhere; }
  Task<std::vector<Topic>> find_topics(const std::vector<Uuid>& ids, std::string_view client_id) override;

  // The rest is for handlers.

  Shards& shards;
  Environment& environment = shards.environment();
  ShardAccess access{shards};  // of the request that is being served
  ClientConnection& client;
  Executor& executor;
  Probes probes;
  VerdictShare share;
  GroupAcl acl;
  Topics topics;
  LogLookups& lookups;
  StartWatch& start_watch;
  const bool mirror;
  const bool replicated;
  const std::string& client_host;
  const Identity identity;
  std::optional<bool> has_consumer_protocol;  // whether the broker has it turned on, once that is known
  bool has_fetched = false;                   // whether it has asked for the offsets of named partitions
  Instant began;                              // when the current request arrived
  Instant last_heartbeat = never;             // when the previous KIP-848 heartbeat arrived
  std::tuple<GroupId, MemberId, Generation> last_committer;
  uint64_t describes = 0;  // how many requests have listed or described groups
  struct LastCommit {
    GroupId group;
    uint64_t describes = 0;  // the count at that commit
    bool by_tool = false;
  } last_without_generation;
  size_t reply_budget = 0;  // how many more stored bytes the reply may hold

  protocol::Version version() const { return request_.head.version; }
  std::string_view client_id() const { return request_.client_id; }

  // No consumer lists or describes groups, and Kafka's tools do before a reset, whatever client id they are given.
  bool is_named_as_tool() const { return client_id().starts_with("adminclient-") || client_id() == "rpk"; }
  bool is_tool() const { return describes > 0 || is_named_as_tool(); }

  // Runs a step on the group's shard. The reply will wait until all that the step could see is durable. For a group
  // that is the cluster's, only a change of ownership must be durable.
  template <class Action>
  auto run(const GroupId& group, Action&& action) {
    bool is_local = false;
    auto held = access.run(group, [&](groups::StepContext& step, groups::Group& found) {
      step.caller = {.client_id = client_id(), .host = client_host, .user = identity.user, .via = identity.via};
      const absl::Cleanup note_owner = [&] { is_local = found.local(); };
      return action(step, found);
    });
    depend_on(is_local ? held.until : access.relay_after(group));
    if constexpr (requires { held.value; }) return std::move(held.value);
  }

  // The same for a step that answers through the step's replies.
  template <class Action>
  Task<decltype(Parked::value)> park(const GroupId& group, Action action) {
    access.run(group, deliver_here(), action);
    return delivery();
  }

  void depend_on(storage::Sequence sequence) {
    if (reply_after_.empty() || reply_after_.back() != sequence) reply_after_.push_back(sequence);
  }

  // For the rare step that cannot go upstream before a record is durable. False if the log cannot be written.
  Task<bool> wait_for_log(storage::Sequence sequence);
  storage::Sequence depends_on() const { return reply_after_.back(); }  // after a `run`

  // A refusal reveals nothing, so it need not wait for reads that may never become durable. Pass as `mark` what `reads`
  // gave before this group was read: in a request about several groups, the earlier groups' reads still count.
  size_t reads() const { return reply_after_.size(); }
  void forget_reads_since(size_t mark) { reply_after_.resize(mark); }

  // Members reach their groups through this connection's broker, so its outage must be noticed.
  void keep_broker_watched() {
    if (began < watched_ + verdict_age) return;
    watched_ = began;
    client.watch_broker(probes.upstream.broker());
  }

  template <class Response>
  void reply(const Response& response) {
    for (const storage::Sequence sequence : reply_after_) client.hold_until(sequence);
    const Timeout throttle = probes.throttle();
    if (throttle <= response.throttle) return protocol::write_response(output(), request_.head, response);
    Response throttled = response;
    throttled.throttle = throttle;
    protocol::write_response(output(), request_.head, throttled);
  }

  // These reply with the broker's answer to the request as it came.
  Task<> forward() { co_await exchange(); }

  template <class Response>
  Task<Response> forward_and_read() {
    co_return protocol::read_response<Response>(co_await exchange(), request_.head);
  }

 private:
  // The shards' callbacks outlive the connection, so they hold this weakly.
  struct ParkedReply {
    std::optional<Parked> reply;
    Signal arrived;
  };

  protocol::Buffer& output() {
    has_replied_ = true;
    return diverted_ != nullptr ? *diverted_ : client.output();
  }
  void refresh_verdicts();
  Task<std::string> exchange();
  Shards::Deliver deliver_here();
  Task<decltype(Parked::value)> delivery();

  std::string_view frame_;
  protocol::RequestFrame request_;
  absl::InlinedVector<storage::Sequence, 4> reply_after_;
  std::shared_ptr<ParkedReply> parked_reply_ = std::make_shared<ParkedReply>();
  bool parked_ = false;
  bool has_replied_ = false;
  protocol::Buffer* diverted_ = nullptr;
  Instant watched_;
  Task<> refreshing_groups_;
  Task<> refreshing_topics_;
};

// A request that repeats a name could otherwise ask for a reply of any size.
inline void charge_reply_budget(size_t& budget, size_t bytes) {
  if (bytes > budget) throw protocol::Malformed("the reply would be too large");
  budget -= bytes;
}

}  // namespace dogear::coordinator
