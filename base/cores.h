#pragma once

#include <filesystem>
#include <optional>

namespace dogear {

// The tightest CPU quota of this process's control group and of those above it, in cores, rounded up. /proc and /sys
// are looked for under `root`.
std::optional<size_t> cpu_quota(const std::filesystem::path& root = "/");

// The number of cores that the process may run on, or its CPU quota if that is less.
size_t usable_cores();

// Asks Linux 6.12 or later for shorter time slices, for this thread and those that it starts. They get no more CPU
// time, but one that wakes on a busy machine runs sooner.
void request_short_time_slices();

}  // namespace dogear
