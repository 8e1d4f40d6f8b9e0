#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>

#include "storage/records/change.h"

namespace dogear::groups {

// One committed offset. There are millions, so the offsets of a topic share one `Details` where they can.
struct Offset {
  struct Details : boost::intrusive_ref_counter<Details, boost::thread_unsafe_counter> {
    Details(const Uuid& id, std::string text, std::optional<Timestamp> expiry)
        : topic_id(id), metadata(std::move(text)), expire_time(expiry) {}

    Uuid topic_id;
    std::string metadata;
    std::optional<Timestamp> expire_time;
  };

  int32_t partition = 0;
  int32_t leader_epoch = -1;
  int64_t offset = -1;
  Timestamp commit_time;
  boost::intrusive_ptr<const Details> details;  // never shared between two tables, which may be on two threads

  const Uuid& topic_id() const { return details->topic_id; }
  std::string_view metadata() const { return details->metadata; }
  std::optional<Timestamp> expire_time() const { return details->expire_time; }

  // Whether this was committed to the topic that now has that name, and not to an earlier one.
  bool belongs_to(const Uuid& current) const { return topic_id() == current || topic_id().empty() || current.empty(); }
};

// The offsets of one group. They change only by applying records, live and in recovery alike.
class OffsetTable {
 public:
  using Partitions = std::vector<Offset>;  // in order of partition; never empty
  using Topics = std::map<std::string, Partitions, std::less<>>;

  OffsetTable() = default;
  OffsetTable(OffsetTable&&) = default;
  OffsetTable& operator=(OffsetTable&&) = default;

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
