#include "storage/local/inspect.h"

#include "storage/local/recovery.h"

namespace dogear::storage {

FolderReport read_folder(const Path& directory, const Replay& replay, FileSystem& files) {
  const Folder folder(files, directory);
  const auto lock = folder.lock(FileSystem::Access::shared);
  require_log(folder);
  const Manifest manifest = read_manifest(folder);
  const JournalScan scan = read_log(folder, manifest, replay);

  FolderReport report{.cluster_id = manifest.cluster_id,
                      .partitions = manifest.partitions(),
                      .segment_bytes = manifest.segment_bytes(),
                      .journals = scan.files.size(),
                      .journal_batches = scan.next.batch - manifest.journal.batch};
  for (const SegmentInfo& segment : manifest.segments) {
    report.segments += segment.records > 0;
    report.segment_records += segment.records;
  }
  for (const auto& file : scan.files) report.journal_bytes += file.header.size;
  if (scan.torn) report.torn = {folder.journal(scan.torn->journal), scan.torn->position, scan.torn->bytes.data.size()};
  return report;
}

FolderReport verify_folder(const Path& directory, FileSystem& files) {
  return read_folder(directory, [](int32_t, const Record&) {}, files);
}

}  // namespace dogear::storage
