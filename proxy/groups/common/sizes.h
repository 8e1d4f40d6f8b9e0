// How large a request may make a group. Each limit is checked before anything changes, and a request past one gets
// `too_large`. What is stored already is never refused: only growth is.
#pragma once

#include <string_view>

#include "proxy/groups/common/counts.h"
#include "proxy/groups/common/settings.h"
#include "storage/records/consumer_group_records.h"

namespace dogear::groups {

// What Kafka 4 answers when it cannot write a request's records.
constexpr Error too_large = Error::unknown_server_error;

// Limits one commit or delete where message.max.bytes is higher, unknown, or applies only after compression.
constexpr size_t max_batch_bytes = size_t{32} << 20;

// These are far above the brokers' default of 1 MiB, and do not follow it, since a refusal can stop a running group.
constexpr size_t max_member_bytes = size_t{16} << 20;  // of what it joins with, and again of its assignment
constexpr size_t max_classic_group_bytes = size_t{64} << 20;
constexpr size_t max_consumer_group_bytes = size_t{256} << 20;

// Every record repeats its group's id, and deleting a group writes all their keys at once.
constexpr size_t max_repeated_id_bytes = size_t{64} << 20;

// What a string counts for in a list, where even an empty one takes memory.
constexpr size_t listed_bytes(std::string_view text) { return 32 + text.size(); }

size_t bytes_of(const Protocols& protocols);
size_t bytes_of(const storage::ConsumerMemberRecord& about);

// Whether something that takes `before` bytes may come to take `after`.
constexpr bool may_grow(size_t before, size_t after, size_t limit) { return after <= before || after <= limit; }

// The size of the record batch that Kafka 4 would write to __consumer_offsets for a request.
class BatchSize {
 public:
  explicit BatchSize(const GroupId& group) : group_bytes_(group.text.size()) {}

  enum class Expiry { by_retention, of_its_own };
  void add_offset(std::string_view topic, std::string_view metadata, Expiry expiry);
  void add_tombstone(std::string_view topic);

  bool fits(const Settings& settings) const;

 private:
  void add(std::string_view topic, int64_t value_bytes);

  size_t group_bytes_;
  int64_t records_ = 0;
  size_t bytes_ = 61;  // the batch's header
};

}  // namespace dogear::groups
