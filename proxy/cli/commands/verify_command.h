#pragma once

#include <functional>

#include "proxy/cli/commands/command.h"
#include "proxy/config/config.h"

namespace dogear::cli {

std::vector<Parameter> verify_parameters();

struct VerifySetting {
  std::vector<std::string> typed;        // the whole command line
  std::vector<std::string> serve_flags;  // those that say how to reach the cluster
  std::function<config::Config()> read_config;
};

// Gives the exit status, which is 2 for any failure of its own too, since 1 is the verdict on a service.
int run_verify(const Arguments& given, const VerifySetting& setting);

}  // namespace dogear::cli
