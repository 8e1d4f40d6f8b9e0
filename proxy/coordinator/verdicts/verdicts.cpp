#include "proxy/coordinator/verdicts/verdicts.h"

#include <algorithm>

#include "base/limits.h"

namespace dogear::coordinator {

using namespace std::chrono_literals;
using protocol::Operation;

namespace {

// That leaves a second for some request to come by, and for the broker to answer.
constexpr auto refresh_age = verdict_age - 1s;

// A connection keeps its own copy of a verdict, so even a busy one looks here only every few seconds.
constexpr auto unused_verdict_time = 12s;

// It bounds the memory. Longer ids are asked about by each connection.
constexpr size_t longest_shared_id = 255;

bool is_shared(Operation operation) { return operation == Operation::read || operation == Operation::describe; }

}  // namespace

bool Verdicts::Use::lapsed(Instant now) const { return now >= last + unused_verdict_time; }

void Verdicts::Use::note(Instant now) {
  steady = !lapsed(now);
  last = now;
}

std::optional<Instant> Verdicts::find(const GroupId& group, Operation operation, Instant now) {
  const std::scoped_lock lock(mutex_);
  const auto found = groups_.find(group);
  if (found == groups_.end() || !is_shared(operation)) return std::nullopt;
  found->second.use.note(now);
  return found->second.of(operation);
}

std::optional<Topic> Verdicts::find(const std::string& topic, Instant now) {
  const std::scoped_lock lock(mutex_);
  const auto found = topics_.find(topic);
  if (found == topics_.end()) return std::nullopt;
  found->second.use.note(now);
  return found->second.topic;
}

void Verdicts::allow(const GroupId& group, Operation operation, Instant asked) {
  if (!is_shared(operation) || group.text.size() > longest_shared_id) return;
  const std::scoped_lock lock(mutex_);
  if (groups_.size() >= max_entries_ && !groups_.contains(group)) groups_.clear();
  std::optional<Instant>& known = groups_.try_emplace(group, Use{asked}).first->second.of(operation);
  known = std::max(known.value_or(asked), asked);
}

void Verdicts::learn(const Topic& topic) {
  const std::scoped_lock lock(mutex_);
  if (topic.error != Error::none) {
    topics_.erase(topic.name);
    return;
  }
  if (topics_.size() >= max_entries_ && !topics_.contains(topic.name)) topics_.clear();
  Topic& known = topics_.try_emplace(topic.name, Use{topic.asked}).first->second.topic;
  if (topic.asked >= known.asked) known = topic;
}

void Verdicts::learn(const GroupId& group, Error error, int32_t operations, Instant asked) {
  const std::scoped_lock lock(mutex_);
  const auto found = groups_.find(group);
  if (found == groups_.end()) return;
  found->second.hidden = error == Error::group_authorization_failed;
  // Only the group's coordinator says what is allowed, and only once it has loaded the group.
  for (const Operation operation : {Operation::read, Operation::describe}) {
    std::optional<Instant>& known = found->second.of(operation);
    if (asked < known) continue;
    known = error == Error::none && protocol::allows(operations, operation) ? std::optional{asked} : std::nullopt;
  }
}

Verdicts::Due Verdicts::take_due(Instant now) {
  const std::scoped_lock lock(mutex_);
  if (!may_be_due(now)) return {};
  absl::erase_if(groups_, [&](const auto& one) { return one.second.use.lapsed(now); });
  absl::erase_if(topics_, [&](const auto& one) { return one.second.use.lapsed(now); });

  Due due;
  Instant oldest = now;
  // What has expired is asked about by the request that needs it.
  const auto wants_refresh = [&](const Use& use, std::optional<Instant> asked) {
    if (!use.steady || !asked || now >= *asked + verdict_age) return false;
    oldest = std::min(oldest, *asked);
    return true;
  };
  for (const auto& [id, one] : groups_) {
    if (!one.hidden && wants_refresh(one.use, one.read ? one.read : one.describe)) due.groups.push_back(id);
  }
  for (const auto& [name, one] : topics_) {
    if (wants_refresh(one.use, one.topic.asked)) due.topics.push_back(one.topic);
  }
  if (now < oldest + refresh_age) {
    next_refresh_ = std::min(oldest + refresh_age, now + 1s);
    return {};
  }
  next_refresh_ = now + refresh_age;
  // A hash table's order differs from run to run, and a simulation must repeat exactly.
  std::ranges::sort(due.groups);
  std::ranges::sort(due.topics, {}, &Topic::name);
  return due;
}

std::shared_ptr<Verdicts> VerdictsByIdentity::of(const std::string& key) {
  if (key.empty()) return std::make_shared<Verdicts>(max_entries_);
  const std::scoped_lock lock(mutex_);
  if (by_key_.size() >= tidy_at_) {
    absl::erase_if(by_key_, [](const auto& one) { return one.second.expired(); });
    tidy_at_ = 2 * by_key_.size() + 100;
  }
  std::weak_ptr<Verdicts>& shared = by_key_[key];
  std::shared_ptr<Verdicts> verdicts = shared.lock();
  if (!verdicts) shared = verdicts = std::make_shared<Verdicts>(max_entries_);
  return verdicts;
}

}  // namespace dogear::coordinator
