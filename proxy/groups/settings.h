#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace dogear::groups {

// The broker properties that change a coordinator's answers, with Kafka's defaults.
struct Settings {
  std::chrono::milliseconds min_session_timeout = std::chrono::seconds{6};
  std::chrono::milliseconds max_session_timeout = std::chrono::minutes{30};
  std::chrono::milliseconds initial_rebalance_delay = std::chrono::seconds{3};
  size_t max_group_size = std::numeric_limits<int32_t>::max();
  size_t max_metadata_length = 4096;
  std::chrono::milliseconds offsets_retention = std::chrono::days{7};
  std::chrono::milliseconds retention_check_interval = std::chrono::minutes{10};

  size_t max_members = 50'000;  // dogear's own limit, which counts ids that are handed out too

  friend bool operator==(const Settings&, const Settings&) = default;

  // Kafka's names for its properties.
  static std::vector<std::string> property_names();

  // Throws std::invalid_argument for an unknown name or a value out of range.
  void set(std::string_view property, std::string_view value);
};

}  // namespace dogear::groups
