#include "storage/local/segment.h"

#include <fmt/core.h>

#include "storage/local/envelope.h"
#include "storage/records/offset_record.h"
#include "storage/records/varint.h"

namespace dogear::storage {
namespace {

using protocol::Malformed;
using protocol::Reader;
using protocol::Writer;

// The part of a batch that its checksum does not cover.
struct BatchPrefix {
  static constexpr size_t size = 21;
  static constexpr size_t counted_in_length = 9;

  uint64_t base_offset = 0;
  uint32_t length = 0;
  int32_t leader_epoch = 0;
  int8_t magic = 2;
  uint32_t checksum = 0;

  static void fields(auto& wire, auto& self) {
    wire(self.base_offset);
    wire(self.length);
    wire(self.leader_epoch);
    wire(self.magic);
    wire(self.checksum);
  }
};

// No compression, timestamps or producer.
struct BatchHeader {
  static constexpr size_t size = 40;

  int16_t attributes = 0;
  int32_t last_offset_delta = 0;
  int64_t base_timestamp = -1;
  int64_t max_timestamp = -1;
  int64_t producer_id = -1;
  int16_t producer_epoch = -1;
  int32_t base_sequence = -1;
  int32_t records = 0;

  static void fields(auto& wire, auto& self) {
    wire(self.attributes);
    wire(self.last_offset_delta);
    wire(self.base_timestamp);
    wire(self.max_timestamp);
    wire(self.producer_id);
    wire(self.producer_epoch);
    wire(self.base_sequence);
    wire(self.records);
  }
};

struct Batch {
  uint64_t base_offset = 0;
  std::string_view checked;  // the header and the records

  uint64_t size() const { return BatchPrefix::size + checked.size(); }
};

std::optional<Batch> batch_at(FileReader& file, uint64_t position) {
  const std::string_view bytes = file.read(position, BatchPrefix::size);
  if (bytes.size() < BatchPrefix::size) return std::nullopt;
  const auto prefix = protocol::decode<BatchPrefix>(bytes, {});
  if (prefix.magic != BatchPrefix{}.magic || prefix.leader_epoch != 0) return std::nullopt;
  if (prefix.length < BatchPrefix::counted_in_length + BatchHeader::size) return std::nullopt;
  const size_t size = prefix.length - BatchPrefix::counted_in_length;
  if (size > file.size() - position - BatchPrefix::size) return std::nullopt;
  const std::string_view checked = file.read(position + BatchPrefix::size, size);
  if (crc32c(checked) != prefix.checksum) return std::nullopt;
  return Batch{prefix.base_offset, checked};
}

// Gathers neighbouring offsets into as few records as their shared fields allow.
class OffsetRuns {
 public:
  explicit OffsetRuns(const RecordVisitor& visit) : visit_(visit) {}

  void add(std::string_view key_bytes, std::string_view value_bytes) {
    const auto key = protocol::decode<OffsetKey>(key_bytes, {});
    Reader reader(value_bytes, OffsetValue::format);
    if (reader.read<int16_t>() != OffsetValue::format.version) throw Malformed("an offset has an unknown version");
    const auto value = reader.read<OffsetValue>();
    const Uuid topic_id = value.topic_id.value_or(Uuid{});
    if (partitions_.empty() || value.commit_time != run_.commit_time || key.topic != run_.topic ||
        key.group != run_.group || topic_id != run_.topic_id || value.expire_time != run_.expire_time) {
      flush();
      run_ = {key.group, key.topic, topic_id, value.commit_time, value.expire_time};
    }
    partitions_.push_back({key.partition, value.leader_epoch, value.offset, value.metadata});
  }

  void flush() {
    if (partitions_.empty()) return;
    run_.partitions = partitions_;
    visit_(run_);
    partitions_.clear();
  }

 private:
  const RecordVisitor& visit_;
  OffsetsCommitted run_;
  std::vector<PartitionOffset> partitions_;
};

// Gives the number of records.
int32_t read_records(const Batch& batch, const RecordVisitor& visit) {
  Reader records(batch.checked);
  const auto header = records.read<BatchHeader>();
  if (header.attributes != 0) throw Malformed("a batch is compressed or transactional");
  OffsetRuns offsets(visit);
  for (int32_t i = 0; i < header.records; ++i) {
    Reader record(records.take(read_zigzag(records)));
    record.take(1);       // attributes
    read_varint(record);  // timestamp delta
    read_varint(record);  // offset delta
    const std::string_view key = record.take(read_zigzag(record));
    const std::string_view value = record.take(read_zigzag(record));
    is_offset_key(key) ? offsets.add(key, value) : visit(KeyValue{key, value});
  }
  offsets.flush();
  return header.records;
}

int32_t replay_batch(const Path& file, uint64_t position, const Batch& batch, const RecordVisitor& visit) {
  try {
    return read_records(batch, visit);
  } catch (const Malformed& error) {
    refuse_record(file, position, error.what());
  }
}

}  // namespace

void SegmentWriter::add(const Record& record) {
  if (const auto* committed = std::get_if<OffsetsCommitted>(&record)) return add_offsets(*committed);
  const auto* pair = std::get_if<KeyValue>(&record);
  invariant(pair != nullptr && pair->value.has_value(), "a segment holds no deletions");
  add_pair(pair->key, *pair->value);
}

void SegmentWriter::add_offsets(const OffsetsCommitted& record) {
  const auto topic_id = record.topic_id.empty() ? std::nullopt : std::optional(record.topic_id);
  for (const PartitionOffset& one : record.partitions) {
    key_.clear();
    value_.clear();
    Writer{key_}(OffsetKey{.group = record.group, .topic = record.topic, .partition = one.partition});
    Writer writer(value_, OffsetValue::format);
    writer(OffsetValue::format.version);
    writer(OffsetValue{one.offset, one.leader_epoch, one.metadata, record.commit_time, topic_id, record.expire_time});
    add_pair(key_.view(), value_.view());
  }
}

void SegmentWriter::add_pair(std::string_view key, std::string_view value) {
  constexpr size_t one_byte_fields = 3;
  const uint64_t offset_delta = zigzag(record_count_);
  const uint64_t key_size = zigzag(std::ssize(key));
  const uint64_t value_size = zigzag(std::ssize(value));
  const size_t size = one_byte_fields + varint_size(offset_delta) + varint_size(key_size) + key.size() +
                      varint_size(value_size) + value.size();
  {
    Appender out(records_, max_varint_size + size);
    out.varint(zigzag(static_cast<int64_t>(size)));
    out.varint(0);  // attributes
    out.varint(0);  // timestamp delta
    out.varint(offset_delta);
    out.varint(key_size);
    out.raw(key);
    out.varint(value_size);
    out.raw(value);
    out.varint(0);  // headers
  }
  ++record_count_;
  if (records_.size() >= batch_size_) end_batch();
}

void SegmentWriter::end_batch() {
  if (record_count_ == 0) return;
  const size_t start = batches_.size();
  Writer writer(batches_);
  writer(BatchPrefix{});
  writer(BatchHeader{.last_offset_delta = record_count_ - 1, .records = record_count_});
  writer.raw(records_.view());

  const std::string_view checked = batches_.view().substr(start + BatchPrefix::size);
  const BatchPrefix prefix{.base_offset = info_.base_offset + info_.records,
                           .length = static_cast<uint32_t>(BatchPrefix::counted_in_length + checked.size()),
                           .checksum = crc32c(checked)};
  protocol::encode(prefix, {}).copy(batches_.data() + start, BatchPrefix::size);

  info_.records += std::exchange(record_count_, 0);
  records_.clear();
  if (batches_.size() >= FileReader::window_size) flush();
}

void SegmentWriter::flush() {
  file_.write(info_.bytes, batches_.view());
  info_.bytes += batches_.size();
  batches_.clear();
}

SegmentInfo SegmentWriter::finish() {
  end_batch();
  flush();
  return info_;
}

void read_segment(const Folder& folder, int32_t partition, const SegmentInfo& info, const RecordVisitor& visit) {
  if (info.records == 0) return;
  FileReader file(folder.files(), folder.segment(partition, info.base_offset));
  if (file.size() != info.bytes) throw Damage::wrong_size(file.path(), file.size(), info.bytes);
  uint64_t offset = info.base_offset;
  for (uint64_t position = 0; position < file.size();) {
    const auto batch = batch_at(file, position);
    if (!batch) throw Damage(file.path(), position, "a record batch's header or checksum is wrong");
    if (batch->base_offset != offset) {
      throw Damage(file.path(), position, fmt::format("offset {} is where {} belongs", batch->base_offset, offset));
    }
    offset += replay_batch(file.path(), position, *batch, visit);
    position += batch->size();
  }
}

void salvage_segment(FileReader& file, const RecordVisitor& visit,
                     const std::function<void(uint64_t begin, uint64_t end)>& skipped) {
  uint64_t intact_end = 0;
  for (uint64_t position = 0; position < file.size();) {
    const auto batch = batch_at(file, position);
    if (!batch) {
      ++position;
      continue;
    }
    if (intact_end < position) skipped(intact_end, position);
    replay_batch(file.path(), position, *batch, visit);
    intact_end = position += batch->size();
  }
  if (intact_end < file.size()) skipped(intact_end, file.size());
}

}  // namespace dogear::storage
