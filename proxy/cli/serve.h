#pragma once

#include <expected>

#include "proxy/cli/config.h"
#include "proxy/relay/api_table.h"

namespace dogear::cli {

// Runs until SIGTERM or SIGINT. Throws, with one line that names the cause, if it cannot start or stop cleanly.
void serve(Config config);

// Gives why no broker answered. Throws if the one that did is too old.
std::expected<relay::ApiTable, std::string> check_versions(const Config& config, const relay::Security& security);

}  // namespace dogear::cli
