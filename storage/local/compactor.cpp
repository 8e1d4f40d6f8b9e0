#include "storage/local/compactor.h"

#include <system_error>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "storage/local/live_records.h"
#include "storage/local/recovery.h"
#include "storage/local/segment.h"

namespace dogear::storage {

void Compactor::set_cluster_id(std::string_view cluster_id) {
  Manifest next = manifest_;
  next.cluster_id = cluster_id;
  install(std::move(next));
}

bool Compactor::compact(JournalStart end, const std::stop_token& stop) {
  // A failed `install` may have left its manifest on disk. That must go before the files that it names are rewritten.
  if (in_doubt_) install(manifest_);
  Manifest next = manifest_;
  next.journal = end;
  bool written = false;
  try {
    written = write_segments(next, stop);
  } catch (const std::runtime_error&) {
    try {
      remove_leftovers(folder_, manifest_);  // the disk may be full
    } catch (const std::system_error& error) {
      spdlog::warn("{}", error.what());
    }
    throw;
  }
  if (written) install(std::move(next));
  remove_leftovers(folder_, manifest_);
  return written;
}

bool Compactor::write_segments(Manifest& next, const std::stop_token& stop) {
  ChangesByPartition changes(manifest_.partitions());
  const JournalScan scan =
      read_journals(folder_, manifest_, next.journal.file, [&](const Entry& entry) { changes.add(entry); });
  if (scan.torn) throw Damage(folder_.journal(scan.torn->journal), scan.torn->position, "a batch's checksum is wrong");
  if (scan.next.batch != next.journal.batch) {
    throw Damage(folder_.journal(next.journal.file - 1), scan.files.back().end,
                 fmt::format("batch {} is missing", scan.next.batch));
  }

  for (int32_t partition = 0; partition < manifest_.partitions(); ++partition) {
    if (stop.stop_requested()) return false;
    if (!changes.has(partition)) continue;
    const SegmentInfo& old = manifest_.segments[partition];
    LiveRecords records;
    read_segment(folder_, partition, old, [&](const Record& record) { records.apply(record); });
    changes.move_into(records, partition);
    next.segments[partition] = records.write(folder_, partition, old.base_offset + old.records, record_batch_bytes_);
  }
  folder_.files().sync_directory(folder_.root());  // for new partition directories
  return true;
}

void Compactor::install(Manifest next) {
  in_doubt_ = true;
  write_manifest(folder_, next);
  in_doubt_ = false;
  manifest_ = std::move(next);
}

}  // namespace dogear::storage
