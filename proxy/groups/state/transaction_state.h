// One group's offsets inside transactions that may not have ended. The rules are in ../transactions.
#pragma once

#include <algorithm>
#include <map>

#include "proxy/groups/common/step_context.h"
#include "storage/records/record_types.h"

namespace dogear::groups {

struct TransactionState {
  std::map<TopicPartition, storage::PendingOffsetsRecord> pending;  // the only part that is stored
  int64_t last_witness = 0;
  int witnesses_in_flight = 0;
  std::vector<RequestId> waiting;  // for a change to the cluster's copy to end

  bool empty() const { return pending.empty() && witnesses_in_flight == 0; }

  // Gives the commit time of the first offset that readers must wait for, if there is one.
  std::optional<Timestamp> apply(
      const storage::Stored<storage::PendingOffsetsRecord, storage::TopicPartitionKey>& stored) {
    const TopicPartition at{stored.key.topic, stored.key.partition};
    pending.erase(at);
    if (!stored.bytes) return std::nullopt;
    const storage::PendingOffsetsRecord& record = pending[at] = *stored.value();
    last_witness = std::max(last_witness, record.last_seen);
    for (const auto& one : record.offsets) last_witness = std::max(last_witness, one.number);
    const auto awaited =
        std::ranges::find(record.offsets, false, &storage::PendingOffsetsRecord::PendingOffset::discarded);
    return awaited != record.offsets.end() ? std::optional{awaited->commit_time} : std::nullopt;
  }
};

}  // namespace dogear::groups
