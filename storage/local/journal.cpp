#include "storage/local/journal.h"

#include <algorithm>
#include <system_error>

namespace dogear::storage {
namespace {

constexpr uint64_t growth = 4;  // of each journal file over the one before, up to `journal_bytes`

// The leading entries that fit in `room` bytes.
Journal::Written leading_entries(std::string_view entries, size_t count, uint64_t room) {
  if (entries.size() <= room) return {entries.size(), count};
  Journal::Written fitting;
  for (protocol::Reader reader(entries);; ++fitting.entries) {
    read_entry(reader);
    const size_t size = entries.size() - reader.remaining().size();
    if (size > room) return fitting;
    fitting.bytes = size;
  }
}

}  // namespace

Journal::Journal(Folder folder, const LocalLogOptions& options, JournalStart start, Sizes sealed)
    : folder_(std::move(folder)),
      options_(options),
      salts_(options.salt_seed ? *options.salt_seed : std::random_device()()),
      next_file_(start.file),
      next_size_(options.first_journal_bytes),
      status_{.next_batch = start.batch},
      sizes_(std::move(sealed)) {
  prepare_spare();
  switch_to_spare(0);
}

uint64_t Journal::room() const {
  return std::min<uint64_t>(active_.header.size - status_.durable_bytes, active_.header.batch_limit);
}

Journal::Written Journal::write(std::string_view entries, size_t count) {
  protocol::Reader first(entries);
  read_entry(first);
  const uint64_t smallest_batch = batch_header_size + entries.size() - first.remaining().size();
  while (smallest_batch > room()) {
    if (!switch_to_spare(smallest_batch)) return {};
  }

  const Written written = leading_entries(entries, count, room() - batch_header_size);
  encode_batch(batch_, active_.header, status_.next_batch, entries.substr(0, written.bytes));
  const size_t size = batch_.size();
  try {
    active_.file->write(status_.durable_bytes, batch_.view());
    active_.file->sync();
  } catch (const std::system_error& error) {
    // The open file knows only the temporary name that it was created under.
    throw std::system_error(error.code(), "cannot store a batch in " + folder_.journal(active_.header.number).native());
  }
  batch_.clear();
  batch_.trim(options_.batch_bytes);

  const std::lock_guard lock(mutex_);
  status_.durable_bytes += size;
  ++status_.next_batch;
  ++status_.syncs;
  return written;
}

bool Journal::switch_to_spare(uint64_t batch_size) {
  const std::lock_guard lock(mutex_);
  if (!spare_) {
    waiting_batch_size_ = batch_size;
    return false;
  }
  activate(*std::exchange(spare_, std::nullopt));
  waiting_batch_size_ = 0;
  return true;
}

void Journal::activate(Prepared next) {
  active_ = std::move(next);
  status_.active = {active_.header.number, status_.next_batch};
  status_.durable_bytes = active_.header.block_size;
}

bool Journal::has_spare() const {
  const std::lock_guard lock(mutex_);
  return spare_.has_value();
}

void Journal::prepare_spare() {
  JournalHeader header{.number = next_file_,
                       .partitions = options_.partitions,
                       .block_size = options_.block_bytes,
                       .salt = static_cast<uint32_t>(salts_())};
  {
    const std::lock_guard lock(mutex_);
    if (spare_) return;
    const uint64_t waiting = std::max<uint64_t>(waiting_batch_size_, 1);
    header.size = header.whole_blocks(std::max(next_size_, header.block_size + waiting));
    header.batch_limit = static_cast<uint32_t>(header.whole_blocks(std::max<uint64_t>(options_.batch_bytes, waiting)));
  }
  auto file = create_journal(folder_, header);
  ++next_file_;
  next_size_ = std::min(next_size_ * growth, options_.journal_bytes);

  const std::lock_guard lock(mutex_);
  sizes_[header.number] = header.size;
  spare_ = {header, std::move(file)};
}

void Journal::seal() {
  const JournalHeader header = create_empty_journal(folder_, next_file_, options_.partitions);
  ++next_file_;
  const std::lock_guard lock(mutex_);
  sizes_[header.number] = header.size;
  spare_.reset();
  activate({header, nullptr});
}

void Journal::forget_before(uint64_t file) {
  const std::lock_guard lock(mutex_);
  sizes_.erase(sizes_.begin(), sizes_.lower_bound(file));
}

Journal::Status Journal::status() const {
  const std::lock_guard lock(mutex_);
  Status status = status_;
  for (const auto& [number, size] : sizes_) {
    status.disk_bytes += size;
    if (number >= status.active.file) continue;
    ++status.sealed_files;
    status.sealed_bytes += size;
  }
  return status;
}

}  // namespace dogear::storage
