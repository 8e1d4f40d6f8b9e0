#include "proxy/coordinator/settings/settings_follower.h"

#include <absl/strings/numbers.h>
#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "proxy/coordinator/runtime/longest_waiting.h"

namespace dogear::coordinator {

namespace {

constexpr const char* retention_property = "offsets.retention.minutes";
constexpr const char* authorizer_property = "authorizer.class.name";

BrokerRetentions::Answer retention_in(const cluster::Properties& properties) {
  const auto found = properties.find(retention_property);
  if (found == properties.end()) return std::unexpected("its answer lacks the setting");
  try {
    groups::Settings settings;
    settings.set(found->first, found->second);
    return settings.offsets_retention;
  } catch (const std::invalid_argument& error) {
    return std::unexpected(error.what());
  }
}

}  // namespace

groups::Settings SettingsFollower::read(const std::vector<cluster::Broker>& brokers) {
  const Instant began = environment_.now();
  copy_from(brokers);
  groups::Settings settings;
  settings.compares_policies = true;
  for (const auto& [name, value] : copied_) {
    try {
      settings.set(name, value);
    } catch (const std::invalid_argument& error) {
      spdlog::debug("ignoring a broker's setting: {}", error.what());
    }
  }
  follow_offsets_topic(settings);
  for (const auto& [name, value] : overrides_) settings.set(name, value);
  if (!overrides_.contains(retention_property)) {
    ask_for_retention(brokers, began);
    choose_retention(brokers, settings);
  }
  return settings;
}

// Operators make room for large groups by raising the topic's own limit.
void SettingsFollower::follow_offsets_topic(groups::Settings& settings) {
  if (!settings.max_message_bytes) return;
  if (environment_.now() < offsets_topic_due_) return settings.max_message_bytes.reset();
  auto properties = cluster_.topic_properties("__consumer_offsets");
  // Each refusal is a line in the authorizer's log.
  if (!properties && properties.error().error == Error::topic_authorization_failed)
    offsets_topic_due_ = environment_.now() + std::chrono::minutes{30};
  if (!properties && properties.error().error == Error::unknown_topic_or_partition) return;
  size_t limit = 0;
  const bool known = properties && absl::SimpleAtoi((*properties)["max.message.bytes"], &limit);
  settings.max_message_bytes = known ? std::optional{std::max(limit, *settings.max_message_bytes)} : std::nullopt;
}

cluster::Result<cluster::Properties> SettingsFollower::ask(BrokerId broker) {
  std::vector<std::string> names = groups::Settings::property_names();
  names.emplace_back(authorizer_property);
  auto properties = cluster_.broker_properties(broker, names);
  if (properties && !properties->empty()) {
    may_have_authorizer_ = !(*properties)[authorizer_property].empty();
    properties->erase(authorizer_property);
  }
  retentions_.note(broker, properties ? retention_in(*properties) : std::unexpected(properties.error().message),
                   environment_.now());
  return properties;
}

// Slow brokers must not hold up a start, so those that there is no time for come first in the next call.
void SettingsFollower::ask_for_retention(std::vector<cluster::Broker> brokers, Instant began) {
  const Instant deadline = environment_.now() + std::chrono::seconds{3};
  std::ranges::sort(brokers, {}, [&](const cluster::Broker& broker) { return retentions_.last_asked(broker.id); });
  for (const cluster::Broker& broker : brokers) {
    if (retentions_.last_asked(broker.id) < began && environment_.now() < deadline) std::ignore = ask(broker.id);
  }
}

void SettingsFollower::choose_retention(const std::vector<cluster::Broker>& brokers, groups::Settings& settings) {
  const std::string failure = retentions_.why_unknown(brokers);
  settings.knows_offsets_retention = failure.empty();
  settings.offsets_retention = std::max(settings.offsets_retention, retentions_.longest(environment_.now()));
  if (std::exchange(warned_of_retention_, !failure.empty()) == !failure.empty()) return;
  if (failure.empty())
    return spdlog::info("the brokers' {} is known now, and offsets expire by it", retention_property);
  spdlog::warn(
      "cannot read the brokers' {0}, so offsets expire only by retention rules. Allow dogear's own client "
      "DESCRIBE_CONFIGS on the cluster, or set {0} under [coordinator]. The cause: {1}",
      retention_property, failure);
}

void SettingsFollower::read_for_groups(Shards& shards) {
  constexpr size_t groups_at_a_time = 500;
  LongestWaiting<GroupId> due(groups_at_a_time, environment_.now(), {});
  const ShardAccess access(shards);
  access.run_on_partitions([&](groups::StepContext& step, groups::PartitionGroups& state) {
    state.each_with_members([&](groups::Group& group) {
      if (group.consumers() != nullptr && step.now >= group.consumers()->own_reading_due())
        due.offer(group.id, group.consumers()->own_reading_due(), 1);
    });
  });
  const std::vector<GroupId> ids = due.take();
  if (ids.empty()) return;
  for (auto id = ids.begin();
       const auto& properties : cluster_.group_properties(ids, groups::GroupSettings::property_names())) {
    if (!properties && !std::exchange(warned_of_groups_, true)) {
      spdlog::warn("group {}: cannot read its own settings, so the brokers' apply unless a member can: {}",
                   protocol::quoted(id->text), properties.error().message);
    }
    groups::GroupSettings settings;
    for (const auto& [name, value] : properties.value_or(cluster::Properties{})) settings.set(name, value);
    access.run_if_here(*id++, [&](groups::StepContext& step, groups::Group& group) {
      if (group.consumers() == nullptr) return;
      if (properties) {
        group.consumers()->configure(step, settings);
      } else {
        group.consumers()->note_unread_settings(step, properties.error().error);
      }
    });
  }
}

void SettingsFollower::copy_from(const std::vector<cluster::Broker>& brokers) {
  std::string failure = "there is no broker";
  for (const cluster::Broker& broker : brokers) {
    auto properties = ask(broker.id);
    if (!properties || properties->empty()) {
      failure = properties ? "a broker's answer is empty" : properties.error().message;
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

}  // namespace dogear::coordinator
