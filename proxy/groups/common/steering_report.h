// What operators see of ../steering.
#pragma once

#include <map>
#include <set>

#include "storage/records/steering_records.h"

namespace dogear::groups {

// A topic without partitions stands for all of them.
using TopicChoice = std::map<std::string, std::set<int32_t>>;

struct SteeringReport {
  struct Member {
    std::optional<storage::Drain> drained;
    bool waiting = false;  // for a seat
    std::vector<protocol::NamedPartitions> releasing;
  };

  struct EmptySeat {
    std::string client_id;  // of the member that left
    std::vector<protocol::NamedPartitions> topics;
    std::chrono::milliseconds remaining{};
  };

  std::string obstacle;  // why members' assignments cannot be changed one by one; empty if they can
  storage::OrdersRecord orders;
  std::vector<EmptySeat> empty_seats;
  std::map<MemberId, Member> members;  // only those of which there is something to say
};

// Whom a change of offsets disturbs.
struct Disturbance {
  std::string everybody;  // why all members must rejoin; empty if only these must
  std::vector<storage::Participant> owners;
};

// For metrics. The first four count since this instance began to serve the group.
struct SteeringCounts {
  size_t rebalances = 0;
  size_t avoided = 0;
  size_t ignored_commits = 0;
  size_t foreign_commits = 0;
  size_t empty_seats = 0;
  size_t waiting_members = 0;
  size_t drained_members = 0;
  bool steered = false;  // if false, only `rebalances` is of interest
  bool has_inherited_seats = false;
};

}  // namespace dogear::groups
