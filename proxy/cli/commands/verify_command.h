#pragma once

#include <functional>

#include "proxy/cli/commands/command.h"
#include "proxy/config/config.h"

namespace dogear::cli {

std::vector<Parameter> verify_parameters();

struct VerifyContext {
  std::vector<std::string> typed;        // the whole command line
  std::vector<std::string> serve_flags;  // those that say how to reach the cluster
  std::function<config::Config()> read_config;
};

// Returns the exit status. 1 means that the service failed, so a failure of the command itself gives 2.
int run_verify(const Arguments& given, const VerifyContext& context);

}  // namespace dogear::cli
