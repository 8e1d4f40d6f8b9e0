// A file system in memory that keeps what was synced apart from what is merely visible.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <random>
#include <string>

#include "storage/local/file_system.h"

namespace dogear::storage::testing {

class SimulatedDisk final : public FileSystem {
 public:
  // What a power loss tears is a sector, including the bytes in it that were not written.
  static constexpr size_t sector_size = 64;

  // What a power loss keeps of all that was not synced.
  enum class Keep {
    nothing,
    everything,
    names,        // every change to a directory, but no data
    newest_name,  // all data, but only the last change to each directory
    random,       // each directory change by itself; each sector old, new, mixed or scrambled
  };

  struct Operation {
    enum Type { read, change, sync };

    Type type = read;
    Path path;
    std::string caller;  // of a sync
  };

  static constexpr int succeed = 0;
  static constexpr int leave_out = -1;  // a sync that claims success

  // Is asked before each operation, and gives one of the above or an errno. A write that fails is done in part, and a
  // rename with EIO whole. A sync that fails drops sectors but leaves them visible, as Linux does.
  using Hook = std::function<int(const Operation&)>;

  SimulatedDisk();

  void set_hook(Hook hook);
  void set_free_space(uint64_t bytes);

  // A new disk, as this one would be found.
  std::unique_ptr<SimulatedDisk> after_power_loss(Keep keep, uint32_t seed = 0) const;

  // The visible files below a directory, by relative path.
  using Files = std::map<std::string, std::string>;
  Files files(const Path& directory) const;

  // Like `cp -r`: nothing is synced.
  void put(const Path& directory, const Files& files);

  Kind kind(const Path& path) override;
  std::vector<std::string> list(const Path& directory) override;
  uint64_t free_space(const Path& directory) override;
  std::unique_ptr<Lock> try_lock(const Path& directory, Access access) override;
  std::unique_ptr<File> open(const Path& path) override;
  std::unique_ptr<File> create(const Path& path) override;
  void create_directory(const Path& path) override;
  void rename(const Path& from, const Path& to) override;
  void remove(const Path& path) override;
  void sync_directory(const Path& directory, Caller caller) override;

 private:
  struct Node;
  class OpenFile;
  class HeldLock;
  using NodePtr = std::shared_ptr<Node>;

  int ask(const Operation& operation) const;
  std::unique_lock<std::mutex> begin(const Operation& operation) const;
  NodePtr find(const Path& path) const;
  NodePtr existing(const Path& path) const;

  mutable std::mutex mutex_;
  std::shared_ptr<Hook> hook_;
  NodePtr root_;
  uint64_t free_space_ = UINT64_MAX;
  std::minstd_rand random_{1};
};

}  // namespace dogear::storage::testing
