// The names in a data folder, and the ways in which its files are read and replaced.
//
//   manifest                                        which files are the log
//   00000000000000000042.journal                    sealed, in use, or the spare, which is zeros
//   __consumer_offsets-31/00000000000000005120.log  a partition's segment; none while it has no records
//   00000000000000000017.torn                       a torn batch that a start has dropped; it can be deleted
//   new*.tmp                                        unfinished, and ignored
//
// The lock is a flock on the folder itself. Other files in the folder are left alone.
#pragma once

#include <functional>
#include <stdexcept>

#include "protocol/buffer.h"
#include "protocol/types.h"
#include "storage/local/file_system.h"

namespace dogear::storage {

// A file holds what no crash can have left there.
class Damage : public std::runtime_error {
 public:
  Damage(const Path& file, uint64_t position, std::string_view problem);
  static Damage missing(const Path& file);
  static Damage wrong_size(const Path& file, uint64_t size, uint64_t written);

 private:
  Damage(const std::string& message) : std::runtime_error(message) {}
};

// A record's checksum is right, but its reader does not understand it.
[[noreturn]] void refuse_record(const Path& file, uint64_t position, std::string_view problem);

class Folder {
 public:
  Folder(FileSystem& files, const Path& root);

  FileSystem& files() const { return *files_; }
  const Path& root() const { return root_; }

  Path manifest() const;
  Path journal(uint64_t number) const;
  Path torn_tail(uint64_t journal_number) const;
  Path partition(int32_t partition) const;
  Path segment(int32_t partition, uint64_t base_offset) const;

  // What is there, in rising order.
  std::vector<uint64_t> journals() const;
  std::vector<int32_t> partitions() const;
  std::vector<uint64_t> segments(int32_t partition) const;

  // Durably, with any missing parents.
  void create() const;

  // Throws unless the folder exists and the lock is free.
  std::unique_ptr<FileSystem::Lock> lock(FileSystem::Access access) const;

  // Gives `path` the contents that `fill` writes, atomically and durably. After a failure it has the old contents or
  // the new. Two threads must not replace files of the same extension at once.
  std::unique_ptr<File> replace(const Path& path, const std::function<void(File&)>& fill) const;

 private:
  FileSystem* files_;
  Path root_;
};

// Reads a file through a small window, so that memory does not follow the file's size.
class FileReader {
 public:
  static constexpr size_t window_size = 256 * kibibyte;

  // A missing file is Damage.
  FileReader(FileSystem& files, Path path);

  const Path& path() const { return path_; }
  uint64_t size() const { return size_; }

  // Shorter than `count` only at the end of the file. The view lasts until the next call.
  std::string_view read(uint64_t position, size_t count);

 private:
  Path path_;
  std::unique_ptr<File> file_;
  uint64_t size_ = 0;
  protocol::Buffer window_;
  uint64_t window_position_ = 0;
};

// Syncs the copy, but not its name.
void copy_file(FileSystem& files, const Path& from, const Path& to);

// Syncs the copies and their names, but not the name of the partition's directory.
void copy_segments(const Folder& from, const Folder& to, int32_t partition, const std::vector<uint64_t>& base_offsets);

}  // namespace dogear::storage
