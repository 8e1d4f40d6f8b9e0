// The processes of one application, which own partitions as Kafka's clients do and may each restart with another
// protocol. fleet_classic.cpp and fleet_consumer.cpp speak the two protocols.
#pragma once

#include "tests/simulation/rebalances/catalog.h"
#include "tests/simulation/rebalances/node.h"
#include "tests/unit/numbered_uuid.h"

namespace dogear::simulation {

class Fleet {
 public:
  enum class Protocol { eager, cooperative, consumer };

  enum class Kind {
    any,
    dynamic,  // no static members, whose restarts can hide a change of topics from the leader, as on Kafka
    alike,    // that, with one subscription that never changes
    deploy,   // that, with twice as many, of which half have yet to start
  };

  Fleet(Run& run, Node& node, const Catalog& catalog, Kind kind = Kind::any);

  void poll_one() { poll(run_.pick(clients_)); }
  void poll_all();

  // A client stops, crashes, restarts, pauses, is slow to revoke, loses a reply or subscribes to something else.
  void disturb_one();

  // The next client that differs restarts with the protocol being rolled out.
  void roll_one();

  // Throws Violation if a member may not commit what it owns, or may commit what it has given up.
  void commit_one();

  // fleet_steering.cpp: what operators do, and a deploy.
  void pause_or_resume_one();
  void drain_or_undrain_one();
  void seek_one();
  void stall_one() { run_.pick(clients_).slow_until = node_.now() + std::chrono::seconds{15}; }
  // Throws Violation if a commit of a position from before a seek counts, or if an owner's later one does not.
  void commit_position();
  // One old process stops, or one new one starts. False once all have.
  bool deploy_one();
  int revocations() const { return revocations_; }  // of partitions, from running processes

  void topics_changed();
  void dogear_crashed();
  void start_all();

  // What a classic leader does when its metadata changes. Other groups must notice by themselves.
  void refresh_classic_leader();

  // After every step. Throws Violation if two members own a partition.
  void check_owners();
  void require_settled();

  // The epoch and the partitions of each client.
  std::vector<std::pair<int32_t, Partitions>> epochs() const;

 private:
  static constexpr std::chrono::seconds session_timeout{10};
  static constexpr std::chrono::seconds rebalance_timeout{8};

  // When a process asked for the assignment that brought a partition, and when it had that and fetched the offset.
  struct Position {
    int64_t asked = 0;
    int64_t fetched = 0;
  };

  // What a restart forgets.
  struct Process {
    enum class Due { join, sync, heartbeat };

    MemberId member;
    int32_t epoch = 0;        // or generation
    Generation admitted = 0;  // by the last JoinGroup, even if its reply was lost
    Due due = Due::join;
    bool waiting = false;
    Partitions owned;
    std::optional<Partitions> assigned;  // until the rest of `owned` is revoked
    bool evicted = false;                // since it got `owned`, which therefore counts for nothing
    bool send_everything = true;
    bool send_subscription = false;
    bool send_owned = false;
    protocol::JoinGroupResponse joined;
    Instant paused_until;
    Instant slow_until;
    int64_t asked = 0;                        // for its assignment, by the fleet's clock
    std::map<Partition, Position> positions;  // in what it owns
  };

  struct Client : Process {
    std::string name;
    bool is_old = false;
    Protocol protocol = Protocol::consumer;
    std::optional<InstanceId> instance;
    std::vector<std::string> topics;
    std::string regex;
    std::optional<std::string> assignor;
    bool running = true;
    int connection = 0;  // a reply on an earlier one is lost
    int refreshes = 0;
  };

  void poll(Client& client);
  void subscribe(Client& client);
  static bool subscribes(const Client& client, const std::string& topic);
  void stop(Client& client);
  void kill(Client& client);
  void reconnect(Client& client);
  void answer(Client& client, int connection, Node::Action receive);
  bool is_paused(const std::string& topic, int32_t index);
  bool is_drained(const Client& client);
  void order(const std::function<void(groups::StepContext&, groups::Group&)>& action);
  void take(Client& client, const Partitions& assigned);
  void revoke(Client& client);
  static void lose_partitions(Client& client);
  std::set<MemberId> members();
  bool is_consumer_group();

  void join(Client& client);
  bool missed_rebalance(const Client& client);
  void sync(Client& client);
  bool is_outdated(const std::string& topic);
  void heartbeat(Client& client);
  void leave(Client& client);
  static void fail(Client& client, Error error);
  std::vector<protocol::SyncGroupRequest::Assignment> lead(const protocol::JoinGroupResponse& joined) const;

  void consumer_heartbeat(Client& client);
  void consumer_leave(Client& client);
  void receive(Client& client, const protocol::ConsumerGroupHeartbeatResponse& response);
  Error commit(const Client& client, int32_t epoch, const Partition& partition, int64_t offset = 1);

  groups::MetadataSnapshot look_up(const Client& client, const groups::MetadataQuery& query);
  protocol::ConsumerGroupHeartbeatResponse send(const Client& client,
                                                const protocol::ConsumerGroupHeartbeatRequest& request);
  void send(const Client& client, const protocol::JoinGroupRequest& request, groups::Joiner joiner,
            std::function<void(const Node::Response&)> deliver);
  Error send(const Client& client, const protocol::HeartbeatRequest& request);

  Run& run_;
  Node& node_;
  const Catalog& catalog_;
  const Kind kind_;
  GroupId group_;
  std::vector<Client> clients_;
  Protocol rolling_out_ = Protocol::consumer;
  bool was_consumer_group_ = false;
  size_t members_before_ = 0;
  int ids_ = 0;
  int revocations_ = 0;
  int64_t clock_ = 0;  // which also gives offsets
  std::map<Partition, int64_t> last_seeks_;
  std::map<Partition, int64_t> durable_seeks_;
};

}  // namespace dogear::simulation
