#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/records/change.h"

namespace dogear::groups {

// One committed offset. There are millions, so what few of them have is kept aside.
struct Offset {
  struct Extras {
    std::string metadata;
    std::optional<Timestamp> expire_time;
  };

  int32_t partition = 0;
  int32_t leader_epoch = -1;
  int64_t offset = -1;
  Timestamp commit_time;
  Uuid topic_id;
  std::unique_ptr<Extras> extras;

  std::string_view metadata() const { return extras ? std::string_view(extras->metadata) : ""; }
  std::optional<Timestamp> expire_time() const { return extras ? extras->expire_time : std::nullopt; }

  // Whether this was committed to the topic that now has that name, and not to an earlier one.
  bool belongs_to(const Uuid& current) const { return topic_id == current || topic_id.empty() || current.empty(); }
};

// The offsets of one group. They change only by applying records, live and in recovery alike.
class OffsetTable {
 public:
  using Partitions = std::vector<Offset>;  // in order of partition; never empty
  using Topics = std::map<std::string, Partitions, std::less<>>;

  void apply(const storage::OffsetsCommitted& record);
  void apply(const storage::OffsetsDeleted& record);

  bool empty() const { return topics_.empty(); }
  size_t size() const { return size_; }
  const Topics& topics() const { return topics_; }
  // If not, each topic's offsets have the same topic id.
  bool may_mix_topic_ids() const { return mixed_; }

  // Empty if the topic has no offsets.
  std::span<const Offset> of(std::string_view topic) const;
  static const Offset* find(std::span<const Offset> offsets, int32_t partition);

 private:
  Topics topics_;
  size_t size_ = 0;
  bool mixed_ = false;
};

}  // namespace dogear::groups
