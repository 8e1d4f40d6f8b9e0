// `dogear verify`: runs a service through faults, and judges whether it loses records. It uses an ephemeral instance
// through the HTTP API alone.
#pragma once

#include <functional>

#include "proxy/verify/options.h"
#include "proxy/verify/verdict.h"

namespace dogear::verify {

// Throws std::invalid_argument for options that cannot work. `show` gets a line as each step begins.
Verdict run_and_judge(const Options& options, const std::function<void(const std::string&)>& show);

// report.cpp. `again` is the command that repeats the run.
std::string verdict_as_text(const Verdict& verdict, const std::string& again);
std::string verdict_as_json(const Verdict& verdict, const std::string& again);
std::string verdict_as_junit(const Verdict& verdict, const std::string& group, const std::string& again);

}  // namespace dogear::verify
