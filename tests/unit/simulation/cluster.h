// A model of the cluster's offsets, and the steps by which dogear adopts groups from it, mirrors them and releases
// them.
#pragma once

#include "proxy/groups/mirror/mirror_rules.h"
#include "proxy/groups/ownership/ownership.h"
#include "tests/unit/simulation/node.h"

namespace dogear::simulation {

using TopicPartition = std::pair<std::string, int32_t>;
using Committed = protocol::OffsetFetchResponse::Partition;

constexpr Uuid topic_id{{7}};

class Cluster {
 public:
  Cluster(Run& run, Node& node, bool mirror) : run_(run), node_(node), mirror_(mirror) {}

  bool mirrors() const { return mirror_; }

  int64_t offset(const GroupId& id, const TopicPartition& key);
  void commit(const GroupId& id, const std::string& topic, const Committed& committed);

  // Local or upstream, after any adoption. `wait` tells the client to try again.
  groups::Destination route(const GroupId& id, groups::Intent intent);

  void begin_release(const GroupId& id);
  void unpin(const GroupId& id);

  // Takes a mirror pass or a release one stage further, so that anything can happen between two stages.
  void step(const GroupId& pending_offset);

  void land_late_writes(Instant until);
  void dogear_crashed();

 private:
  struct Pass {
    enum class Stage { read, planned, durable, carried_out };

    GroupId group;
    groups::MirrorMode mode;
    Offsets upstream;
    Stage stage = Stage::read;
    groups::MirrorPlan plan;
    groups::MirrorOutcome outcome;
  };

  struct Release {
    enum class Stage { draining, frozen, recorded, durable };

    GroupId group;
    Stage stage = Stage::draining;
  };

  Offsets read(const GroupId& id);
  void step_release();
  void step_pass();
  void carry_out(Pass& pass);
  void finish(const Pass& pass);
  std::optional<groups::MirrorFailure> send(Node::Action request);
  void end_release();

  Run& run_;
  Node& node_;
  bool mirror_;
  std::map<GroupId, std::map<TopicPartition, Committed>> offsets_;
  std::multimap<Instant, Node::Action> late_writes_;  // requests that timed out, and will land after all
  std::optional<Pass> pass_;
  std::optional<Release> release_;
};

}  // namespace dogear::simulation
