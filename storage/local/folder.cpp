#include "storage/local/folder.h"

#include <algorithm>
#include <charconv>
#include <system_error>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

namespace dogear::storage {
namespace {

using Kind = FileSystem::Kind;

constexpr std::string_view damage_advice =
    "restore a backup, or run `dogear log repair` to save what is readable (the original files are kept)";
constexpr std::string_view partition_prefix = "__consumer_offsets-";

std::string journal_name(uint64_t number) { return fmt::format("{:020}.journal", number); }
std::string segment_name(uint64_t base_offset) { return fmt::format("{:020}.log", base_offset); }
std::string partition_name(int32_t partition) { return fmt::format("{}{}", partition_prefix, partition); }

// Only names that `name_of` gives are ours. Anything else in the folder is left alone.
template <class Number>
std::vector<Number> numbers_in(const std::vector<std::string>& names, std::string (*name_of)(Number)) {
  std::vector<Number> numbers;
  for (const std::string& name : names) {
    const size_t digits = std::min(name.find_first_of("0123456789"), name.size());
    Number number = 0;
    std::from_chars(name.data() + digits, name.data() + name.size(), number);
    if (name == name_of(number)) numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

[[noreturn]] void not_a_folder(const Path& path) {
  throw std::runtime_error(fmt::format("{} is not a folder", path.native()));
}

void create_durably(FileSystem& files, const Path& directory) {
  const Kind kind = files.kind(directory);
  if (kind == Kind::file) not_a_folder(directory);
  const Path parent = directory.parent_path();
  if (files.kind(parent) != Kind::directory) create_durably(files, parent);
  files.create_directory(directory);
  try {
    files.sync_directory(parent);
  } catch (const std::system_error& error) {
    // A folder that was set up for dogear may be in a parent that dogear can only pass through.
    const bool off_limits = error.code() == std::errc::permission_denied || error.code() == std::errc::invalid_argument;
    if (kind == Kind::missing || !off_limits) throw;
  }
}

}  // namespace

Damage::Damage(const Path& file, uint64_t position, std::string_view problem)
    : std::runtime_error(
          fmt::format("{} is damaged at position {}: {}; {}", file.native(), position, problem, damage_advice)) {}

Damage Damage::missing(const Path& file) {
  return {fmt::format("{} is missing, so the data folder is damaged; {}", file.native(), damage_advice)};
}

Damage Damage::wrong_size(const Path& file, uint64_t size, uint64_t written) {
  return {file, std::min(size, written), fmt::format("the file has {} bytes, but was written with {}", size, written)};
}

void refuse_record(const Path& file, uint64_t position, std::string_view problem) {
  throw std::runtime_error(fmt::format(
      "{} has an unreadable record in the batch at position {}: {}; run the release of dogear that wrote it",
      file.native(), position, problem));
}

Folder::Folder(FileSystem& files, const Path& root) : files_(&files) {
  if (root.empty()) throw std::runtime_error("the data folder's name is empty");
  root_ = std::filesystem::absolute(root);
  while (root_.has_relative_path() && (!root_.has_filename() || root_.filename() == ".")) root_ = root_.parent_path();
}

Path Folder::manifest() const { return root_ / "manifest"; }
Path Folder::journal(uint64_t number) const { return root_ / journal_name(number); }
Path Folder::torn_tail(uint64_t journal_number) const { return journal(journal_number).replace_extension("torn"); }
Path Folder::partition(int32_t partition) const { return root_ / partition_name(partition); }
Path Folder::segment(int32_t partition, uint64_t base_offset) const {
  return this->partition(partition) / segment_name(base_offset);
}

std::vector<uint64_t> Folder::journals() const { return numbers_in(files_->list(root_), journal_name); }
std::vector<int32_t> Folder::partitions() const { return numbers_in(files_->list(root_), partition_name); }
std::vector<uint64_t> Folder::segments(int32_t partition) const {
  return numbers_in(files_->list(this->partition(partition)), segment_name);
}

void Folder::create() const { create_durably(*files_, root_); }

std::unique_ptr<FileSystem::Lock> Folder::lock(FileSystem::Access access) const {
  const Kind kind = files_->kind(root_);
  if (kind == Kind::missing) throw std::runtime_error(fmt::format("{} does not exist", root_.native()));
  if (kind == Kind::file) not_a_folder(root_);
  auto lock = files_->try_lock(root_, access);
  if (!lock) throw std::runtime_error(fmt::format("data folder {} is locked by another process", root_.native()));
  return lock;
}

std::unique_ptr<File> Folder::replace(const Path& path, const std::function<void(File&)>& fill) const {
  // One name for each kind of file, so that what a crash leaves behind is taken over and never piles up.
  const Path temporary = root_ / fmt::format("new{}.tmp", path.extension().native());
  auto file = files_->create(temporary);
  try {
    fill(*file);
    file->sync();
    files_->rename(temporary, path);
  } catch (const std::runtime_error&) {
    try {
      files_->remove(temporary);
    } catch (const std::system_error& error) {
      spdlog::debug("{}", error.what());  // the first failure is the one to report
    }
    throw;
  }
  files_->sync_directory(root_);
  return file;
}

FileReader::FileReader(FileSystem& files, Path path) : path_(std::move(path)) {
  if (files.kind(path_) != Kind::file) throw Damage::missing(path_);
  file_ = files.open(path_);
  size_ = file_->size();
}

std::string_view FileReader::read(uint64_t position, size_t count) {
  if (position >= size_) return {};
  count = std::min(count, size_ - position);
  if (position < window_position_ || position + count > window_position_ + window_.size()) {
    const size_t wanted = std::min(std::max(count, window_size), size_ - position);
    window_.clear();
    window_position_ = position;
    window_.commit(file_->read(position, window_.prepare(wanted).first(wanted)));
    if (window_.size() < wanted) throw Damage(path_, position + window_.size(), "the file shrank while it was read");
  }
  return window_.view().substr(position - window_position_, count);
}

void copy_file(FileSystem& files, const Path& from, const Path& to) {
  FileReader source(files, from);
  const auto copy = files.create(to);
  for (uint64_t position = 0; position < source.size(); position += FileReader::window_size) {
    copy->write(position, source.read(position, FileReader::window_size));
  }
  copy->sync();
}

void copy_segments(const Folder& from, const Folder& to, int32_t partition, const std::vector<uint64_t>& base_offsets) {
  FileSystem& files = to.files();
  files.create_directory(to.partition(partition));
  for (const uint64_t base_offset : base_offsets) {
    copy_file(files, from.segment(partition, base_offset), to.segment(partition, base_offset));
  }
  files.sync_directory(to.partition(partition));
}

}  // namespace dogear::storage
