// One journal file: a header block, then batches that each begin on a block, then zeros. A batch is a header and
// entries. An entry is a partition and a change.
//
//   u64  the batch's number, which counts up across files without gaps
//   u32  the size of the entries
//   u32  their checksum
//   u32  the checksum of the 16 bytes above, XOR the file's salt
//   ...  entries, each a partition (varint) and a change (a varint length, then bytes)
//
// Batches are padded to whole blocks, so that a torn write cannot touch a sector of an earlier batch. Only one batch is
// unsynced at a time.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "storage/local/folder.h"
#include "storage/records/varint.h"

namespace dogear::storage {

constexpr uint32_t smallest_block = 64;
constexpr uint32_t largest_block = 65536;
constexpr size_t batch_header_size = 20;
constexpr size_t max_change_size = size_t{1} << 30;

struct JournalHeader {
  static constexpr std::string_view magic = "dogear-j";

  uint64_t number = 0;
  uint64_t size = 0;  // of the file, which never changes
  int32_t partitions = 0;
  uint32_t block_size = 0;
  uint32_t batch_limit = 0;  // the most that a crash can tear; 0 in a closed file, which is never written to
  uint32_t salt = 0;         // keeps a client's bytes from passing for a batch header

  bool closed() const { return batch_limit == 0; }
  uint64_t whole_blocks(uint64_t bytes) const { return (bytes + block_size - 1) / block_size * block_size; }

  static void fields(auto& wire, auto& self) {
    wire(self.number);
    wire(self.size);
    wire(self.partitions);
    wire(self.block_size);
    wire(self.batch_limit);
    wire(self.salt);
  }
};

struct Entry {
  int32_t partition = 0;
  std::string_view change;
};

inline void append_entry(protocol::Buffer& entries, Entry entry) {
  Appender out(entries, 2 * max_varint_size + entry.change.size());
  out.varint(entry.partition);
  out.sized(entry.change);
}

inline Entry read_entry(protocol::Reader& entries) {
  return {.partition = static_cast<int32_t>(entries.varint()), .change = entries.take(entries.varint())};
}

// Durably creates a file of the header and zeros. Writing over zeros needs no new space, and a sync no metadata.
std::unique_ptr<File> create_journal(const Folder& folder, const JournalHeader& header);

// Durably creates a closed file without batches.
JournalHeader create_empty_journal(const Folder& folder, uint64_t number, int32_t partitions);

// Appends a whole batch, padding included.
void encode_batch(protocol::Buffer& output, const JournalHeader& header, uint64_t number, std::string_view entries);

class JournalReader {
 public:
  struct Batch {
    uint64_t number = 0;
    uint64_t position = 0;
    std::string_view entries;  // lasts until the reader's next call
  };

  // Throws Damage if the header is wrong, or the file has not the size that it names.
  JournalReader(const Folder& folder, uint64_t number);

  // For repair: takes a file of any size, and works out a lost header from the first batch. Null if that fails too.
  static std::optional<JournalReader> salvage(const Folder& folder, uint64_t number);

  const Path& path() const { return file_.path(); }
  const JournalHeader& header() const { return header_; }
  uint64_t file_size() const { return file_.size(); }
  uint64_t position() const { return position_; }

  // Null, without moving on, where there is no intact batch.
  std::optional<Batch> next();

  // What follows the last batch, without the zeros at its end. Throws Damage unless one torn batch explains it.
  std::string torn_tail();

  // The position after the last byte that is not zero, but at least `position()`.
  uint64_t end_of_data();

  // Moves on to the next intact batch header, if there is one.
  bool skip_damage();

 private:
  struct BatchHeader;

  JournalReader(FileReader file, const JournalHeader& header);

  std::optional<BatchHeader> batch_header_at(uint64_t position);
  std::optional<uint64_t> later_batch(uint64_t end);

  FileReader file_;
  JournalHeader header_;
  uint64_t position_ = 0;
};

using EntryVisitor = std::function<void(const Entry&)>;

// Turns protocol::Malformed, from `visit` too, into an error that names the file and position.
void read_entries(const JournalReader& reader, const JournalReader::Batch& batch, int32_t partitions,
                  const EntryVisitor& visit);

// Durably writes a closed copy of the intact batches that begin before `end`. `from` and `to` may be the same.
// Gives the copy's size.
uint64_t copy_journal(const Folder& from, const Folder& to, uint64_t number, uint64_t end);

}  // namespace dogear::storage
