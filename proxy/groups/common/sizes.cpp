#include "proxy/groups/common/sizes.h"

#include <algorithm>

#include "storage/records/varint.h"

namespace dogear::groups {

using storage::varint_size;
using storage::zigzag;

size_t bytes_of(const Protocols& protocols) {
  size_t bytes = 0;
  for (const auto& one : protocols) bytes += listed_bytes(one.name) + listed_bytes(one.metadata.data);
  return bytes;
}

size_t bytes_of(const storage::ConsumerMemberRecord& about) {
  size_t bytes = about.client_id.size() + about.client_host.size();
  if (about.instance) bytes += about.instance->text.size();
  if (about.rack) bytes += about.rack->size();
  if (about.regex) bytes += about.regex->size();
  for (const std::string& topic : about.topics) bytes += listed_bytes(topic);
  return about.classic() != nullptr ? bytes + bytes_of(about.classic()->protocols) : bytes;
}

void BatchSize::add_offset(std::string_view topic, std::string_view metadata, Expiry expiry) {
  // Besides the metadata, version 1 of the value has two times; version 4 has a leader epoch, a time and a topic id.
  const size_t rest = expiry == Expiry::of_its_own ? 28 : 41 + varint_size(metadata.size() + 1);
  add(topic, static_cast<int64_t>(rest + metadata.size()));
}

void BatchSize::add_tombstone(std::string_view topic) { add(topic, -1); }

void BatchSize::add(std::string_view topic, int64_t value_bytes) {
  constexpr size_t rest_of_key = 10;     // its type, two lengths and the partition
  constexpr size_t one_byte_fields = 3;  // attributes, timestamp delta and number of headers
  const auto with_length = [](int64_t bytes) { return varint_size(zigzag(bytes)) + std::max<int64_t>(bytes, 0); };
  const size_t record = one_byte_fields + varint_size(zigzag(records_++)) +
                        with_length(static_cast<int64_t>(rest_of_key + group_bytes_ + topic.size())) +
                        with_length(value_bytes);
  bytes_ += with_length(static_cast<int64_t>(record));
}

bool BatchSize::fits(const Settings& settings) const {
  // Brokers that compress their offsets apply the limit afterwards.
  const bool limit_applies = settings.max_message_bytes && settings.offsets_codec == 0;
  return records_ == 0 || (bytes_ <= max_batch_bytes && (!limit_applies || bytes_ <= *settings.max_message_bytes));
}

}  // namespace dogear::groups
