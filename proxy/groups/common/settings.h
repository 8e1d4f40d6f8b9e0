#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dogear::groups {

constexpr std::string_view uniform_assignor = "uniform";
constexpr std::string_view range_assignor = "range";
constexpr size_t max_subscribed_topics = 100'000;  // of one member of a consumer group

// The broker properties that change a coordinator's answers, with Kafka's defaults.
struct Settings {
  std::chrono::milliseconds min_session_timeout = std::chrono::seconds{6};
  std::chrono::milliseconds max_session_timeout = std::chrono::minutes{30};
  std::chrono::milliseconds initial_rebalance_delay = std::chrono::seconds{3};
  size_t max_group_size = std::numeric_limits<int32_t>::max();
  size_t max_metadata_length = 4096;
  std::optional<size_t> max_message_bytes;  // null unless known: a guess could refuse what the brokers take
  int32_t offsets_codec = 0;                // of compression; 0 is none
  std::chrono::milliseconds offsets_retention = std::chrono::days{7};
  std::chrono::milliseconds retention_check_interval = std::chrono::minutes{10};

  std::chrono::milliseconds consumer_session_timeout = std::chrono::seconds{45};
  std::chrono::milliseconds consumer_heartbeat_interval = std::chrono::seconds{5};
  std::chrono::milliseconds assignment_interval = std::chrono::seconds{1};
  size_t max_consumer_group_size = std::numeric_limits<int32_t>::max();
  bool allows_upgrade = true;
  bool allows_downgrade = true;
  std::vector<std::string> assignors{"uniform", "range"};  // the first is the default; some may be the broker's own

  // dogear's own.
  bool tombstones_need_members = false;         // as on Kafka 3, for a deleted group's own tombstone
  bool knows_offsets_retention = true;          // if not, `offsets_retention` is a guess, and nothing expires by it
  size_t max_members = 50'000;                  // counting the ids that are handed out
  bool isolated = false;                        // from the cluster's groups: every group is local, and starts empty
  bool replicated = false;                      // a group's last owner may still be running
  bool compares_policies = false;               // expiry waits until all partitions' policies have been compared
  std::chrono::milliseconds mirror_interval{};  // for a group that keeps committing
  std::chrono::milliseconds history_age = std::chrono::days{7};
  size_t history_bytes = size_t{5} << 20;  // for one partition of the log

  friend bool operator==(const Settings&, const Settings&) = default;

  size_t max_consumers() const { return std::min(max_consumer_group_size, max_members); }

  // These two count only the assignors that dogear has.
  bool offers(std::string_view assignor) const;
  std::string_view default_assignor() const;

  // Kafka's names for its properties.
  static std::vector<std::string> property_names();

  // Throws std::invalid_argument for an unknown name or a value out of range.
  void set(std::string_view property, std::string_view value);
};

// What the cluster has set for one consumer group alone.
struct GroupSettings {
  std::optional<std::chrono::milliseconds> session_timeout;
  std::optional<std::chrono::milliseconds> heartbeat_interval;
  std::optional<std::chrono::milliseconds> assignment_interval;

  static std::vector<std::string> property_names();

  // Ignores what it does not understand.
  void set(std::string_view property, std::string_view value);
};

}  // namespace dogear::groups
