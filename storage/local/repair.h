// `dogear log repair`: rebuilds a damaged data folder from what is still readable.
//
// What is lost depends on what is damaged:
//   - A batch in a journal: its writes. Their keys have their previous values, and what it deleted is back.
//   - A batch in a segment: its records, except for keys that the journal has written since.
//   - A journal's header: nothing, if its first batch is intact.
//   - The manifest: the cluster id, which the next start records anew.
#pragma once

#include <string>
#include <vector>

#include "storage/local/options.h"

namespace dogear::storage {

struct RepairReport {
  bool repaired = false;            // false if the folder was sound, and is untouched
  Path originals;                   // a folder inside the data folder, with a copy of each file as it was
  std::vector<std::string> losses;  // one line for each thing that could not be read
  uint64_t records = 0;             // that are live afterwards
};

// Rebuilds a stopped, damaged folder from every batch that is intact. A key whose last write is lost has its previous
// value, or none. `options.partitions` is used only if no file still names the count. It may be run again after a
// crash. Throws std::runtime_error with one line, also for a folder that a newer release wrote.
RepairReport repair_folder(const LocalLogOptions& options);

}  // namespace dogear::storage
