// An effect is the visible result of the service's work on one input record. It shows in a topic, on the service's
// standard output, or in what a command lists, and it is recognised by the input's id.
#pragma once

#include <filesystem>
#include <memory>

#include "proxy/cluster/rdkafka/client.h"
#include "proxy/verify/inputs.h"
#include "proxy/verify/oracles.h"

namespace dogear::verify {

// Calls throw std::runtime_error.
class Effects {
 public:
  explicit Effects(const Inputs& inputs) : inputs_(inputs) {}
  virtual ~Effects() = default;

  const EffectCounts& counts() const { return counts_; }

  virtual void read() {}
  virtual void see_output(std::string_view /*line*/) {}  // of a copy

  // `mark` notes the present. After a later `read`, `has_reached_mark` says whether all effects from before the mark
  // have been counted. An open transaction can delay that for a long time.
  virtual void mark() {}
  virtual bool has_reached_mark() const { return true; }

  // What the user should check if no effect is found.
  virtual std::string hint() const = 0;

 protected:
  void count_in(std::string_view text);
  void forget_all() { counts_.clear(); }

 private:
  const Inputs& inputs_;
  EffectCounts counts_;
};

// Throws std::invalid_argument for a --match or a pattern that cannot work.
void check_effects(const Options& options);

// Null if the options name none.
std::unique_ptr<Effects> watch_effects(const Options& options, const Inputs& inputs, cluster::Client& client,
                                       const std::filesystem::path& folder);

}  // namespace dogear::verify
