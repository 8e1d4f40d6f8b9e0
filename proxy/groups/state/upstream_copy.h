#pragma once

#include <map>
#include <span>

#include "storage/records/record_types.h"

namespace dogear::groups {

// What the cluster may hold of a local group's offsets. It is stored.
//
// There is an entry for every offset, and few are looked at between two passes of the mirror. So they are packed into a
// few bytes each, and a topic's are unpacked when they are needed.
class UpstreamCopy {
 public:
  using Partition = storage::UpstreamCopyRecord::Partition;
  using Partitions = std::vector<Partition>;  // in order

  class Topic {
   public:
    const Partition* begin() const { return unpacked().data(); }
    const Partition* end() const { return std::to_address(unpacked().end()); }

   private:
    friend UpstreamCopy;

    const Partitions& unpacked() const;

    std::string packed_;
    mutable Partitions unpacked_;
  };
  using Topics = std::map<std::string, Topic, std::less<>>;

  void apply(const storage::Stored<storage::UpstreamCopyRecord, storage::TopicKey>& stored);
  // Frees what has been unpacked. As after `apply`, nothing that refers to a partition stays valid.
  void pack();

  uint64_t version() const { return version_; }  // rises with each change; it is not stored

  bool empty() const { return topics_.empty(); }
  const Topics& topics() const { return topics_; }

  std::span<const Partition> of(std::string_view topic) const;
  const Partition* find(std::string_view topic, int32_t partition) const { return find(of(topic), partition); }
  static const Partition* find(std::span<const Partition> all, int32_t partition);

 private:
  Topics topics_;
  uint64_t version_ = 0;
};

}  // namespace dogear::groups
