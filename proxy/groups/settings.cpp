#include "proxy/groups/settings.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "protocol/text.h"

namespace dogear::groups {
namespace {

using std::chrono::milliseconds;

struct Property {
  std::string_view name;
  int32_t lowest;
  void (*store)(Settings&, int32_t);
};

constexpr auto properties = std::to_array<Property>({
    {"group.min.session.timeout.ms", 0, [](Settings& to, int32_t n) { to.min_session_timeout = milliseconds{n}; }},
    {"group.max.session.timeout.ms", 0, [](Settings& to, int32_t n) { to.max_session_timeout = milliseconds{n}; }},
    {"group.initial.rebalance.delay.ms", 0,
     [](Settings& to, int32_t n) { to.initial_rebalance_delay = milliseconds{n}; }},
    {"group.max.size", 1, [](Settings& to, int32_t n) { to.max_group_size = n; }},
    {"offset.metadata.max.bytes", 0, [](Settings& to, int32_t n) { to.max_metadata_length = n; }},
    {"offsets.retention.minutes", 1, [](Settings& to, int32_t n) { to.offsets_retention = std::chrono::minutes{n}; }},
    {"offsets.retention.check.interval.ms", 1,
     [](Settings& to, int32_t n) { to.retention_check_interval = milliseconds{n}; }},
});

}  // namespace

std::vector<std::string> Settings::property_names() {
  std::vector<std::string> names;
  names.reserve(properties.size());
  for (const Property& property : properties) names.emplace_back(property.name);
  return names;
}

void Settings::set(std::string_view property, std::string_view value) {
  const auto* found = std::ranges::find(properties, property, &Property::name);
  if (found == properties.end()) {
    throw std::invalid_argument(fmt::format("{} is not a coordinator setting; those are {}", protocol::quoted(property),
                                            fmt::join(property_names(), ", ")));
  }
  int32_t number = 0;
  if (!absl::SimpleAtoi({value.data(), value.size()}, &number) || number < found->lowest) {
    throw std::invalid_argument(fmt::format("{} must be a whole number from {} to {}, not {}", property, found->lowest,
                                            std::numeric_limits<int32_t>::max(), protocol::quoted(value)));
  }
  found->store(*this, number);
}

}  // namespace dogear::groups
