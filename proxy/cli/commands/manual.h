// The man page and the shell's completion, made from the same descriptions as --help.
#pragma once

#include "proxy/cli/commands/command.h"

namespace dogear::cli {

struct Usage {
  std::string name;
  std::string help;
  std::vector<Parameter> parameters;
  std::vector<Usage> commands;

  std::vector<std::string> flags() const;
  std::vector<std::string> command_names() const;
};

void print_man_page(const Usage& program, const std::string& version);

// In completion.cpp. Throws std::invalid_argument for an unknown shell.
void print_completion(const Usage& program, const std::string& shell);

}  // namespace dogear::cli
