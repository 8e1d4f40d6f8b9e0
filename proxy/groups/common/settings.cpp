#include "proxy/groups/common/settings.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "protocol/text.h"

namespace dogear::groups {
namespace {

using std::chrono::milliseconds;

int32_t number(std::string_view text, int32_t lowest) {
  int32_t value = 0;
  if (absl::SimpleAtoi({text.data(), text.size()}, &value) && value >= lowest) return value;
  throw std::invalid_argument(fmt::format("a whole number from {} to {}", lowest, std::numeric_limits<int32_t>::max()));
}

template <auto field, int32_t lowest, class Unit = milliseconds>
void set_number(Settings& settings, std::string_view text) {
  settings.*field = Unit(number(text, lowest));
}

void set_migration_policy(Settings& settings, std::string_view text) {
  const std::string policy = absl::AsciiStrToLower(std::string(text));
  const bool up = policy == "bidirectional" || policy == "upgrade";
  const bool down = policy == "bidirectional" || policy == "downgrade";
  if (!up && !down && policy != "disabled")
    throw std::invalid_argument("bidirectional, upgrade, downgrade or disabled");
  settings.allows_upgrade = up;
  settings.allows_downgrade = down;
}

// Brokers take their own assignors by name or by class.
void set_assignors(Settings& settings, std::string_view text) {
  std::vector<std::string> names = absl::StrSplit(std::string(text), ',', absl::SkipWhitespace());
  if (names.empty()) throw std::invalid_argument("a list of assignors");
  for (std::string& name : names) {
    absl::StripAsciiWhitespace(&name);
    if (name == "org.apache.kafka.coordinator.group.assignor.UniformAssignor") name = uniform_assignor;
    if (name == "org.apache.kafka.coordinator.group.assignor.RangeAssignor") name = range_assignor;
  }
  settings.assignors = std::move(names);
}

struct Property {
  std::string_view name;
  void (*set)(Settings&, std::string_view);  // throws std::invalid_argument with what the value must be
};

constexpr auto properties = std::to_array<Property>({
    {"group.min.session.timeout.ms", set_number<&Settings::min_session_timeout, 0>},
    {"group.max.session.timeout.ms", set_number<&Settings::max_session_timeout, 0>},
    {"group.initial.rebalance.delay.ms", set_number<&Settings::initial_rebalance_delay, 0>},
    {"group.max.size", set_number<&Settings::max_group_size, 1, size_t>},
    {"offset.metadata.max.bytes", set_number<&Settings::max_metadata_length, 0, size_t>},
    {"message.max.bytes", set_number<&Settings::max_message_bytes, 0, size_t>},
    {"offsets.topic.compression.codec", set_number<&Settings::offsets_codec, 0, int32_t>},
    {"offsets.retention.minutes", set_number<&Settings::offsets_retention, 1, std::chrono::minutes>},
    {"offsets.retention.check.interval.ms", set_number<&Settings::retention_check_interval, 1>},
    {"group.consumer.session.timeout.ms", set_number<&Settings::consumer_session_timeout, 1>},
    {"group.consumer.heartbeat.interval.ms", set_number<&Settings::consumer_heartbeat_interval, 1>},
    {"group.consumer.assignment.interval.ms", set_number<&Settings::assignment_interval, 0>},
    {"group.consumer.max.size", set_number<&Settings::max_consumer_group_size, 1, size_t>},
    {"group.consumer.migration.policy", set_migration_policy},
    {"group.consumer.assignors", set_assignors},
});

struct GroupProperty {
  std::string_view name;
  std::optional<milliseconds> GroupSettings::* field;
};

constexpr auto group_properties = std::to_array<GroupProperty>({
    {"consumer.session.timeout.ms", &GroupSettings::session_timeout},
    {"consumer.heartbeat.interval.ms", &GroupSettings::heartbeat_interval},
    {"consumer.assignment.interval.ms", &GroupSettings::assignment_interval},
});

std::vector<std::string> names_of(const auto& table) {
  std::vector<std::string> names;
  names.reserve(table.size());
  for (const auto& property : table) names.emplace_back(property.name);
  return names;
}

bool is_built_in(std::string_view assignor) { return assignor == uniform_assignor || assignor == range_assignor; }

}  // namespace

bool Settings::offers(std::string_view assignor) const {
  return is_built_in(assignor) && std::ranges::find(assignors, assignor) != assignors.end();
}

std::string_view Settings::default_assignor() const {
  const auto first = std::ranges::find_if(assignors, is_built_in);
  return first != assignors.end() && *first == range_assignor ? range_assignor : uniform_assignor;
}

std::vector<std::string> Settings::property_names() { return names_of(properties); }

void Settings::set(std::string_view property, std::string_view value) {
  const auto* found = std::ranges::find(properties, property, &Property::name);
  if (found == properties.end()) {
    throw std::invalid_argument(fmt::format("{} is not a coordinator setting; those are {}", protocol::quoted(property),
                                            fmt::join(property_names(), ", ")));
  }
  try {
    found->set(*this, value);
  } catch (const std::invalid_argument& wanted) {
    throw std::invalid_argument(fmt::format("{} must be {}, not {}", property, wanted.what(), protocol::quoted(value)));
  }
}

std::vector<std::string> GroupSettings::property_names() { return names_of(group_properties); }

void GroupSettings::set(std::string_view property, std::string_view value) {
  const auto* found = std::ranges::find(group_properties, property, &GroupProperty::name);
  int32_t time = 0;
  if (found != group_properties.end() && absl::SimpleAtoi({value.data(), value.size()}, &time) && time >= 0) {
    this->*found->field = milliseconds{time};
  }
}

}  // namespace dogear::groups
