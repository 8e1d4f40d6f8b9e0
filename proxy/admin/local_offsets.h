// The local groups' offsets, for exports and snapshots. Without `only`, each covers all of the call's groups.
#pragma once

#include "proxy/admin/api.h"

namespace dogear::admin {

// Offsets are copied under their partition's lock, which network threads wait for, and are formatted after it.
struct CopiedOffset {
  int32_t partition = 0;
  int32_t leader_epoch = -1;
  int64_t offset = -1;
  Timestamp commit_time;
  std::string metadata;
  bool pending = false;  // for the caller to fill in
};

struct CopiedTopic {
  std::string name;
  std::vector<CopiedOffset> offsets;
};

std::vector<CopiedTopic> copy_offsets(const groups::Group& group);

// Takes in the offsets of transactions that have committed since the mirror's last round.
void take_in_transactions(const Call& call, const std::optional<GroupId>& only);

// Does that first. Gives export rows.
boost::json::array local_offsets(const Call& call, const std::optional<GroupId>& only);

boost::json::object export_row(const GroupId& group, std::string_view topic, int32_t partition, int64_t offset,
                               int32_t epoch, std::string_view metadata);

}  // namespace dogear::admin
