#include "tests/simulation/world/offset_checker.h"

#include <algorithm>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

namespace dogear::simulation {

namespace {

bool must_precede(const OffsetChecker::Change& first, const OffsetChecker::Change& second) {
  return first.done < second.latest_start;
}

void trace(const OffsetChecker::Key& key, std::string_view what, int64_t value) {
  spdlog::debug("{} {}/{}: {} {}", key.group.text, key.partition.first, key.partition.second, what, value);
}

}  // namespace

// At first there is no offset.
std::deque<OffsetChecker::Change>& OffsetChecker::changes_of(const Key& key) {
  std::deque<Change>& changes = changes_[key];
  if (changes.empty()) changes.push_back({.key = key, .done = Instant{}, .certain = true});
  return changes;
}

OffsetChecker::Change& OffsetChecker::begin_commit(const Key& key) {
  const int64_t value = std::ssize(commits_) + 1;
  trace(key, "commits", value);
  return *(commits_[value] = &changes_of(key).emplace_back(key, value, scheduler_.now()));
}

OffsetChecker::Change& OffsetChecker::begin_delete(const Key& key) {
  trace(key, "deletes", -1);
  return changes_of(key).emplace_back(key, -1, scheduler_.now());
}

void OffsetChecker::acknowledge(Change& change, Instant time) {
  trace(change.key, "acknowledged", change.value);
  change.readable = true;
  if (change.bypasses) return;
  change.certain = true;
  change.done = std::min(change.done, time);
  if (change.value >= 0) check_order(change);
}

void OffsetChecker::refuse(Change& change) {
  trace(change.key, "refused", change.value);
  if (change.certain) fail(change.key, fmt::format("{} was fetched, though its commit was refused", change.value));
  change.refused = true;
}

void OffsetChecker::give_up(Change& removal) const { removal.done = scheduler_.now() + std::chrono::minutes{1}; }

void OffsetChecker::may_return(const Key& key, int64_t value) {
  if (value < 0) {
    Change*& absence = returning_absence_[key];
    if (absence == nullptr) absence = &begin_delete(key);
    return give_up(*absence);
  }
  commits_.at(value)->bypasses = true;
  commits_.at(value)->certain = false;
}

void OffsetChecker::fetched(const Key& key, int64_t value, Instant began) {
  trace(key, "fetched", value);
  scheduler_.run.count("fetches");
  std::deque<Change>& changes = changes_of(key);
  const Change seen{key, value, began, scheduler_.now(), true};
  if (value < 0) {
    // What must have come before the fetch, and must have come last.
    const Change* last = nullptr;
    for (const Change& one : changes) {
      if (one.value >= 0 && one.certain && must_precede(one, seen) &&
          (last == nullptr || one.latest_start > last->latest_start))
        last = &one;
    }
    const auto explains = [&](const Change& one) {
      return one.value < 0 && !one.refused && one.readable && !must_precede(one, *last);
    };
    if (last != nullptr && std::ranges::none_of(changes, explains))
      fail(key, fmt::format("offset {} is lost", last->value));
    // No earlier commit may be seen again. This is no delete, so it explains nothing.
    changes.push_back(seen);
    changes.back().readable = false;
    return;
  }
  const auto found = commits_.find(value);
  if (found == commits_.end() || found->second->key != key || found->second->refused || !found->second->readable)
    return fail(key, fmt::format("{} was fetched, which nobody has committed", value));
  Change& commit = *found->second;
  if (commit.bypasses) return;
  commit.certain = true;
  commit.latest_start = std::max(commit.latest_start, began);
  commit.done = std::min(commit.done, seen.done);
  check_order(commit);
}

void OffsetChecker::check_order(const Change& change) {
  for (const Change& other : changes_of(change.key)) {
    if (&other != &change && other.certain && must_precede(change, other) && must_precede(other, change))
      return fail(change.key,
                  fmt::format("a fetch was stale: {} and {} each came after the other", change.value, other.value));
  }
}

void OffsetChecker::fail(const Key& key, const std::string& why) const {
  spdlog::error("violation: {}", why);
  scheduler_.run.fail(
      fmt::format("group {}, {}/{}: {}", key.group.text, key.partition.first, key.partition.second, why));
}

}  // namespace dogear::simulation
