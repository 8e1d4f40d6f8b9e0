#include "proxy/shards/settings_follower.h"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

namespace dogear::shards {

groups::Settings SettingsFollower::read(const std::vector<cluster::Broker>& brokers) {
  copy_from(brokers);
  groups::Settings settings;
  for (const auto& [name, value] : copied_) {
    try {
      settings.set(name, value);
    } catch (const std::invalid_argument& error) {
      spdlog::debug("ignoring a broker's setting: {}", error.what());
    }
  }
  for (const auto& [name, value] : overrides_) settings.set(name, value);
  return settings;
}

void SettingsFollower::read_for_groups(Shards& shards) {
  constexpr size_t groups_at_a_time = 20;
  if (groups::Instant::clock::now() < groups_due_) return;
  std::set<GroupId> ids;
  const Errand errand(shards);
  errand.run_on_all([&](groups::Turn&, groups::Group& group) {
    if (group.consumers() != nullptr && group.consumers()->needs_settings()) ids.insert(group.id);
  });
  for (size_t count = 0; count < std::min(ids.size(), groups_at_a_time); ++count) {
    const auto next = ids.upper_bound(last_group_);
    last_group_ = next != ids.end() ? *next : *ids.begin();
    const auto properties = client_.group_properties(last_group_);
    if (!properties) {
      if (std::exchange(groups_due_, groups::Instant::clock::now() + std::chrono::minutes{1}) != groups::Instant{})
        return;
      return spdlog::warn("group {}: cannot read its own settings, so the brokers' apply unless a member can: {}",
                          protocol::quoted(last_group_.text), properties.error().message);
    }
    groups::GroupSettings settings;
    for (const auto& [name, value] : *properties) settings.set(name, value);
    errand.run_if_here(last_group_, [&](groups::Turn& turn, groups::Group& group) {
      if (group.consumers() != nullptr) group.consumers()->configure(turn, settings);
    });
  }
}

void SettingsFollower::copy_from(const std::vector<cluster::Broker>& brokers) {
  std::string failure = "there is no broker";
  for (const cluster::Broker& broker : brokers) {
    auto properties = client_.broker_properties(broker.id, groups::Settings::property_names());
    if (!properties) {
      failure = properties.error().message;
      continue;
    }
    if (*properties != copied_) spdlog::info("coordinator settings of broker {}: {}", broker.id, *properties);
    copied_ = std::move(*properties);
    return;
  }
  if (copied_.empty() && !std::exchange(warned_, true)) {
    spdlog::warn("cannot read the brokers' coordinator settings, so Kafka's defaults apply: {}", failure);
  }
}

}  // namespace dogear::shards
