// The last commits that have been seen of a topic's partitions. Their windows lie end to end, in order of partition.
#pragma once

#include <string>
#include <vector>

#include "proxy/groups/lag/lag_status.h"

namespace dogear::groups {

using Commits = std::span<const SeenCommit>;

Commits window_of(Commits windows, int32_t partition);

// The cluster's own groups keep their silent windows, which alone know when they last committed.
enum class SilentWindows { drop, keep };
std::vector<SeenCommit> trimmed(Commits windows, SilentWindows silent, Timestamp now);

// A window is dropped after this much silence, or its own length if that is more. By then it says STOP either way.
constexpr std::chrono::minutes window_memory{10};

// There are millions, and most have one commit.
void pack_windows(Commits windows, std::string& packed);
std::vector<SeenCommit> unpack_windows(std::string_view packed);

}  // namespace dogear::groups
