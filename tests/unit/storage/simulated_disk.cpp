#include "tests/unit/storage/simulated_disk.h"

#include <algorithm>
#include <set>
#include <system_error>

namespace dogear::storage::testing {
namespace {

[[noreturn]] void fail(int error, const Path& path) {
  throw std::system_error(error, std::generic_category(), "cannot use " + path.native());
}

std::string name_of(Caller caller) {
  return Path(caller.file_name()).filename().native() + ":" + std::to_string(caller.line());
}

}  // namespace

struct SimulatedDisk::Node {
  using Entries = std::map<std::string, NodePtr>;

  // Happens whole or not at all. A rename has both names.
  struct NameChange {
    std::string removed;
    std::string added;
    NodePtr node;

    void apply(Entries& to) const {
      if (!removed.empty()) to.erase(removed);
      if (!added.empty()) to[added] = node;
    }
  };

  bool is_directory = false;
  int shared_locks = 0;
  bool exclusive_lock = false;
  Entries entries;
  Entries durable_entries;
  std::vector<NameChange> unsynced_names;

  std::string bytes;
  std::string durable_bytes;
  std::set<size_t> unsynced_sectors;

  void change_name(NameChange change) {
    change.apply(entries);
    unsynced_names.push_back(std::move(change));
  }

  void write(size_t position, std::string_view data) {
    if (data.empty()) return;
    bytes.resize(std::max(bytes.size(), position + data.size()));
    data.copy(&bytes[position], data.size());
    for (size_t sector = position / sector_size; sector * sector_size < position + data.size(); ++sector) {
      unsynced_sectors.insert(sector);
    }
  }

  std::string surviving_bytes(Keep keep, std::minstd_rand& random) const {
    if (keep == Keep::nothing || keep == Keep::names) return durable_bytes;
    std::string result = durable_bytes;
    const bool at_random = keep == Keep::random;
    result.resize(bytes.size() - (at_random ? random() % (bytes.size() - durable_bytes.size() + 1) : 0));
    for (const size_t sector : unsynced_sectors) {
      enum WriteStatus { kept, also_kept, lost, mixed, scrambled, fates };
      const auto status = at_random ? WriteStatus(random() % fates) : kept;
      const size_t begin = std::min(sector * sector_size, result.size());
      const size_t end = std::min(begin + sector_size, result.size());
      if (status <= also_kept) bytes.copy(&result[begin], end - begin, begin);
      for (size_t i = begin; status >= mixed && i < end; ++i) {
        if (random() % 2 == 0) result[i] = status == mixed ? bytes[i] : static_cast<char>(random());
      }
    }
    return result;
  }

  NodePtr survivor(Keep keep, std::minstd_rand& random) const {
    auto copy = std::make_shared<Node>();
    copy->is_directory = is_directory;
    copy->bytes = copy->durable_bytes = surviving_bytes(keep, random);
    copy->entries = durable_entries;
    for (const NameChange& change : unsynced_names) {
      const bool kept = keep == Keep::random        ? random() % 2 == 0
                        : keep == Keep::newest_name ? &change == &unsynced_names.back()
                                                    : keep != Keep::nothing;
      if (kept) change.apply(copy->entries);
    }
    for (auto& [name, node] : copy->entries) node = node->survivor(keep, random);
    copy->durable_entries = copy->entries;
    return copy;
  }

  void collect(const std::string& prefix, Files& files) const {
    for (const auto& [name, node] : entries) {
      if (node->is_directory) {
        node->collect(prefix + name + "/", files);
      } else {
        files[prefix + name] = node->bytes;
      }
    }
  }
};

class SimulatedDisk::OpenFile final : public File {
 public:
  OpenFile(SimulatedDisk& disk, Path path, NodePtr node)
      : disk_(disk), path_(std::move(path)), node_(std::move(node)) {}

  uint64_t size() override {
    const auto lock = disk_.begin({Operation::read, path_});
    return node_->bytes.size();
  }

  size_t read(uint64_t position, std::span<char> into) override {
    const auto lock = disk_.begin({Operation::read, path_});
    return node_->bytes.copy(into.data(), into.size(), std::min(position, node_->bytes.size()));
  }

  void write(uint64_t position, std::string_view bytes) override {
    const int error = disk_.ask({Operation::change, path_});
    const std::lock_guard lock(disk_.mutex_);
    node_->write(position, error > 0 ? bytes.substr(0, disk_.random_() % (bytes.size() + 1)) : bytes);
    if (error > 0) fail(error, path_);
  }

  void sync(Caller caller) override {
    const int error = disk_.ask({Operation::sync, path_, name_of(caller)});
    if (error == leave_out) return;
    const std::lock_guard lock(disk_.mutex_);
    node_->durable_bytes = node_->surviving_bytes(error > 0 ? Keep::random : Keep::everything, disk_.random_);
    node_->unsynced_sectors.clear();
    if (error > 0) fail(error, path_);
  }

 private:
  SimulatedDisk& disk_;
  Path path_;
  NodePtr node_;
};

class SimulatedDisk::HeldLock final : public Lock {
 public:
  HeldLock(NodePtr node, Access access) : node_(std::move(node)) {
    node_->exclusive_lock = access == Access::exclusive;
    ++node_->shared_locks;
  }
  HeldLock(const HeldLock&) = delete;
  HeldLock& operator=(const HeldLock&) = delete;
  ~HeldLock() override {
    node_->exclusive_lock = false;
    --node_->shared_locks;
  }

 private:
  NodePtr node_;
};

SimulatedDisk::SimulatedDisk() : root_(std::make_shared<Node>(Node{.is_directory = true})) {}

void SimulatedDisk::set_hook(Hook hook) {
  const std::lock_guard lock(mutex_);
  hook_ = hook ? std::make_shared<Hook>(std::move(hook)) : nullptr;
}

void SimulatedDisk::set_free_space(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  free_space_ = bytes;
}

std::unique_ptr<SimulatedDisk> SimulatedDisk::after_power_loss(Keep keep, uint32_t seed) const {
  auto disk = std::make_unique<SimulatedDisk>();
  disk->random_.seed(seed + 1);
  disk->random_.discard(3);  // small seeds begin alike
  const std::lock_guard lock(mutex_);
  disk->root_ = root_->survivor(keep, disk->random_);
  return disk;
}

SimulatedDisk::Files SimulatedDisk::files(const Path& directory) const {
  const std::lock_guard lock(mutex_);
  Files files;
  if (const NodePtr node = find(directory)) node->collect("", files);
  return files;
}

void SimulatedDisk::put(const Path& directory, const Files& files) {
  create_directory(directory);
  for (const auto& [name, bytes] : files) {
    create_directory((directory / name).parent_path());
    create(directory / name)->write(0, bytes);
  }
}

int SimulatedDisk::ask(const Operation& operation) const {
  std::unique_lock lock(mutex_);
  const auto hook = hook_;
  lock.unlock();  // a hook may block, or look at the disk
  return hook ? (*hook)(operation) : succeed;
}

std::unique_lock<std::mutex> SimulatedDisk::begin(const Operation& operation) const {
  if (const int error = ask(operation); error > 0) fail(error, operation.path);
  return std::unique_lock(mutex_);
}

SimulatedDisk::NodePtr SimulatedDisk::find(const Path& path) const {
  const NodePtr* node = &root_;
  for (const Path& part : path) {
    if (part.has_root_directory()) continue;
    const auto entry = (*node)->entries.find(part.native());
    if (entry == (*node)->entries.end()) return nullptr;
    node = &entry->second;
  }
  return *node;
}

SimulatedDisk::NodePtr SimulatedDisk::existing(const Path& path) const {
  NodePtr node = find(path);
  if (!node) fail(ENOENT, path);
  return node;
}

FileSystem::Kind SimulatedDisk::kind(const Path& path) {
  const auto lock = begin({Operation::read, path});
  const NodePtr node = find(path);
  return !node ? Kind::missing : node->is_directory ? Kind::directory : Kind::file;
}

std::vector<std::string> SimulatedDisk::list(const Path& directory) {
  const auto lock = begin({Operation::read, directory});
  const NodePtr node = existing(directory);
  std::vector<std::string> names;
  names.reserve(node->entries.size());
  for (const auto& entry : node->entries) names.push_back(entry.first);
  std::ranges::reverse(names);  // a real listing is not sorted either
  return names;
}

uint64_t SimulatedDisk::free_space(const Path& directory) {
  const auto lock = begin({Operation::read, directory});
  return free_space_;
}

std::unique_ptr<FileSystem::Lock> SimulatedDisk::try_lock(const Path& directory, Access access) {
  const auto lock = begin({Operation::read, directory});
  const NodePtr node = existing(directory);
  if (node->exclusive_lock || (access == Access::exclusive && node->shared_locks > 0)) return nullptr;
  return std::make_unique<HeldLock>(node, access);
}

std::unique_ptr<File> SimulatedDisk::open(const Path& path) {
  const auto lock = begin({Operation::read, path});
  return std::make_unique<OpenFile>(*this, path, existing(path));
}

std::unique_ptr<File> SimulatedDisk::create(const Path& path) {
  remove(path);
  const auto lock = begin({Operation::change, path});
  const auto node = std::make_shared<Node>();
  existing(path.parent_path())->change_name({.added = path.filename(), .node = node});
  return std::make_unique<OpenFile>(*this, path, node);
}

void SimulatedDisk::create_directory(const Path& path) {
  const auto lock = begin({Operation::change, path});
  if (find(path)) return;
  const auto node = std::make_shared<Node>(Node{.is_directory = true});
  existing(path.parent_path())->change_name({.added = path.filename(), .node = node});
}

void SimulatedDisk::rename(const Path& from, const Path& to) {
  const int error = ask({Operation::change, to});
  const std::lock_guard lock(mutex_);
  if (error <= 0 || error == EIO) {
    existing(from.parent_path())->change_name({from.filename(), to.filename(), existing(from)});
  }
  if (error > 0) fail(error, to);
}

void SimulatedDisk::remove(const Path& path) {
  if (const std::lock_guard lock(mutex_); !find(path)) return;
  const auto lock = begin({Operation::change, path});
  existing(path.parent_path())->change_name({.removed = path.filename()});
}

void SimulatedDisk::sync_directory(const Path& directory, Caller caller) {
  const int error = ask({Operation::sync, directory, name_of(caller)});
  if (error == leave_out) return;
  if (error > 0) fail(error, directory);
  const std::lock_guard lock(mutex_);
  const NodePtr node = existing(directory);
  node->durable_entries = node->entries;
  node->unsynced_names.clear();
}

}  // namespace dogear::storage::testing
