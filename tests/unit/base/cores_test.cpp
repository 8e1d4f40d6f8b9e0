#include "base/cores.h"

#include <unistd.h>

#include <fstream>
#include <map>

#include <doctest/doctest.h>

namespace dogear {
namespace {

namespace fs = std::filesystem;

// The files are below /sys/fs/cgroup. Zero is no quota.
size_t quota_with(const std::string& groups, const std::map<std::string, std::string>& files) {
  const fs::path root = fs::temp_directory_path() / ("dogear-cores-" + std::to_string(getpid()));
  const auto write = [](const fs::path& path, const std::string& text) {
    fs::create_directories(path.parent_path());
    std::ofstream(path) << text << "\n";
  };
  write(root / "proc/self/cgroup", groups);
  for (const auto& [name, text] : files) write(root / "sys/fs/cgroup" / name, text);
  const size_t quota = cpu_quota(root).value_or(0);
  fs::remove_all(root);
  return quota;
}

TEST_CASE("the tightest CPU quota above the process counts, rounded up") {
  CHECK(quota_with("0::/", {{"cpu.max", "max 100000"}}) == 0);
  CHECK(quota_with("0::/", {{"cpu.max", "10000 100000"}}) == 1);
  CHECK(quota_with("0::/", {{"cpu.max", "250000 100000"}}) == 3);
  CHECK(quota_with("0::/pods/one", {{"pods/cpu.max", "200000 100000"}, {"pods/one/cpu.max", "800000 100000"}}) == 2);
  CHECK(quota_with("0::/pods/one", {{"pods/other/cpu.max", "100000 100000"}}) == 0);
  CHECK(quota_with("", {}) == 0);
}

TEST_CASE("version 1 of control groups counts too, also where a container sees only its own") {
  const std::string groups = "5:cpuset:/docker/a\n4:cpu,cpuacct:/docker/a\n0::/";
  const auto in = [](const std::string& folder, const std::string& quota) {
    return std::map<std::string, std::string>{{folder + "/cpu.cfs_quota_us", quota},
                                              {folder + "/cpu.cfs_period_us", "50000"}};
  };
  CHECK(quota_with(groups, in("cpu,cpuacct/docker/a", "200000")) == 4);
  CHECK(quota_with(groups, in("cpu,cpuacct", "100000")) == 2);
  CHECK(quota_with(groups, in("cpu,cpuacct", "-1")) == 0);
}

}  // namespace
}  // namespace dogear
