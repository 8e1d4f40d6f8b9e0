#pragma once

#include <filesystem>
#include <optional>

namespace dogear {

// The tightest CPU quota of this process's control group and of those above it, in cores, rounded up. `root` has /proc
// and /sys.
std::optional<size_t> cpu_quota(const std::filesystem::path& root = "/");

// Those that the process may run on, or fewer under a quota.
size_t usable_cores();

// Asks Linux 6.12 or later for shorter turns on a core, for this thread and those that it starts. They get no more CPU
// time by it, but one that wakes on a busy machine runs sooner.
void ask_for_short_turns();

}  // namespace dogear
