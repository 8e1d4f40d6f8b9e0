#include "base/cores.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace dogear {
namespace {

namespace fs = std::filesystem;

// Without a quota, version 2 of control groups has "max", and version 1 has -1.
std::optional<size_t> quota_in(const fs::path& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream both(folder / "cpu.max"); both) {
    both >> quota >> period;
  } else {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional<size_t>{(quota + period - 1) / period} : std::nullopt;
}

}  // namespace

std::optional<size_t> cpu_quota(const fs::path& root) {
  std::optional<size_t> tightest;
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string number, controllers, group;
       std::getline(lines, number, ':') && std::getline(lines, controllers, ':') && std::getline(lines, group);) {
    if (!controllers.empty() && !("," + controllers + ",").contains(",cpu,")) continue;
    // In a container, the top folder may be the group itself, whatever its path says.
    for (fs::path part = fs::path(group).relative_path();; part = part.parent_path()) {
      if (const auto quota = quota_in(root / "sys/fs/cgroup" / controllers / part))
        tightest = std::min(*quota, tightest.value_or(*quota));
      if (part.empty()) break;
    }
  }
  return tightest;
}

size_t usable_cores() {
  cpu_set_t allowed;
  const size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  return std::min(cores, cpu_quota().value_or(cores));
}

void request_short_time_slices() {
  // The kernel's struct sched_attr, whose header conflicts with the C library's.
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline, period;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 || attributes.policy != SCHED_OTHER) return;
  attributes.runtime_ns = 100'000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace dogear
