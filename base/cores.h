#pragma once

#include <filesystem>
#include <optional>

namespace dogear {

// The tightest CPU quota of this process's control group and of those above it, in cores, rounded up. `root` has /proc
// and /sys.
std::optional<size_t> cpu_quota(const std::filesystem::path& root = "/");

// Those that the process may run on, or fewer under a quota.
size_t usable_cores();

}  // namespace dogear
