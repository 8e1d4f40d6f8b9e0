#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <fmt/core.h>

#include "storage/local/file_system.h"

namespace dogear::storage {
namespace {

[[noreturn]] void fail(const char* operation, const Path& path, int error = errno) {
  throw std::system_error(error, std::generic_category(), fmt::format("cannot {} {}", operation, path.native()));
}

auto uninterrupted(auto call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

class PosixFile final : public File, public FileSystem::Lock {
 public:
  PosixFile(Path path, int flags) : path_(std::move(path)) {
    descriptor_ = uninterrupted([&] { return ::open(path_.c_str(), flags | O_CLOEXEC, 0666); });
    if (descriptor_ < 0) fail((flags & O_CREAT) != 0 ? "create" : "open", path_);
  }
  PosixFile(const PosixFile&) = delete;
  PosixFile& operator=(const PosixFile&) = delete;
  ~PosixFile() override { ::close(descriptor_); }

  int descriptor() const { return descriptor_; }

  uint64_t size() override {
    struct stat status{};
    if (::fstat(descriptor_, &status) != 0) fail("examine", path_);
    return status.st_size;
  }

  size_t read(uint64_t position, std::span<char> into) override {
    size_t done = 0;
    while (done < into.size()) {
      const ssize_t count = uninterrupted(
          [&] { return ::pread(descriptor_, &into[done], into.size() - done, static_cast<off_t>(position + done)); });
      if (count < 0) fail("read", path_);
      if (count == 0) break;
      done += count;
    }
    return done;
  }

  void write(uint64_t position, std::string_view bytes) override {
    while (!bytes.empty()) {
      const size_t size = std::min(bytes.size(), max_dirty_bytes);
      if (dirty_bytes_ + size > max_dirty_bytes) write_out();
      const ssize_t count =
          uninterrupted([&] { return ::pwrite(descriptor_, bytes.data(), size, static_cast<off_t>(position)); });
      if (count <= 0) fail("write", path_, count < 0 ? errno : ENOSPC);
      bytes.remove_prefix(count);
      position += count;
      dirty_bytes_ += count;
    }
  }

  void sync(Caller) override {
    if (uninterrupted([&] { return ::fdatasync(descriptor_); }) != 0) fail("sync", path_);
    dirty_bytes_ = 0;
  }

 private:
  // A large file goes to the disk in pieces of this size, so that a commit's sync never queues behind the whole of it.
  static constexpr size_t max_dirty_bytes = size_t{256} << 10;

  // This makes nothing durable. But Linux reports a write error only once, so one seen here must not be dropped.
  void write_out() {
    constexpr unsigned flags = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    const bool failed = uninterrupted([&] { return ::sync_file_range(descriptor_, 0, 0, flags); }) != 0;
    if (failed && errno != ENOSYS) fail("write", path_);
    dirty_bytes_ = 0;
  }

  Path path_;
  int descriptor_ = -1;
  size_t dirty_bytes_ = 0;
};

class PosixFileSystem final : public FileSystem {
 public:
  Kind kind(const Path& path) override {
    struct stat status{};
    if (::stat(path.c_str(), &status) == 0) return S_ISDIR(status.st_mode) ? Kind::directory : Kind::file;
    if (errno != ENOENT && errno != ENOTDIR) fail("examine", path);
    return Kind::missing;
  }

  std::vector<std::string> list(const Path& directory) override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(directory, error); !error && entry != end(entry);
         entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error) fail("list", directory, error.value());
    return names;
  }

  uint64_t free_space(const Path& directory) override {
    struct statvfs status{};
    if (uninterrupted([&] { return ::statvfs(directory.c_str(), &status); }) != 0) fail("measure", directory);
    return status.f_bavail * status.f_frsize;
  }

  std::unique_ptr<Lock> try_lock(const Path& directory, Access access) override {
    auto file = std::make_unique<PosixFile>(directory, O_RDONLY | O_DIRECTORY);
    if (::flock(file->descriptor(), (access == Access::shared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0) return file;
    if (errno != EWOULDBLOCK) fail("lock", directory);
    return nullptr;
  }

  std::unique_ptr<File> open(const Path& path) override { return std::make_unique<PosixFile>(path, O_RDONLY); }

  std::unique_ptr<File> create(const Path& path) override {
    remove(path);
    return std::make_unique<PosixFile>(path, O_RDWR | O_CREAT | O_EXCL);
  }

  void create_directory(const Path& path) override {
    if (::mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) fail("create", path);
  }

  void rename(const Path& from, const Path& to) override {
    if (::rename(from.c_str(), to.c_str()) != 0) fail("rename", from);
  }

  void remove(const Path& path) override {
    if (::unlink(path.c_str()) != 0 && errno != ENOENT) fail("remove", path);
  }

  void sync_directory(const Path& directory, Caller) override {
    const PosixFile file(directory, O_RDONLY | O_DIRECTORY);
    if (uninterrupted([&] { return ::fsync(file.descriptor()); }) != 0) fail("sync", directory);
  }
};

}  // namespace

FileSystem& posix_file_system() {
  static PosixFileSystem instance;
  return instance;
}

}  // namespace dogear::storage
