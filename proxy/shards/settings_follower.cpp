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
