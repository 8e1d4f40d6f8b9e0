#pragma once

#include <expected>
#include <functional>

#include "proxy/config/config.h"
#include "proxy/coordinator/version_table.h"

namespace dogear::server {

// Runs until SIGTERM or SIGINT. Throws, with one line that names the cause, if it cannot start or stop cleanly.
// At SIGHUP it reloads the certificates, and calls `read_config` to reload who may use the HTTP port. At SIGUSR2 it
// stops, and replaces the process with a new run of the same command.
void serve(config::Config config, const std::function<config::Config()>& read_config);

// The API versions of the first --upstream broker that answers, or why none did. Throws if that broker is too old.
std::expected<coordinator::VersionTable, std::string> check_versions(const config::Config& config,
                                                                     const Security& security);

}  // namespace dogear::server
