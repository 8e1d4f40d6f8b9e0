#pragma once

#include "proxy/verify/effects.h"
#include "proxy/verify/process.h"

namespace dogear::verify {

// One running process of the service. Its successor has the same number, as a restarted pod has the same name.
class Copy {
 public:
  Copy(const Options& options, int number, const std::string& bootstrap, const std::filesystem::path& folder);

  int number() const { return number_; }
  const std::filesystem::path& log() const { return log_; }
  Process& process() { return *process_; }

  // With --stdout-pattern, passes what it has printed to `effects` and to its log. Otherwise does nothing.
  void read_output(Effects* effects);

 private:
  const int number_;
  const std::filesystem::path log_;
  const File log_file_ = File::to_append(log_);
  File terminal_;
  std::string partial_line_;
  std::optional<Process> process_;
};

}  // namespace dogear::verify
