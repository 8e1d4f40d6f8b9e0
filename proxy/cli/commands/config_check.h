#pragma once

#include <functional>
#include <stdexcept>

#include "proxy/config/config.h"

namespace dogear::cli {

struct CheckFlags {
  bool offline = false;
  bool json = false;
};

struct CheckFailed : std::runtime_error {
  CheckFailed(const std::string& cause, int exit_status) : runtime_error(cause), status(exit_status) {}

  int status;
};

// Prints the settings in effect and what each check found. Then throws CheckFailed for the first that failed.
void check_config(const std::function<config::Config()>& read, const CheckFlags& flags);

}  // namespace dogear::cli
