// The commands that work on a stopped data folder. Each prints its result, or throws the reason it has none.
#pragma once

#include <string>

namespace dogear::cli {

struct LogFlags {
  std::string directory = "dogear-data";
  bool json = false;
  int partitions = 50;  // for a repair that finds no file with the count
};

void verify_log(const LogFlags& flags);
void dump_log(const LogFlags& flags);
void repair_log(const LogFlags& flags);

}  // namespace dogear::cli
