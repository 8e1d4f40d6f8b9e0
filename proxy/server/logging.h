// Diagnostic messages, on standard error. This is not the log that stores groups and offsets.
#pragma once

#include <string>

namespace dogear::server {

// Before any other thread starts. `format` is "text" or "json".
void set_up_logging(const std::string& level, const std::string& format);

// From here on a thread of its own writes the log, so that nobody waits for standard error. If that falls behind,
// further lines are dropped, and the log says how many. It comes after `set_up_logging`.
void log_in_background();

// Gives the lines that are still queued a moment to be written. An abort does this too.
void finish_logging();

// The one line with which a command fails. It is JSON if the log is.
void report_failure(std::string cause);

}  // namespace dogear::server
