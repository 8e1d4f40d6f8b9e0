// A window is the last commits that have been seen of one partition. A topic's windows are kept end to end in one list,
// in order of partition.
#pragma once

#include <string>
#include <vector>

#include "proxy/groups/lag/lag_status.h"

namespace dogear::groups {

using Commits = std::span<const SeenCommit>;

Commits window_of(Commits windows, int32_t partition);

// Upstream groups keep the windows of partitions that have stopped committing, since the cluster does not say when they
// last did.
enum class SilentWindows { drop, keep };
std::vector<SeenCommit> trimmed(Commits windows, SilentWindows silent, Timestamp now);

// A window is dropped after this much silence, or its own length if that is more. By then it says STOP either way.
constexpr std::chrono::minutes window_memory{10};

// There are millions, and most have one commit.
void pack_windows(Commits windows, std::string& packed);
std::vector<SeenCommit> unpack_windows(std::string_view packed);

}  // namespace dogear::groups
