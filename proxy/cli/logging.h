// The log, on standard error.
#pragma once

#include <string>

namespace dogear::cli {

// Before any other thread starts. `format` is "text" or "json".
void set_up_logging(const std::string& level, const std::string& format);

// The one line with which a command fails. It is JSON if the log is.
void report_failure(std::string cause);

}  // namespace dogear::cli
