#include "storage/local/repair.h"

#include <algorithm>

#include <fmt/core.h>

#include "storage/local/live_records.h"
#include "storage/local/recovery.h"
#include "storage/local/segment.h"

namespace dogear::storage {
namespace {

using Kind = FileSystem::Kind;

bool is_damaged(const Folder& folder) {
  try {
    read_log(folder, read_manifest(folder), [](int32_t, const Record&) {});
    return false;
  } catch (const Damage&) {
    return true;
  }
}

Path save_originals(const Folder& folder) {
  FileSystem& files = folder.files();
  Path root;
  for (int attempt = 1; root.empty() || files.kind(root) != Kind::missing; ++attempt) {
    root = folder.root() / fmt::format("before-repair-{}", attempt);
  }
  const Folder saved(files, root);
  saved.create();
  for (const int32_t partition : folder.partitions())
    copy_segments(folder, saved, partition, folder.segments(partition));
  for (const uint64_t number : folder.journals()) copy_file(files, folder.journal(number), saved.journal(number));
  if (files.kind(folder.manifest()) == Kind::file) copy_file(files, folder.manifest(), saved.manifest());
  files.sync_directory(root);
  return root;
}

class Repair {
 public:
  Repair(Folder folder, const LocalLogOptions& options)
      : folder_(std::move(folder)), options_(options), journals_(folder_.journals()) {}

  RepairReport run() {
    read_or_guess_manifest();
    ChangesByPartition changes(manifest_.partitions());
    salvage_journals(changes);
    report_.originals = save_originals(folder_);

    // New files have new names, and count only once the manifest names them.
    for (int32_t partition = 0; partition < manifest_.partitions(); ++partition) {
      LiveRecords records;
      const uint64_t base_offset = salvage_segments(partition, records);
      changes.move_into(records, partition);
      manifest_.segments[partition] = records.write(folder_, partition, base_offset, options_.record_batch_bytes);
      report_.records += manifest_.segments[partition].records;
    }
    manifest_.journal.file = std::max(manifest_.journal.file, journals_.empty() ? 0 : journals_.back()) + 1;
    create_empty_journal(folder_, manifest_.journal.file, manifest_.partitions());
    write_manifest(folder_, manifest_);
    remove_leftovers(folder_, manifest_);
    report_.repaired = true;
    return report_;
  }

 private:
  void lose(const Path& file, std::string_view what) {
    report_.losses.push_back(fmt::format("{}: {}", file.native(), what));
  }

  void lose_bytes(const Path& file, uint64_t begin, uint64_t end) {
    lose(file, fmt::format("the bytes from {} to {} are unreadable", begin, end));
  }

  void read_or_guess_manifest() {
    try {
      manifest_ = read_manifest(folder_);
      guessed_ = false;
      std::erase_if(journals_, [&](uint64_t number) { return number < manifest_.journal.file; });
    } catch (const Damage&) {
      lose(folder_.manifest(), "it is unreadable, so the cluster id is forgotten and missing files go unnoticed");
      manifest_.segments.resize(guess_partitions());
      if (!journals_.empty()) manifest_.journal.file = journals_.front();
    }
  }

  int32_t guess_partitions() const {
    for (const uint64_t number : journals_) {
      const auto reader = JournalReader::salvage(folder_, number);
      if (reader && reader->header().partitions > 0) return reader->header().partitions;
    }
    const auto present = folder_.partitions();
    if (!present.empty() && present.back() >= options_.partitions) {
      throw std::runtime_error(
          fmt::format("{} has more than {} partitions, and no file says how many; give --partitions",
                      folder_.root().native(), options_.partitions));
    }
    return options_.partitions;
  }

  void salvage_journals(ChangesByPartition& changes) {
    uint64_t expected = manifest_.journal.file;
    for (const uint64_t number : journals_) {
      if (number != expected) lose(folder_.journal(expected), "it is missing");
      expected = number + 1;
      if (auto reader = JournalReader::salvage(folder_, number)) {
        salvage_journal(*reader, changes);
      } else {
        lose(folder_.journal(number), "nothing in it is readable");
      }
    }
    if (journals_.empty()) lose(folder_.journal(expected), "it is missing");
  }

  void salvage_journal(JournalReader& reader, ChangesByPartition& changes) {
    uint64_t& next_batch = manifest_.journal.batch;
    for (;;) {
      while (const auto batch = reader.next()) {
        if (batch->number > next_batch && (next_batch > 1 || !guessed_)) {
          lose(reader.path(), fmt::format("batches {} to {} are lost before position {}", next_batch, batch->number - 1,
                                          batch->position));
        }
        next_batch = batch->number + 1;
        read_entries(reader, *batch, manifest_.partitions(), [&](const Entry& entry) { changes.add(entry); });
      }
      const uint64_t begin = reader.position();
      const bool more = reader.skip_damage();
      const uint64_t end = more ? reader.position() : reader.end_of_data();
      if (begin < end) lose_bytes(reader.path(), begin, end);
      if (!more) break;
    }
    if (reader.file_size() < reader.header().size) lose_bytes(reader.path(), reader.file_size(), reader.header().size);
  }

  // Gives a base offset that no file of the partition has or had.
  uint64_t salvage_segments(int32_t partition, LiveRecords& records) {
    const SegmentInfo& named = manifest_.segments[partition];
    std::vector<uint64_t> present;
    if (folder_.files().kind(folder_.partition(partition)) == Kind::directory) present = folder_.segments(partition);
    const bool named_is_present = named.records > 0 && std::ranges::binary_search(present, named.base_offset);
    if (named.records > 0 && !named_is_present) lose(folder_.segment(partition, named.base_offset), "it is missing");

    // Others than the named one are left over from a compaction, and better than nothing if it is gone.
    const bool read_all = guessed_ || (named.records > 0 && !named_is_present);
    for (const uint64_t base_offset : present) {
      const bool is_named = named_is_present && base_offset == named.base_offset;
      if (!is_named && !read_all) continue;
      FileReader file(folder_.files(), folder_.segment(partition, base_offset));
      salvage_segment(
          file, [&](const Record& record) { records.apply(record); },
          [&](uint64_t begin, uint64_t end) { lose_bytes(file.path(), begin, end); });
      if (is_named && file.size() < named.bytes) lose_bytes(file.path(), file.size(), named.bytes);
    }
    return std::max(named.base_offset + named.records, present.empty() ? 0 : present.back() + 1);
  }

  const Folder folder_;
  const LocalLogOptions& options_;
  std::vector<uint64_t> journals_;
  Manifest manifest_;
  bool guessed_ = true;
  RepairReport report_;
};

}  // namespace

RepairReport repair_folder(const LocalLogOptions& options) {
  const Folder folder(*options.file_system, options.directory);
  const auto lock = folder.lock(FileSystem::Access::exclusive);
  require_log(folder);
  return is_damaged(folder) ? Repair(folder, options).run() : RepairReport{};
}

}  // namespace dogear::storage
