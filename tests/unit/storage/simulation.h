// Drives a Store step by step on a simulated disk, and knows what a recovery may find at each moment.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "storage/local/store.h"
#include "tests/unit/storage/model.h"
#include "tests/unit/storage/simulated_disk.h"

namespace dogear::storage::testing {

using Keep = SimulatedDisk::Keep;
using Operation = SimulatedDisk::Operation;

constexpr const char* data_folder = "/data";
constexpr const char* backup_folder = "/backup";

// Three partitions, and files of a few sectors, so that a short story reaches every boundary.
LocalLogOptions tiny_options(SimulatedDisk& disk, const Path& directory = data_folder);

// Opens the folder as a start would.
State recover_state(SimulatedDisk& disk, const Path& directory = data_folder);

// The log has broken its promise. Not a std::runtime_error, which the log would catch.
struct Violation : std::logic_error {
  using std::logic_error::logic_error;
};

// Steps throw std::runtime_error when the disk fails, and Violation.
class Simulation {
 public:
  Simulation();

  SimulatedDisk& disk() { return *disk_; }
  Store& store() { return *store_; }
  const State& acknowledged() const { return acknowledged_; }
  bool can_write() const { return store_ && !write_failed_; }

  // Ends the process, if there is one, and starts another. The disk keeps its cache.
  void restart();
  void kill() { store_.reset(); }
  void lose_power(Keep keep, uint32_t seed = 0);

  // Moves the folder to a new disk with `cp -r`. Until a start, nothing is promised.
  void copy_to_new_disk();

  void bind_cluster();
  void append(const std::vector<Edit>& edits);
  void fill_journal();  // appends until the active file is sealed
  void compact() { store_->compact(); }
  void close();
  void backup();

  // Writes a batch but ends the process before its sync.
  void append_and_kill(const Edit& edit);

  // Throws Violation unless a power loss at this moment would keep the promise.
  void check_power_loss(Keep keep, uint32_t seed = 0) const;

  // Is run on what a power loss leaves, before the start.
  std::function<void(SimulatedDisk&)> before_start;

 private:
  void check(const State& found) const;
  void check_backup(SimulatedDisk& disk) const;

  std::unique_ptr<SimulatedDisk> disk_;
  std::optional<Store> store_;
  State acknowledged_;
  std::vector<Edit> unanswered_;  // of which any prefix may survive
  bool promised_ = true;
  bool write_failed_ = false;
  bool bound_ = false;
  std::optional<State> backed_up_;
  bool backup_finished_ = false;
  int64_t filler_ = 0;
};

// Segments in two partitions, and journals that overwrite and delete some of their keys. The last batch is `last_edit`.
void write_small_log(Simulation& log);
Edit last_edit();

}  // namespace dogear::storage::testing
