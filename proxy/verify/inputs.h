// The records that a run writes. Each has an id of nine digits, by which its effects are found.
#pragma once

#include <set>

#include "proxy/cluster/cluster.h"
#include "proxy/verify/options.h"

namespace dogear::verify {

class Inputs {
 public:
  static constexpr size_t max_count = 1'000'000;

  // Throws std::invalid_argument, naming what is wrong with a template or the sample file.
  explicit Inputs(const Options& options);

  // They are numbered from 0.
  cluster::TopicRecord record(size_t number) const;

  // The numbers of the inputs whose ids appear in the text, each as a whole run of digits.
  std::set<size_t> named_in(std::string_view text) const;

 private:
  std::string key_;
  std::vector<std::string> values_;
  std::optional<std::string> id_at_;
  uint64_t first_id_;  // not from the seed, since an earlier run's effects may still be there
};

}  // namespace dogear::verify
