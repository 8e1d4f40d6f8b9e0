#include "storage/local/journal_file.h"

#include <algorithm>

#include <fmt/core.h>

#include "storage/local/envelope.h"
#include "storage/local/options.h"

namespace dogear::storage {
namespace {

// Large enough to be quick, and small enough that a commit's sync does not wait long behind one.
constexpr size_t zeros_size = FileReader::window_size;

std::string_view zeros(size_t count) {
  static const std::string all(zeros_size, '\0');
  return std::string_view(all).substr(0, count);
}

uint32_t header_checksum(std::string_view batch, uint32_t salt) {
  return crc32c(batch.substr(0, batch_header_size - sizeof(uint32_t))) ^ salt;
}

JournalHeader read_header(FileReader& file, uint64_t number) {
  const auto header = unwrap<JournalHeader>(file);
  if (header.number != number) throw Damage(file.path(), 0, fmt::format("it is journal {}", header.number));
  if (header.block_size < smallest_block || header.block_size > largest_block)
    throw Damage(file.path(), 0, "its block size is impossible");
  if (header.partitions < 1 || header.partitions > max_partitions)
    throw Damage(file.path(), 0, "its partition count is impossible");
  return header;
}

}  // namespace

struct JournalReader::BatchHeader {
  uint64_t number = 0;
  uint32_t size = 0;
  uint32_t entries_checksum = 0;
  uint32_t checksum = 0;

  static void fields(auto& wire, auto& self) {
    wire(self.number);
    wire(self.size);
    wire(self.entries_checksum);
    wire(self.checksum);
  }
};

std::unique_ptr<File> create_journal(const Folder& folder, const JournalHeader& header) {
  return folder.replace(folder.journal(header.number), [&](File& file) {
    for (uint64_t position = 0; position < header.size; position += zeros_size) {
      file.write(position, zeros(header.size - position));
    }
    file.write(0, wrap(header));
  });
}

JournalHeader create_empty_journal(const Folder& folder, uint64_t number, int32_t partitions) {
  const JournalHeader header{
      .number = number, .size = smallest_block, .partitions = partitions, .block_size = smallest_block};
  create_journal(folder, header);
  return header;
}

void encode_batch(protocol::Buffer& output, const JournalHeader& header, uint64_t number, std::string_view entries) {
  const size_t start = output.size();
  const size_t size = batch_header_size + entries.size();
  output.prepare(header.whole_blocks(size));
  protocol::Writer writer(output);
  writer(number);
  writer(static_cast<uint32_t>(entries.size()));
  writer(crc32c(entries));
  writer(header_checksum(output.view().substr(start), header.salt));
  writer.raw(entries);
  writer.raw(zeros(header.whole_blocks(size) - size));
}

JournalReader::JournalReader(const Folder& folder, uint64_t number)
    : file_(folder.files(), folder.journal(number)),
      header_(read_header(file_, number)),
      position_(header_.block_size) {
  if (file_.size() != header_.size) throw Damage::wrong_size(path(), file_.size(), header_.size);
}

JournalReader::JournalReader(FileReader file, const JournalHeader& header)
    : file_(std::move(file)), header_(header), position_(header.block_size) {}

std::optional<JournalReader> JournalReader::salvage(const Folder& folder, uint64_t number) {
  FileReader file(folder.files(), folder.journal(number));
  try {
    const JournalHeader header = read_header(file, number);
    return JournalReader(std::move(file), header);
  } catch (const Damage&) {
    for (uint32_t block = smallest_block; block <= largest_block; block *= 2) {
      const std::string_view bytes = file.read(block, batch_header_size);
      if (bytes.size() < batch_header_size) break;
      const auto first = protocol::decode<BatchHeader>(bytes, {});
      const uint32_t salt = header_checksum(bytes, first.checksum);
      if (first.size > 0 && crc32c(file.read(block + batch_header_size, first.size)) == first.entries_checksum) {
        const JournalHeader header{.number = number, .size = file.size(), .block_size = block, .salt = salt};
        return JournalReader(std::move(file), header);
      }
    }
    return std::nullopt;
  }
}

std::optional<JournalReader::BatchHeader> JournalReader::batch_header_at(uint64_t position) {
  const std::string_view bytes = file_.read(position, batch_header_size);
  if (bytes.size() < batch_header_size) return std::nullopt;
  const auto batch = protocol::decode<BatchHeader>(bytes, {});
  if (batch.size == 0 || batch.checksum != header_checksum(bytes, header_.salt)) return std::nullopt;
  return batch;
}

std::optional<JournalReader::Batch> JournalReader::next() {
  const auto batch = batch_header_at(position_);
  if (!batch) return std::nullopt;
  const std::string_view entries = file_.read(position_ + batch_header_size, batch->size);
  if (entries.size() != batch->size || crc32c(entries) != batch->entries_checksum) return std::nullopt;
  const uint64_t after = position_ + header_.whole_blocks(batch_header_size + batch->size);
  return Batch{batch->number, std::exchange(position_, after), entries};
}

uint64_t JournalReader::end_of_data() {
  uint64_t end = position_;
  for (uint64_t position = position_; position < file_.size(); position += zeros_size) {
    const std::string_view bytes = file_.read(position, zeros_size);
    if (bytes != zeros(bytes.size())) end = position + bytes.find_last_not_of('\0') + 1;
  }
  return end;
}

std::optional<uint64_t> JournalReader::later_batch(uint64_t end) {
  for (uint64_t position = position_ + header_.block_size; position < end; position += header_.block_size) {
    if (batch_header_at(position)) return position;
  }
  return std::nullopt;
}

std::string JournalReader::torn_tail() {
  const uint64_t end = end_of_data();
  if (header_.closed() && position_ < header_.size) throw Damage(path(), position_, "a batch's checksum is wrong");
  if (const auto later = later_batch(end)) {
    throw Damage(path(), position_, fmt::format("a batch's checksum is wrong, and another follows at {}", *later));
  }
  const auto batch = batch_header_at(position_);
  if (end - position_ > (batch ? header_.whole_blocks(batch_header_size + batch->size) : header_.batch_limit)) {
    throw Damage(path(), position_, fmt::format("bytes up to {} are wrong, more than a crash can tear", end));
  }
  return std::string(file_.read(position_, end - position_));
}

bool JournalReader::skip_damage() {
  const auto later = later_batch(file_.size());
  if (later) position_ = *later;
  return later.has_value();
}

void read_entries(const JournalReader& reader, const JournalReader::Batch& batch, int32_t partitions,
                  const EntryVisitor& visit) {
  try {
    for (protocol::Reader entries(batch.entries); !entries.remaining().empty();) {
      const Entry entry = read_entry(entries);
      if (entry.partition < 0 || entry.partition >= partitions) throw protocol::Malformed("its partition is unknown");
      visit(entry);
    }
  } catch (const protocol::Malformed& error) {
    refuse_record(reader.path(), batch.position, error.what());
  }
}

uint64_t copy_journal(const Folder& from, const Folder& to, uint64_t number, uint64_t end) {
  JournalReader reader(from, number);
  JournalHeader header = reader.header();
  header.batch_limit = 0;
  header.size = header.block_size;
  to.replace(to.journal(number), [&](File& file) {
    protocol::Buffer bytes;
    const auto flush = [&] {
      file.write(header.size, bytes.view());
      header.size += bytes.size();
      bytes.clear();
    };
    while (reader.position() < end) {
      const auto batch = reader.next();
      if (!batch) break;
      encode_batch(bytes, header, batch->number, batch->entries);
      if (bytes.size() >= FileReader::window_size) flush();
    }
    flush();
    std::string first_block = wrap(header);
    first_block.resize(header.block_size);
    file.write(0, first_block);
  });
  return header.size;
}

}  // namespace dogear::storage
