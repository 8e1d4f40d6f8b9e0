#include "storage/records/change.h"

#include <absl/container/inlined_vector.h>

#include "storage/records/offset_record.h"
#include "storage/records/varint.h"

namespace dogear::storage {
namespace {

using protocol::Buffer;
using protocol::Malformed;
using protocol::Reader;

enum ChangeKind : uint8_t { committed = 1, committed_with_expiry = 2, deleted = 3, put = 4, erased = 5 };

// Room for a record's kind, lengths, times and topic id, and for the numbers of one partition.
constexpr size_t record_overhead = 6 * max_varint_size + sizeof(Uuid);
constexpr size_t partition_overhead = 4 * max_varint_size;

template <class T>
using Scratch = absl::InlinedVector<T, 16>;

// Segments keep these strings in Kafka's encoding, which has a limit.
void check_string(std::string_view text) {
  invariant(text.size() <= protocol::max_string_size, "a stored string fits Kafka's encoding");
}

void begin_offsets(Appender& out, ChangeKind kind, const auto& record) {
  check_string(record.group);
  check_string(record.topic);
  out.varint(kind);
  out.sized(record.group);
  out.sized(record.topic);
  out.varint(record.partitions.size());
}

void encode(Buffer& bytes, const OffsetsCommitted& record) {
  size_t room = record_overhead + record.group.size() + record.topic.size();
  for (const PartitionOffset& one : record.partitions) room += partition_overhead + one.metadata.size();
  Appender out(bytes, room);
  begin_offsets(out, record.expire_time ? committed_with_expiry : committed, record);
  out.raw({record.topic_id.bytes.data(), record.topic_id.bytes.size()});
  out.varint(zigzag(record.commit_time.time_since_epoch().count()));
  if (record.expire_time) out.varint(zigzag(record.expire_time->time_since_epoch().count()));
  for (const PartitionOffset& one : record.partitions) {
    check_string(one.metadata);
    out.varint(static_cast<uint32_t>(one.partition));
    out.varint(zigzag(one.leader_epoch));
    out.varint(zigzag(one.offset));
    out.sized(one.metadata);
  }
}

void encode(Buffer& bytes, const OffsetsDeleted& record) {
  Appender out(
      bytes, record_overhead + record.group.size() + record.topic.size() + record.partitions.size() * max_varint_size);
  begin_offsets(out, deleted, record);
  for (const int32_t partition : record.partitions) out.varint(static_cast<uint32_t>(partition));
}

void encode(Buffer& bytes, const KeyValue& record) {
  invariant(!is_offset_key(record.key), "offsets are not stored as KeyValue");
  Appender out(bytes, record_overhead + record.key.size() + record.value.value_or("").size());
  out.varint(record.value ? put : erased);
  out.sized(record.key);
  if (record.value) out.sized(*record.value);
}

std::string_view read_string(Reader& reader) {
  const uint32_t size = reader.varint();
  if (size > protocol::max_string_size) throw Malformed("a string is too long for Kafka's encoding");
  return reader.take(size);
}

size_t read_count(Reader& reader, size_t smallest_element) {
  const size_t count = reader.varint();
  if (count > reader.remaining().size() / smallest_element) throw Malformed("a record has more partitions than bytes");
  return count;
}

Timestamp read_time(Reader& reader) { return Timestamp{std::chrono::milliseconds{read_zigzag(reader)}}; }

void read_committed(Reader& reader, ChangeKind kind, const RecordVisitor& visit) {
  OffsetsCommitted record{.group = read_string(reader), .topic = read_string(reader)};
  Scratch<PartitionOffset> partitions(read_count(reader, 4));
  reader(record.topic_id);
  record.commit_time = read_time(reader);
  if (kind == committed_with_expiry) record.expire_time = read_time(reader);
  for (PartitionOffset& one : partitions) {
    one.partition = static_cast<int32_t>(read_varint(reader));
    one.leader_epoch = static_cast<int32_t>(read_zigzag(reader));
    one.offset = read_zigzag(reader);
    one.metadata = read_string(reader);
  }
  record.partitions = partitions;
  visit(record);
}

void read_deleted(Reader& reader, const RecordVisitor& visit) {
  OffsetsDeleted record{.group = read_string(reader), .topic = read_string(reader)};
  Scratch<int32_t> partitions(read_count(reader, 1));
  for (int32_t& partition : partitions) partition = static_cast<int32_t>(reader.varint());
  record.partitions = partitions;
  visit(record);
}

void read_key_value(Reader& reader, ChangeKind kind, const RecordVisitor& visit) {
  KeyValue record{.key = reader.take(reader.varint())};
  if (is_offset_key(record.key)) throw Malformed("a plain record has the key of an offset");
  if (kind == put) record.value = reader.take(reader.varint());
  visit(record);
}

}  // namespace

void Change::add(const Record& record) {
  std::visit([&](const auto& one) { encode(bytes_, one); }, record);
}

void Change::clear() {
  constexpr size_t keep = size_t{1} << 20;
  bytes_.clear();
  bytes_.trim(keep);
}

void Change::read(std::string_view bytes, const RecordVisitor& visit) {
  for (Reader reader(bytes); !reader.remaining().empty();) {
    switch (const auto kind = ChangeKind{reader.read<uint8_t>()}) {
      case committed:
      case committed_with_expiry:
        read_committed(reader, kind, visit);
        break;
      case deleted:
        read_deleted(reader, visit);
        break;
      case put:
      case erased:
        read_key_value(reader, kind, visit);
        break;
      default:
        throw Malformed("a record is of a kind that this release of dogear does not know");
    }
  }
}

}  // namespace dogear::storage
