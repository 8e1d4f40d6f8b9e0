// Turns the description of a record type into the key and value of a KeyValue, and back.
#pragma once

#include <string>
#include <string_view>

#include "protocol/wire.h"
#include "storage/records/change.h"

namespace dogear::storage {

// How every key begins.
struct GroupKey {
  int16_t type = 0;
  std::string_view group;

  static void fields(auto& wire, auto& self) {
    wire(self.type);
    wire(self.group);
  }
};

inline GroupKey decode_key(std::string_view key) { return protocol::decode<GroupKey>(key, {}); }

inline std::string_view group_of(const Record& record) {
  if (const auto* committed = std::get_if<OffsetsCommitted>(&record)) return committed->group;
  if (const auto* deleted = std::get_if<OffsetsDeleted>(&record)) return deleted->group;
  return decode_key(std::get<KeyValue>(record).key).group;
}

template <class Value>
std::string encode_key(const GroupId& group, const auto&... rest) {
  return (protocol::encode(GroupKey{Value::key_type, group.text}, {}) + ... + protocol::encode(rest, {}));
}

template <class Value>
std::string encode_value(const Value& value) {
  return protocol::encode(Value::format.version, {}) + protocol::encode(value, Value::format);
}

// `rest` is what the type's key has after the group.
template <class Value>
void add_value(Change& change, const Value& value, const GroupId& group, const auto&... rest) {
  change.add(KeyValue{encode_key<Value>(group, rest...), encode_value(value)});
}

template <class Value>
void add_tombstone(Change& change, const GroupId& group, const auto&... rest) {
  change.add(KeyValue{encode_key<Value>(group, rest...)});
}

template <class Value>
Value decode_value(std::string_view bytes) {
  protocol::Reader reader(bytes, Value::format);
  reader.trust_lengths();
  if (reader.read<int16_t>() != Value::format.version) {
    throw protocol::Malformed("a record has a version that this release of dogear does not know");
  }
  return reader.read<Value>();
}

}  // namespace dogear::storage
