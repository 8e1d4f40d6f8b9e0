// The consumers of one group, which follow the classic protocol as Kafka's clients do, and what their replies promise.
#pragma once

#include "tests/unit/simulation/cluster.h"

namespace dogear::simulation {

// What a commit says about its sender.
struct Credentials {
  MemberId member;
  std::optional<InstanceId> instance;
  Generation generation = -1;
};

class Consumers {
 public:
  Consumers(Run& run, Node& node, Cluster& cluster, GroupId group);

  const GroupId& group() const { return group_; }

  // A consumer sends whichever of JoinGroup, SyncGroup and Heartbeat is due.
  void poll_one() { poll(run_.pick(consumers_)); }
  void poll_all();

  // A consumer restarts, reconnects, leaves, or changes its protocols.
  void disturb_one();

  void start() { running_ = true; }
  void stop();
  void dogear_crashed();

  // Those of a current member, of a former one, or of a client outside any generation.
  Credentials some_credentials();

  // Judged from replies alone.
  bool is_fenced(const Credentials& credentials) const;

  void require_settled();

 private:
  struct Consumer : Credentials {
    enum class Due { join, reply, sync, heartbeat };

    Due due = Due::join;
    protocol::Version version = 9;
    bool prefers_sticky = false;
    int connection = 0;  // a reply on an earlier one is lost
    std::vector<protocol::JoinGroupResponse::Member> roster;
  };

  struct Validity {
    std::optional<InstanceId> instance;
    Generation oldest_valid = 0;
  };
  using Validities = std::map<MemberId, Validity>;

  void poll(Consumer& consumer);
  void join(Consumer& consumer);
  void sync(Consumer& consumer);
  void heartbeat(Consumer& consumer);
  void leave(Consumer& consumer);
  void note_generation(const protocol::JoinGroupResponse& response, const std::optional<InstanceId>& instance);
  void answer(Consumer& consumer, int connection, Error error, Node::Action on_success);
  void reconnect(Consumer& consumer);

  Run& run_;
  Node& node_;
  Cluster& cluster_;
  GroupId group_;
  bool running_ = true;
  std::array<Consumer, 3> consumers_;
  std::deque<Credentials> former_;
  int ids_ = 0;

  // A crash undoes a rebalance, as in Kafka, but never one that a member has seen completed.
  Validities validities_;
  Validities promised_;
};

}  // namespace dogear::simulation
