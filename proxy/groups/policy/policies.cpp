#include "proxy/groups/policy/policies.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "storage/records/key_value.h"

namespace dogear::groups {

using namespace std::chrono_literals;
using std::chrono::milliseconds;
using storage::PoliciesRecord;

Policies::Policies(std::vector<Policy> policies, int64_t version) : policies_(std::move(policies)), version_(version) {
  tidy();
}

Policies Policies::reconcile(const std::vector<Policies>& all, const Settings& settings) {
  const int64_t version = std::ranges::max(all, {}, &Policies::version).version();
  std::vector<Policies> newest = all;
  std::erase_if(newest, [&](const Policies& one) { return one.version() != version; });
  if (std::ranges::count(newest, newest.front()) == std::ssize(newest)) return newest.front();

  // Whether a policy keeps offsets for longer than having none depends on the brokers' retention.
  if (!settings.knows_offsets_retention)
    throw std::runtime_error("they differ, and the brokers' retention is unknown; set one of them again");

  // A retention stays unless another partition keeps a group that is named as its pattern for longer.
  std::map<std::string, Policy> kept;
  for (const Policies& one : newest) {
    for (const Policy& policy : one.all()) {
      const auto keeps_longer = [&](const Policies& other) {
        return other.retention_of(GroupId{policy.pattern}, settings).time.value_or(milliseconds::max()).count() >
               policy.retention_ms;
      };
      Policy& agreed = kept.try_emplace(policy.pattern, policy.pattern).first->second;
      for (const Setting setting : all_settings) {
        if (setting != &Policy::retention_ms) agreed.*setting = std::max(agreed.*setting, policy.*setting);
      }
      if (policy.retention_ms == Policy::for_ever || std::ranges::none_of(newest, keeps_longer))
        agreed.retention_ms = policy.retention_ms;
    }
  }
  std::vector<Policy> policies;
  policies.reserve(kept.size());
  for (auto& [pattern, policy] : kept) policies.push_back(std::move(policy));
  return {std::move(policies), version};
}

void Policies::apply(std::optional<std::string_view> value) {
  PoliciesRecord record = value ? storage::decode_value<PoliciesRecord>(*value) : PoliciesRecord{};
  if (!record.policies) {
    for (std::vector<Policy>& policies = record.policies.emplace(); auto& rule : record.rules)
      policies.push_back({std::move(rule.pattern), rule.milliseconds});
  }
  *this = {std::move(*record.policies), record.version.value_or(0)};
}

bool Policies::change(StepContext& step, const PolicyChange& change) {
  const Policy& given = change.policy;
  auto policy = std::ranges::find(policies_, given.pattern, &Policy::pattern);
  if (policy == policies_.end()) {
    if (change.kind != PolicyChange::Kind::set || policies_.size() >= max_policies) return false;
    policy = policies_.insert(policy, given);
  }
  switch (change.kind) {
    case PolicyChange::Kind::set:
      for (const Setting setting : all_settings) {
        if (given.*setting) (*policy).*setting = given.*setting;
      }
      break;
    case PolicyChange::Kind::remove:
      policies_.erase(policy);
      break;
    case PolicyChange::Kind::remove_retention:
      if (!std::exchange(policy->retention_ms, std::nullopt)) return false;
      break;
  }
  tidy();
  ++version_;
  write(step);
  return true;
}

// An empty list is stored as a value too, not as a tombstone, so that its version outranks a partition that has missed
// the last removal.
void Policies::write(StepContext& step) const {
  PoliciesRecord record{.version = version_, .policies = policies_};
  for (const Policy& one : policies_) {
    if (one.retention_ms) record.rules.push_back({one.pattern, *one.retention_ms});
  }
  storage::add_value(step.effects.change, record, {});
}

void Policies::tidy() {
  std::erase_if(policies_, [](const Policy& one) { return one == Policy{one.pattern}; });
  std::ranges::sort(policies_, {}, [](const Policy& one) {
    return std::pair{-std::ssize(one.pattern), std::string_view(one.pattern)};
  });
}

const Policy* Policies::find(const GroupId& group, Setting setting) const {
  auto found =
      std::ranges::find_if(policies_, [&](const Policy& one) { return one.*setting && one.pattern == group.text; });
  if (found == policies_.end()) {
    found = std::ranges::find_if(policies_, [&](const Policy& one) {
      return one.*setting && fnmatch(one.pattern.c_str(), group.text.c_str(), 0) == 0;
    });
  }
  return found != policies_.end() ? &*found : nullptr;
}

Retention Policies::retention_of(const GroupId& group, const Settings& settings) const {
  const Policy* policy = find(group, &Policy::retention_ms);
  if (policy == nullptr) return settings.knows_offsets_retention ? Retention{settings.offsets_retention} : Retention{};
  const int64_t time = *policy->retention_ms;
  return {time == Policy::for_ever ? std::nullopt : std::optional{milliseconds{time}}, true};
}

int64_t Policies::value_of(const GroupId& group, Setting setting) const {
  const Policy* policy = find(group, setting);
  return policy != nullptr ? *(policy->*setting) : Policy::off;
}

milliseconds Policies::grace_of(const GroupId& group) const { return milliseconds{value_of(group, &Policy::calm_ms)}; }

GuardRails Policies::guard_rails_of(const GroupId& group) const {
  return {value_of(group, &Policy::new_partitions), value_of(group, &Policy::start),
          value_of(group, &Policy::foreign_commits)};
}

milliseconds Policies::expiry_interval(const Settings& settings) const {
  milliseconds interval = settings.retention_check_interval;
  for (const Policy& one : policies_) {
    if (one.retention_ms > 0) interval = std::min(interval, std::max(milliseconds{*one.retention_ms / 10}, 1000ms));
  }
  return interval;
}

}  // namespace dogear::groups
