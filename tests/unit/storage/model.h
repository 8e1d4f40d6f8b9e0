// The plain map that the log is compared with, and the changes that tests write.
#pragma once

#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "storage/local/options.h"

namespace dogear::storage::testing {

// Every field of every live record, as text.
using State = std::map<std::string, std::string>;

void apply(State& state, int32_t partition, const Record& record);
Replay replay_into(State& state);

// A change that owns its bytes, with what it should do to the map. That is worked out from the records as they were
// given, so a mistake in the encoding cannot hide in both.
class Edit {
 public:
  explicit Edit(int32_t partition) : partition_(partition) {}

  Edit& add(const Record& record);
  Edit& commit(std::string_view group, const std::vector<int32_t>& partitions, int64_t offset,
               std::string_view metadata = "");
  Edit& delete_offsets(std::string_view group, const std::vector<int32_t>& partitions);
  Edit& put(std::string_view key, std::optional<std::string_view> value) { return add(KeyValue{key, value}); }

  int32_t partition() const { return partition_; }
  Change change() const;
  void apply_to(State& state) const;

 private:
  int32_t partition_;
  std::string bytes_;
  std::vector<std::pair<std::string, std::optional<std::string>>> effects_;
};

// Of a few records on a few keys, so that they overwrite and delete each other.
Edit random_edit(std::minstd_rand& random, int32_t partitions);

// The message of the std::runtime_error that `action` throws, or nothing.
std::string error_of(const std::function<void()>& action);

}  // namespace dogear::storage::testing
