#include "proxy/coordinator/version_table.h"

#include <algorithm>

#include <fmt/core.h>

namespace dogear::coordinator {

using namespace protocol;

namespace {

// The requests that dogear makes itself, on clients' connections. Kafka 3.1 was the first to have them all.
constexpr auto needed = std::to_array<std::pair<ApiKey, Version>>({
    {ApiKey::metadata, 12},
    {ApiKey::offset_fetch, probe_version::offset_fetch},
    {ApiKey::find_coordinator, 4},
    {ApiKey::heartbeat, probe_version::heartbeat},
    {ApiKey::leave_group, probe_version::leave_group},
    {ApiKey::describe_groups, probe_version::describe_groups},
    {ApiKey::offset_delete, probe_version::offset_delete},
    {ApiKey::describe_cluster, 0},
});

}  // namespace

VersionTable::VersionTable(const Offers& broker) : VersionTable() {
  for (const auto& [key, theirs] : broker) {
    if (const Api* ours = find_api(ApiKey{key})) {
      versions_.at(key) = {theirs.oldest, std::min(theirs.newest, ours->versions.newest)};
    }
  }
}

VersionTable::Offers VersionTable::offers() const {
  Offers offers;
  for (size_t key = 0; key < versions_.size(); ++key) {
    if (!versions_[key].empty()) offers.push_back({static_cast<int16_t>(key), versions_[key]});
  }
  return offers;
}

std::vector<std::string> VersionTable::missing() const {
  std::vector<std::string> names;
  for (const auto& [key, version] : needed) {
    if (!of(key).has(version)) names.push_back(fmt::format("{} v{}", api(key).name, version));
  }
  return names;
}

}  // namespace dogear::coordinator
