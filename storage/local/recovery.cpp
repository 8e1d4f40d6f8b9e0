#include "storage/local/recovery.h"

#include <algorithm>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "storage/local/envelope.h"
#include "storage/local/segment.h"

namespace dogear::storage {
namespace {

// Journal 0 comes before the manifest and never holds a batch. Anything more shows that a manifest was lost.
bool is_new(const Folder& folder) {
  if (folder.files().kind(folder.manifest()) != FileSystem::Kind::missing) return false;
  const auto journals = folder.journals();
  return folder.partitions().empty() && (journals.empty() || journals.back() == 0);
}

void initialize(const Folder& folder, int32_t partitions) {
  create_empty_journal(folder, 0, partitions);
  write_manifest(folder, {.segments = std::vector<SegmentInfo>(partitions)});
}

// Whoever wrote these files, a killed process or `cp`, may not have synced them.
void sync_segments_and_manifest(const Folder& folder, const Manifest& manifest) {
  FileSystem& files = folder.files();
  for (int32_t partition = 0; partition < manifest.partitions(); ++partition) {
    const SegmentInfo& segment = manifest.segments[partition];
    if (segment.records == 0) continue;
    files.open(folder.segment(partition, segment.base_offset))->sync();
    files.sync_directory(folder.partition(partition));
  }
  files.open(folder.manifest())->sync();
}

void save_torn_tail(const Folder& folder, const TornTail& torn) {
  const Path path = folder.torn_tail(torn.journal);
  folder.replace(path, [&](File& file) { file.write(0, wrap(torn)); });
  spdlog::warn("{} ends in an incomplete batch at position {}, as after a power loss; its {} bytes are moved to {}",
               folder.journal(torn.journal).native(), torn.position, torn.bytes.data.size(), path.native());
}

// After a failed sync the kernel may keep showing bytes that it will never write, and report the next sync as a
// success. So the files that the last process could still write to are replaced by closed copies.
Journal::Sizes close_journals(const Folder& folder, const JournalScan& scan) {
  uint64_t last_written = 0;
  for (const auto& [header, end] : scan.files) {
    if (end > header.block_size) last_written = header.number;
  }
  Journal::Sizes sizes;
  for (const auto& [header, end] : scan.files) {
    const Path path = folder.journal(header.number);
    if (header.closed() || header.number < last_written) {
      folder.files().open(path)->sync();
      sizes[header.number] = header.size;
    } else {
      const uint64_t size = sizes[header.number] = copy_journal(folder, folder, header.number, end);
      if (size != end) throw Damage(path, size, "a batch changed while it was read");
    }
  }
  return sizes;
}

}  // namespace

void require_log(const Folder& folder) {
  if (is_new(folder)) throw std::runtime_error(fmt::format("{} holds no log", folder.root().native()));
}

JournalScan read_journals(const Folder& folder, const Manifest& manifest, uint64_t end_file,
                          const EntryVisitor& visit) {
  JournalScan scan{.next = manifest.journal};
  const auto refuse_earlier_tear = [&](const JournalReader& later) {
    if (!scan.torn) return;
    throw Damage(folder.journal(scan.torn->journal), scan.torn->position,
                 fmt::format("a batch's checksum is wrong, and more follows in {}", later.path().filename().native()));
  };
  for (; scan.next.file < end_file; ++scan.next.file) {
    JournalReader reader(folder, scan.next.file);
    while (const auto batch = reader.next()) {
      refuse_earlier_tear(reader);
      if (batch->number != scan.next.batch) {
        throw Damage(reader.path(), batch->position,
                     fmt::format("batch {} is where batch {} belongs", batch->number, scan.next.batch));
      }
      read_entries(reader, *batch, manifest.partitions(), visit);
      ++scan.next.batch;
    }
    if (std::string tail = reader.torn_tail(); !tail.empty()) {
      refuse_earlier_tear(reader);
      scan.torn = TornTail{scan.next.file, reader.position(), {std::move(tail)}};
    }
    scan.files.push_back({reader.header(), reader.position()});
  }
  return scan;
}

JournalScan read_log(const Folder& folder, const Manifest& manifest, const Replay& replay) {
  int32_t partition = 0;
  const RecordVisitor visit = [&](const Record& record) { replay(partition, record); };
  for (; partition < manifest.partitions(); ++partition) {
    read_segment(folder, partition, manifest.segments[partition], visit);
  }
  const auto journals = folder.journals();
  const uint64_t last = std::max(journals.empty() ? 0 : journals.back(), manifest.journal.file);
  return read_journals(folder, manifest, last + 1, [&](const Entry& entry) {
    partition = entry.partition;
    Change::read(entry.change, visit);
  });
}

Recovered recover(const Folder& folder, int32_t partitions, const Replay& replay) {
  folder.create();
  Recovered recovered{.lock = folder.lock(FileSystem::Access::exclusive)};
  if (is_new(folder)) initialize(folder, partitions);
  const Manifest& manifest = recovered.manifest = read_manifest(folder);
  if (manifest.partitions() != partitions) {
    throw std::runtime_error(
        fmt::format("data folder {0} has {1} partitions, but {2} are configured; the count cannot change, so configure "
                    "{1} or use a new folder",
                    folder.root().native(), manifest.partitions(), partitions));
  }
  const JournalScan scan = read_log(folder, manifest, replay);

  sync_segments_and_manifest(folder, manifest);
  if (scan.torn) save_torn_tail(folder, *scan.torn);
  recovered.journals = close_journals(folder, scan);
  recovered.next = scan.next;
  folder.files().sync_directory(folder.root());
  remove_leftovers(folder, manifest);
  return recovered;
}

}  // namespace dogear::storage
