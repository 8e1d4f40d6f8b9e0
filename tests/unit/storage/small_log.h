#pragma once

#include "tests/unit/storage/simulation.h"

namespace dogear::storage::testing {

// The files of `write_small_log` after a kill, for tests to damage.
struct SmallLog {
  static constexpr const char* segment = "__consumer_offsets-0/00000000000000000000.log";  // of two batches
  static constexpr const char* first_journal = "00000000000000000003.journal";             // closed and empty
  static constexpr const char* sealed_journal = "00000000000000000004.journal";            // of two batches
  static constexpr const char* active_journal = "00000000000000000005.journal";            // of `last_edit`
  static constexpr const char* spare_journal = "00000000000000000006.journal";

  static constexpr size_t first_batch = 64;
  static constexpr size_t second_batch = 192;

  SimulatedDisk::Files files;
  State state;
  State state_before_last_edit;

  SmallLog() {
    Simulation log;
    write_small_log(log);
    files = log.disk().files(data_folder);
    state = state_before_last_edit = log.acknowledged();
    Edit(1).delete_offsets("b", {1}).commit("b", {0}, 20).apply_to(state_before_last_edit);
  }

  // A disk with the files as they are now.
  std::unique_ptr<SimulatedDisk> disk() const {
    auto disk = std::make_unique<SimulatedDisk>();
    disk->put(data_folder, files);
    return disk;
  }
};

}  // namespace dogear::storage::testing
