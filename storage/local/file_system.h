// All that the log asks of a disk. Tests put a simulated one in its place.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <source_location>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dogear::storage {

using Path = std::filesystem::path;

// Tells the syncs apart, so that a simulation can leave out each in turn and show that it is needed.
using Caller = std::source_location;

// Failures throw std::system_error, naming the operation and the path.
class File {
 public:
  virtual ~File() = default;

  virtual uint64_t size() = 0;

  // Fills `into`, unless the file ends first. Gives the number of bytes read.
  virtual size_t read(uint64_t position, std::span<char> into) = 0;

  // After a failure, any part of `bytes` may have been written.
  virtual void write(uint64_t position, std::string_view bytes) = 0;

  // Makes the contents and size durable, but not the name. After a failure, a later success proves nothing.
  virtual void sync(Caller caller = Caller::current()) = 0;
};

// May be used from several threads. Failures throw std::system_error, naming the operation and the path.
class FileSystem {
 public:
  enum class Kind { missing, file, directory };
  enum class Access { shared, exclusive };

  struct Lock {
    virtual ~Lock() = default;
  };

  virtual ~FileSystem() = default;

  virtual Kind kind(const Path& path) = 0;
  virtual std::vector<std::string> list(const Path& directory) = 0;
  virtual uint64_t free_space(const Path& directory) = 0;

  // Null if someone else holds a lock that conflicts. A lock ends with its process.
  virtual std::unique_ptr<Lock> try_lock(const Path& directory, Access access) = 0;

  // For reading and syncing.
  virtual std::unique_ptr<File> open(const Path& path) = 0;

  // These change a directory, and are durable only after `sync_directory`.
  virtual std::unique_ptr<File> create(const Path& path) = 0;  // a new, empty file; takes over the name
  virtual void create_directory(const Path& path) = 0;         // may exist already
  virtual void rename(const Path& from, const Path& to) = 0;   // within one directory; replaces `to` atomically
  virtual void remove(const Path& path) = 0;                   // a file, which may be missing

  virtual void sync_directory(const Path& directory, Caller caller = Caller::current()) = 0;
};

FileSystem& posix_file_system();

}  // namespace dogear::storage
