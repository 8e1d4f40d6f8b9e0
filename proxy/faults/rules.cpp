#include "proxy/faults/rules.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/refusal.h"
#include "protocol/text.h"

namespace dogear::faults {

using protocol::ApiKey;
using Clock = std::chrono::steady_clock;

namespace {

bool has(const auto& list, const auto& wanted) { return !wanted || std::ranges::find(list, *wanted) != list.end(); }

bool fits_topics(const FaultRule& rule, ApiKey key, const Subject& subject) {
  if (subject.is_about_all_topics) return true;
  // Metadata carries its errors on the topics, except for REBOOTSTRAP_REQUIRED.
  if (key == ApiKey::metadata && subject.topics.empty() && rule.action == FaultRule::Action::error &&
      rule.error != Error::rebootstrap_required)
    return false;
  const auto is_chosen = [&](int32_t index) { return rule.partitions.contains(index); };
  return !rule.topic || std::ranges::any_of(subject.topics, [&](const Subject::Topic& one) {
    return one.name == rule.topic &&
           (rule.partitions.empty() || key == ApiKey::metadata || std::ranges::any_of(one.partitions, is_chosen));
  });
}

}  // namespace

std::string_view name_of(FaultRule::Action action) {
  constexpr auto names = std::to_array<std::string_view>({"error", "delay", "close", "drop_reply", "hold"});
  return names.at(static_cast<size_t>(action));
}

std::string FaultRule::why_unsupported(ApiKey key) const {
  const std::string_view name = protocol::api(key).name;
  if (key == ApiKey::sasl_handshake || key == ApiKey::sasl_authenticate)
    return fmt::format("{} is part of a login, which faults leave alone", name);
  const SubjectApi* known = find_subject(key);
  if (known != nullptr && known->must_be_named && apis.empty()) known = nullptr;
  const SubjectApi subject = known != nullptr ? *known : SubjectApi{};
  const auto lacks = [&](std::string_view what) {
    return fmt::format(
        fmt::runtime(known != nullptr ? "{} names no {}; match by client id instead"
                                      : "dogear does not read {} for its {}; match by client id instead"),
        name, what);
  };
  if (group && !subject.names_group) return lacks("group");
  if (member && !subject.names_member) return lacks("member");
  if (topic && !subject.names_topics) return lacks("topic");
  if (action == Action::error && known == nullptr)
    return fmt::format("dogear cannot make an error response to {}; delay, hold or close it instead", name);
  return "";
}

FaultRule fencing_rule(const GroupId& group, const MemberId& member, int32_t epoch, Error error) {
  FaultRule rule{.id = fmt::format("fence-{}-{}", member.text, epoch),
                 .group = group,
                 .member = member.text,
                 .action = FaultRule::Action::error,
                 .error = error};
  if (error == Error::fenced_instance_id) return rule;
  rule.apis = {error == Error::illegal_generation ? ApiKey::heartbeat : ApiKey::consumer_group_heartbeat};
  rule.times = 1;
  return rule;
}

bool Faults::Entry::active() const {
  return (!rule.times || used.fired < *rule.times) && (!rule.lifetime || Clock::now() < began + *rule.lifetime);
}

bool Faults::Entry::watches(ApiKey key, std::string_view client_id) const {
  return apis[static_cast<size_t>(key)] && (!rule.client_id || *rule.client_id == client_id) && active();
}

Faults::Entry Faults::make_entry(FaultRule rule, Used used) {
  Entry entry{{.rule = std::move(rule), .used = used}};
  for (size_t index = 0; index < entry.apis.size(); ++index) {
    const auto key = static_cast<ApiKey>(index);
    entry.apis[index] = protocol::find_api(key) != nullptr &&
                        (entry.rule.apis.empty() || has(entry.rule.apis, std::optional{key})) &&
                        entry.rule.why_unsupported(key).empty();
  }
  entry.began = Clock::now() - used.time;
  entry.random.seed(entry.rule.seed);
  return entry;
}

void Faults::add(FaultRule rule) {
  if (rule.action == FaultRule::Action::error && rule.error == Error::none)
    throw Refusal(Refusal::invalid, "NONE is not an error");
  if (rule.is_applied && rule.action != FaultRule::Action::error)
    throw Refusal(Refusal::invalid, "applied goes with an error; drop-reply applies a request and then closes");
  if (rule.topic && !protocol::is_topic_name(*rule.topic)) {
    throw Refusal(Refusal::invalid,
                  fmt::format("{} is not a topic's name, which has up to 249 letters, digits, . _ and -",
                              protocol::quoted_start(*rule.topic)));
  }
  for (const ApiKey key : rule.apis) {
    if (const std::string reason = rule.why_unsupported(key); !reason.empty()) throw Refusal(Refusal::invalid, reason);
  }
  Entry entry = make_entry(std::move(rule), {});

  const std::scoped_lock lock(mutex_);
  if (entries_.size() == max_rules)
    throw Refusal(Refusal::invalid, fmt::format("there are {} rules already, which is the limit", max_rules));
  if (std::ranges::any_of(entries_, [&](const Entry& one) { return one.rule.id == entry.rule.id; })) {
    throw Refusal(Refusal::invalid, fmt::format("there is a rule {} already", protocol::quoted(entry.rule.id)));
  }
  entry.serial = ++last_serial_;
  entries_.push_back(std::move(entry));
}

size_t Faults::take_copies(std::vector<Copy> copies) {
  const std::scoped_lock lock(mutex_);
  ptrdiff_t taken = 0;
  for (Copy& copy : copies) {
    const std::string& id = copy.rule.id;
    if (entries_.size() == max_rules || removed_meanwhile_.contains(std::nullopt) || removed_meanwhile_.contains(id) ||
        std::ranges::any_of(entries_, [&](const Entry& one) { return one.rule.id == id; }))
      continue;
    // Copies go first, since they are older than the rules that were added here.
    entries_.insert(entries_.begin() + taken++, make_entry(std::move(copy.rule), copy.used))->serial = ++last_serial_;
  }
  removed_meanwhile_.clear();
  awaits_copies_ = false;
  return taken;
}

Faults::Removal Faults::remove(const std::optional<std::string>& id, HoldOutcome outcome) {
  Removal removal{.outages_ended = groups_in_outage()};
  {
    const std::scoped_lock lock(mutex_);
    const auto is_chosen = [&](const Entry& one) { return !id || one.rule.id == *id; };
    for (const Entry& one : entries_) {
      if (is_chosen(one)) *one.outcome = outcome;
    }
    removal.rules = std::erase_if(entries_, is_chosen);
    if (awaits_copies_) removed_meanwhile_.insert(id);
  }
  for (const GroupId& group : groups_in_outage()) removal.outages_ended.erase(group);
  return removal;
}

std::optional<uint64_t> Faults::release(const std::optional<std::string>& id, HoldOutcome outcome) {
  const std::scoped_lock lock(mutex_);
  std::optional<uint64_t> released = id ? std::nullopt : std::optional<uint64_t>{0};
  for (Entry& one : entries_) {
    if (id && one.rule.id != *id) continue;
    *std::exchange(one.outcome, std::make_shared<std::atomic<HoldOutcome>>()) = outcome;
    released = released.value_or(0) + std::exchange(one.held, 0);
  }
  return released;
}

std::vector<Faults::Counted> Faults::list() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Counted> all;
  for (const Entry& one : entries_) {
    Counted& counted = all.emplace_back(static_cast<const Counted&>(one));
    counted.spent = !one.active();
    counted.used.time = std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - one.began);
  }
  return all;
}

std::set<GroupId> Faults::groups_in_outage() const {
  std::set<GroupId> ids;
  for (const Counted& one : list()) {
    if (one.rule.group && one.rule.lifetime && one.rule.error == Error::coordinator_not_available && !one.spent)
      ids.insert(*one.rule.group);
  }
  return ids;
}

Faults::Interest Faults::interest_in(ApiKey key, std::string_view client_id) const {
  const std::scoped_lock lock(mutex_);
  Interest interest = awaits_copies_ ? Interest::some : Interest::none;
  for (const Entry& one : entries_) {
    if (one.watches(key, client_id))
      interest = std::max(interest, one.rule.topic ? Interest::in_topics : Interest::some);
  }
  return interest;
}

std::optional<Faults::Hit> Faults::fire(const protocol::RequestFrame& request, const Subject& subject,
                                        BrokerId broker) {
  const std::scoped_lock lock(mutex_);
  for (Entry& one : entries_) {
    const FaultRule& rule = one.rule;
    if (!one.watches(request.head.key, request.client_id) || !has(subject.groups, rule.group) ||
        !has(subject.members, rule.member) || !fits_topics(rule, request.head.key, subject) ||
        rule.broker.value_or(broker) != broker)
      continue;
    ++one.matched;
    if (++one.used.matched <= rule.skip) continue;
    // By hand, since the standard's distributions differ between libraries, and a seed must always give the same run.
    if (static_cast<double>(one.random() >> 11) * 0x1p-53 >= rule.probability) continue;
    ++one.used.fired;
    one.held += rule.action == FaultRule::Action::hold;
    return Hit{rule, one.serial, one.outcome};
  }
  return std::nullopt;
}

void Faults::count(const Hit& hit) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(entries_, hit.serial, &Entry::serial);
  if (found != entries_.end()) ++found->hits;
}

void Faults::end_hold(const Hit& hit) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(entries_, hit.serial, &Entry::serial);
  if (found != entries_.end() && found->outcome == hit.outcome) --found->held;
}

}  // namespace dogear::faults
