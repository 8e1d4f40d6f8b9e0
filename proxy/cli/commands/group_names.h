#pragma once

#include "proxy/cli/commands/command.h"

namespace dogear::cli {

std::vector<std::string> group_names(const ApiClient& api);

// "did you mean X?" if there is no such group, and one with a name like it. Otherwise empty.
std::string group_suggestion(const ApiClient& api, const std::string& typed);

// Runs the command. If it fails for an unknown group, adds that suggestion to the error.
void run_suggesting_groups(const Command& command, const ApiClient& api, const Arguments& given);

}  // namespace dogear::cli
