#include "proxy/coordinator/lag/lag_watch.h"

#include <spdlog/spdlog.h>

#include "base/may_warn.h"
#include "proxy/coordinator/runtime/longest_waiting.h"
#include "proxy/groups/steering/seats.h"
#include "proxy/groups/steering/upkeep.h"

namespace dogear::coordinator {

using namespace groups;
using namespace std::chrono_literals;

namespace {

constexpr auto max_ends_age = 15s;
constexpr auto min_pause = 20ms;

// A round's budgets for unchanged groups and their topics. Changed groups are always looked at.
constexpr size_t idle_offsets_judged = 100'000;
constexpr size_t watched_group_cost = 20;  // a group's fixed cost, counted in offsets
constexpr size_t idle_partitions_read = 20'000;

auto read_local(const ShardAccess& access, const GroupId& id) {
  return access.run_with_partition(id, [&](StepContext& step, Group& group, const PartitionGroups& state) {
    std::optional<GroupLag> lag;
    if (!group.membership) return lag;
    lag = offsets_of(step, group, state.policies().retention_of(id, step.settings));
    lag->steering = count_steering(group);
    return lag;
  });
}

void see_ends(TopicLogs& topics, const std::map<std::string, cluster::TopicEnds>& logs, Timestamp asked) {
  for (const auto& [name, log] : logs) {
    TopicLog& topic = topics[name];
    if (topic.id != log.id) topic = {log.id};
    topic.partitions.resize(log.partitions.size());
    for (size_t index = 0; index < topic.partitions.size(); ++index) {
      if (const auto& ends = log.partitions[index]) topic.partitions[index].see_ends(ends->start, ends->end, asked);
    }
  }
}

}  // namespace

void LagWatch::start() {
  thread_->start(environment_.now() + std::min<std::chrono::milliseconds>(interval_, 1s),
                 [this](const std::stop_token&) {
                   Instant next = environment_.now() + interval_;
                   try {
                     round();
                   } catch (const NotCoordinator&) {
                     next = {};
                   }
                   environment_.sleep_for(min_pause);
                   return next;
                 });
}

void LagWatch::round() {
  const ShardAccess access(shards_);
  LogPartitions served = shards_.all_partitions();
  std::erase_if(served, [&](int32_t partition) { return !shards_.serves(partition); });
  if (!has_looked_at(served)) upstream_.list_soon();
  const auto is_wanted = [&](const GroupId& id) {
    return access.run_if_here(id, [](StepContext&, Group& group) { return !group.local(); }).value;
  };
  const cluster::Result<void> listed = shards_.policy().isolated ? cluster::Result<void>{} : upstream_.poll(is_wanted);
  std::set<std::string> names;
  const Turns turns = choose_groups(access, names);
  add_idle_topics(names);
  const cluster::Result<void> ends = read_ends(names);

  LogQuestions questions(environment_, cluster_, topics_, mutex_);
  for (auto* turn : turns) {
    auto& [id, watched] = *turn;
    std::optional<GroupLag> group = read_group(access, id, watched);
    if (!group) continue;
    if (group->steering.has_inherited_seats) {
      const GroupLag lag = complete(*group, nullptr, false).lag;
      access.run_if_here(id, [&](StepContext& step, Group& found) {
        renew_idle_seats(step, found, std::bind_front(may_have_unread_records, std::cref(lag)));
      });
    }
    observe(std::move(*group), watched, questions);
  }
  if (ends) judge_again(access, questions.look_past_markers());
  {
    const std::scoped_lock lock(mutex_);
    const std::string failure = !ends     ? "cannot read the topics' ends: " + ends.error().message
                                : !listed ? "cannot read the cluster's own groups: " + listed.error().message
                                          : "";
    if (!failure.empty() && failure_.empty()) spdlog::info("lag is incomplete: {}", failure);
    failure_ = failure;
    looked_at_ = std::move(served);
  }
  if (!ends) return;
  questions.read_retention();
  questions.date_records(environment_.now() + interval_ / 2);
}

// Chooses the groups to judge in this round, and forgets those that are gone. Adds the topics of the changed groups to
// `topics`.
LagWatch::Turns LagWatch::choose_groups(const ShardAccess& access, std::set<std::string>& topics) {
  ++round_;
  Turns turns;
  LongestWaiting<Groups::value_type*> idle(idle_offsets_judged, environment_.now(), interval_);
  // Members that have stopped committing are what lag is watched for, so they do not queue behind empty groups.
  LongestWaiting<Groups::value_type*> running(idle_offsets_judged, environment_.now(), interval_);
  size_t found = 0;
  // A changed group gets a turn at once. An unchanged one competes for the budget.
  const auto has_changed = [&](Groups::value_type& known, bool local, const Stamp& stamp, size_t offsets) {
    Watched& watched = known.second;
    if (std::exchange(watched.round, round_) == round_) return false;  // it has been adopted since it was listed
    ++found;
    const bool has_moved = std::exchange(watched.local, local) != local;
    if (std::exchange(watched.stamp, stamp) == stamp && !has_moved && watched.observed != Instant{}) {
      (watched.summary.members != 0 ? running : idle).offer(&known, watched.observed, offsets + watched_group_cost);
      return false;
    }
    turns.push_back(&known);
    for (const GroupLag::Topic& topic : watched.summary.topics) topics.insert(topic.name);  // those without commits too
    return true;
  };
  const auto watch = [&](const GroupId& id) -> Groups::value_type& {
    if (const auto known = groups_.find(id); known != groups_.end()) return *known;
    const std::scoped_lock lock(mutex_);
    return *groups_.try_emplace(id).first;
  };

  std::vector<std::pair<GroupId, Stamp>> new_groups;  // so that no partition's lock waits for `mutex_`
  access.look_at_all([&](const Group& group) {
    if (!group.membership) return;
    const Stamp stamp{group.history.changed().time_since_epoch().count(), group.membership->size(),
                      group.membership->state_name(), group.control.paused, group.ownership.conflict.empty()};
    const auto known = groups_.find(group.id);
    if (known == groups_.end()) new_groups.emplace_back(group.id, stamp);
    if (known != groups_.end() && !has_changed(*known, true, stamp, group.offsets.size())) return;
    for (const auto& [name, offsets] : group.offsets.topics()) topics.insert(name);
  });
  for (const auto& [id, stamp] : new_groups) has_changed(watch(id), true, stamp, 0);
  upstream_.each([&](const GroupId& id, size_t offsets, int64_t version) {
    if (!has_changed(watch(id), false, {version, 0, {}, false, false}, offsets)) return;
    const GroupLag group = upstream_.last_read(id).value_or(GroupLag{});
    for (const GroupLag::Topic& topic : group.topics) topics.insert(topic.name);
  });
  for (auto* some : {&running, &idle}) std::ranges::copy(some->take(), std::back_inserter(turns));

  if (found == groups_.size()) return turns;
  const std::scoped_lock lock(mutex_);
  absl::erase_if(groups_, [&](const auto& one) {
    if (one.second.round != round_) count_readers(one.second.summary, -1);
    return one.second.round != round_;
  });
  return turns;
}

void LagWatch::count_readers(const GroupLag& summary, int change) {
  for (const GroupLag::Topic& topic : summary.topics) wanted_topics_[topic.name].readers += change;
}

void LagWatch::add_idle_topics(std::set<std::string>& names) {
  std::erase_if(wanted_topics_, [](const auto& one) { return one.second.readers == 0; });
  LongestWaiting<const std::string*> idle(idle_partitions_read, environment_.now(), interval_);
  for (const auto& [name, topic] : wanted_topics_) {
    const auto log = topics_.find(name);
    if (!names.contains(name)) idle.offer(&name, topic.read, log != topics_.end() ? log->second.partitions.size() : 1);
  }
  rounds_for_all_topics_ = idle.rounds_for_all();
  for (const std::string* name : idle.take()) names.insert(*name);
  for (const std::string& name : names) wanted_topics_[name].read = environment_.now();
}

cluster::Result<void> LagWatch::read_ends(const std::set<std::string>& names) {
  const Timestamp asked = environment_.wall_clock();
  const auto logs = cluster_.read_ends(names);
  if (!logs) return std::unexpected(logs.error());

  const std::scoped_lock lock(mutex_);
  std::erase_if(topics_, [&](const auto& one) {
    return names.contains(one.first) ? !logs->contains(one.first) : !wanted_topics_.contains(one.first);
  });
  see_ends(topics_, *logs, asked);
  return {};
}

void LagWatch::observe(GroupLag group, Watched& watched, LogQuestions& questions) {
  const LagJudge::Times now = times();
  count_readers(watched.summary, -1);
  count_readers(group, 1);
  watched.observed = environment_.now();
  const std::scoped_lock lock(mutex_);
  watched.judge.observe(group, topics_, now);
  questions.add(group, now);
  keep_summary(std::move(group), watched);
}

// Under the lock.
void LagWatch::keep_summary(GroupLag group, Watched& watched) {
  for (GroupLag::Topic& topic : group.topics) topic.partitions = std::vector<PartitionLag>{};
  const auto past_end = [](const GroupLag& lag) {
    return std::ranges::find(lag.warnings, "past_log_end", &GroupLag::Warning::kind);
  };
  if (past_end(group) != group.warnings.end() && past_end(watched.summary) == watched.summary.warnings.end() &&
      may_warn())
    spdlog::warn("group {}: {}", protocol::quoted(group.id.text), past_end(group)->text);
  watched.summary = std::move(group);
}

std::optional<GroupLag> LagWatch::read_group(const ShardAccess& access, const GroupId& id,
                                             const Watched& watched) const {
  return watched.local ? read_local(access, id).value : upstream_.last_read(id);
}

// For groups whose unread offsets turned out to be markers or aborted records. Their summaries would otherwise say STOP
// until their next turn.
void LagWatch::judge_again(const ShardAccess& access, const std::set<GroupId>& ids) {
  for (const GroupId& id : ids) {
    Watched& watched = groups_.at(id);
    std::optional<GroupLag> group = read_group(access, id, watched);
    if (!group) continue;
    count_readers(watched.summary, -1);
    count_readers(*group, 1);
    const std::scoped_lock lock(mutex_);
    watched.judge.judge(*group, topics_, times());
    keep_summary(std::move(*group), watched);
  }
}

bool LagWatch::has_looked_at(const LogPartitions& partitions) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::includes(looked_at_, partitions);
}

LagJudge::Times LagWatch::times() const {
  const Timestamp now = environment_.wall_clock();
  return {now, interval_,
          now - std::max<std::chrono::milliseconds>(max_ends_age, (2 + rounds_for_all_topics_) * interval_)};
}

std::vector<GroupLag> LagWatch::summaries() const {
  std::vector<GroupLag> all;
  {
    const std::scoped_lock lock(mutex_);
    all.reserve(groups_.size());
    for (const auto& [id, watched] : groups_) {
      if (!watched.summary.type.empty()) all.push_back(watched.summary);  // or it has yet to have its turn
    }
  }
  std::ranges::sort(all, {}, &GroupLag::id);
  return all;
}

std::optional<LagReport> LagWatch::report(const ShardAccess& access, const GroupId& id) const {
  auto [group, until] = read_local(access, id);
  access.shards().wait_until_durable({until});
  if (!group && !access.run(id, [](StepContext&, Group& found) { return found.local(); }).value)
    group = upstream_.read_now(id);
  if (!group) return std::nullopt;
  LagReport report = complete(*group, nullptr, true);
  const bool has_old_ends = std::ranges::any_of(report.lag.topics, [](const GroupLag::Topic& topic) {
    return std::ranges::any_of(topic.partitions, [](const PartitionLag& one) { return !one.end || one.is_end_old; });
  });
  if (rounds_for_all_topics_ == 1 && (!has_old_ends || !failure().empty())) return report;
  const std::optional<TopicLogs> logs = read_ends_now(*group);
  return logs ? complete(std::move(*group), &*logs, true) : report;
}

std::optional<TopicLogs> LagWatch::read_ends_now(const GroupLag& group) const {
  std::set<std::string> names;
  for (const GroupLag::Topic& topic : group.topics) names.insert(topic.name);
  const Timestamp asked = environment_.wall_clock();
  const auto ends = cluster_.read_ends(names);
  if (!ends) return std::nullopt;
  TopicLogs logs;
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, log] : *ends) {
    if (const auto known = topics_.find(name); known != topics_.end()) logs.insert(*known);
  }
  see_ends(logs, *ends, asked);
  return logs;
}

std::optional<GroupLag> LagWatch::now(const ShardAccess& access, const GroupId& id) const {
  try {
    std::optional<GroupLag> group = read_local(access, id).value;
    if (!group) group = upstream_.last_read(id);
    return group ? std::optional{complete(std::move(*group), nullptr, false).lag} : std::nullopt;
  } catch (const NotCoordinator&) {
    return std::nullopt;
  }
}

LagReport LagWatch::complete(GroupLag group, const TopicLogs* logs, bool with_series) const {
  LagReport report{std::move(group)};
  const LagJudge unseen;
  const std::scoped_lock lock(mutex_);
  const auto watched = groups_.find(report.lag.id);
  const LagJudge& judge = watched != groups_.end() ? watched->second.judge : unseen;
  judge.judge(report.lag, logs != nullptr ? *logs : topics_, times());
  if (with_series) report.series = judge.series();
  return report;
}

void LagWatch::each_topic(const std::function<void(const std::string&, const TopicLog&)>& visit) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, log] : topics_) visit(name, log);
}

std::string LagWatch::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

}  // namespace dogear::coordinator
