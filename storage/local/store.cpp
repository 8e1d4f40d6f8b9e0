#include "storage/local/store.h"

#include <algorithm>
#include <bit>

#include <fmt/core.h>

#include "protocol/text.h"
#include "storage/local/recovery.h"

namespace dogear::storage {
namespace {

// Each restart leaves small journals behind, so their number triggers a compaction even if their size does not.
constexpr uint64_t max_small_journals = 32;

Folder checked_folder(const LocalLogOptions& options) {
  if (options.partitions < 1 || options.partitions > max_partitions) {
    throw std::runtime_error(
        fmt::format("the log needs from 1 to {} partitions, not {}", max_partitions, options.partitions));
  }
  invariant(std::has_single_bit(options.block_bytes) && options.block_bytes >= smallest_block &&
                options.block_bytes <= largest_block,
            "the block size is a power of two within its bounds");
  return {*options.file_system, options.directory};
}

}  // namespace

Store::Store(const LocalLogOptions& options, const Replay& replay)
    : Store(options, checked_folder(options), recover(checked_folder(options), options.partitions, replay)) {}

Store::Store(const LocalLogOptions& options, const Folder& folder, Recovered recovered)
    : options_(options),
      folder_(folder),
      lock_(std::move(recovered.lock)),
      journal_(folder, options, recovered.next, std::move(recovered.journals)),
      segment_bytes_(recovered.manifest.segment_bytes()),
      cluster_id_(recovered.manifest.cluster_id),
      compactor_(folder, std::move(recovered.manifest), options.record_batch_bytes) {}

void Store::bind_cluster(std::string_view cluster_id) {
  const std::lock_guard lock(cluster_mutex_);
  if (cluster_id_ == cluster_id) return;
  if (!cluster_id_.empty()) {
    throw std::runtime_error(
        fmt::format("data folder {} belongs to cluster {}, but the upstream is cluster {}; use another folder",
                    folder_.root().native(), protocol::quoted(cluster_id_), protocol::quoted(cluster_id)));
  }
  const std::lock_guard compactor_lock(compactor_mutex_);
  compactor_.set_cluster_id(cluster_id);
  cluster_id_ = cluster_id;
}

bool Store::low_on_space() const {
  const uint64_t free = folder_.files().free_space(folder_.root());
  return free < options_.reserve_bytes || free - options_.reserve_bytes < segment_bytes_;
}

// A compaction rewrites at most all segments, so waiting for half their size bounds what each journal byte costs.
bool Store::compaction_due() const {
  const Journal::Status status = journal_.status();
  const uint64_t enough = std::max({options_.compaction_bytes, segment_bytes_ / 2, uint64_t{1}});
  return status.sealed_bytes >= enough || status.sealed_files >= max_small_journals + enough / options_.journal_bytes;
}

bool Store::compact(const std::stop_token& stop) {
  const std::lock_guard lock(compactor_mutex_);
  const JournalStart end = journal_.status().active;
  if (!compactor_.compact(end, stop)) return false;
  segment_bytes_ = compactor_.manifest().segment_bytes();
  journal_.forget_before(end.file);
  return true;
}

void Store::backup(const Path& target) {
  FileSystem& files = folder_.files();
  const Folder copy(files, target);
  if (files.kind(copy.root()) == FileSystem::Kind::directory && !files.list(copy.root()).empty()) {
    throw std::runtime_error(fmt::format("{} is not empty; a backup needs a new folder", copy.root().native()));
  }
  copy.create();
  const auto copy_lock = copy.lock(FileSystem::Access::exclusive);

  std::unique_lock lock(compactor_mutex_);
  const Manifest manifest = compactor_.manifest();
  const Journal::Status status = journal_.status();
  for (int32_t partition = 0; partition < manifest.partitions(); ++partition) {
    const SegmentInfo& segment = manifest.segments[partition];
    if (segment.records > 0) copy_segments(folder_, copy, partition, {segment.base_offset});
  }
  for (uint64_t number = manifest.journal.file; number <= status.active.file; ++number) {
    copy_journal(folder_, copy, number, number == status.active.file ? status.durable_bytes : UINT64_MAX);
  }
  lock.unlock();

  // The manifest comes last: without one, a copy that is unfinished or damaged is refused.
  const JournalScan scan = read_log(copy, manifest, [](int32_t, const Record&) {});
  if (scan.next.batch != status.next_batch) {
    throw Damage(folder_.journal(status.active.file), scan.files.back().end,
                 fmt::format("batch {} is unreadable", scan.next.batch));
  }
  write_manifest(copy, manifest);
}

}  // namespace dogear::storage
