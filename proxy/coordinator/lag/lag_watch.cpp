#include "proxy/coordinator/lag/lag_watch.h"

#include <spdlog/spdlog.h>

namespace dogear::coordinator {

using namespace groups;
using namespace std::chrono_literals;

namespace {

constexpr auto oldest_ends = 15s;
constexpr auto least_rest = 20ms;
constexpr size_t groups_per_call = 100;

// Each question costs a broker a search of its index.
constexpr size_t max_questions = 2000;  // in a round
constexpr int max_steps = 40;

auto read_local(const ShardAccess& access, const GroupId& id) {
  return access.run_with_partition(id, [&](StepContext& step, Group& group, const PartitionGroups& state) {
    return group.membership ? std::optional{offsets_of(step, group, state.retention().of(id, step.settings))}
                            : std::nullopt;
  });
}

GroupLag from_upstream(const cluster::DescribedGroup& described, const Offsets& offsets) {
  GroupLag group;
  group.id = described.id;
  group.type = described.type;
  group.state = described.state;
  if (!described.has_members() || !described.members.empty()) group.members = described.members.size();
  for (const auto& from : offsets) {
    GroupLag::Topic& topic = group.topics.emplace_back(from.name);
    for (const auto& one : from.partitions) {
      if (one.offset >= 0) topic.partitions.push_back({{}, one.index, one.offset});
    }
    std::ranges::sort(topic.partitions, {}, &PartitionLag::partition);
  }
  std::ranges::sort(group.topics, {}, &GroupLag::Topic::name);
  return group;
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
                   environment_.sleep_for(least_rest);
                   return next;
                 });
}

void LagWatch::round() {
  const ShardAccess access(shards_);
  std::set<GroupId> local;
  std::set<std::string> names;
  access.run_on_all([&](StepContext&, Group& group) {
    if (group.local()) local.insert(group.id);
    for (const auto& [name, offsets] : group.offsets.topics()) names.insert(name);
  });
  const cluster::Result<void> listed =
      !shards_.policy().isolated ? read_upstream_groups(local) : cluster::Result<void>{};
  for (const auto& [id, group] : upstream_) {
    for (const GroupLag::Topic& topic : group.topics) names.insert(topic.name);
  }
  for (const auto& [id, watched] : groups_) {
    for (const GroupLag::Topic& topic : watched.summary.topics) names.insert(topic.name);  // those without commits too
  }
  const cluster::Result<void> ends = read_ends(names);

  Undated undated;
  std::erase_if(local, [&](const GroupId& id) {
    std::optional<GroupLag> group = read_local(access, id).value;
    if (group) observe(std::move(*group), undated);
    return !group;
  });
  for (const auto& [id, group] : upstream_) observe(group, undated);
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(groups_,
                  [&](const auto& one) { return !local.contains(one.first) && !upstream_.contains(one.first); });
    const std::string failure = !ends     ? "cannot read the topics' ends: " + ends.error().message
                                : !listed ? "cannot read the cluster's own groups: " + listed.error().message
                                          : "";
    if (!failure.empty() && failure_.empty()) spdlog::info("lag is incomplete: {}", failure);
    failure_ = failure;
  }
  if (ends) date_records(std::move(undated));
}

cluster::Result<void> LagWatch::read_upstream_groups(const std::set<GroupId>& local) {
  const auto is_other = [&](const cluster::ListedGroup& one) {
    return local.contains(one.id) || !shards_.serves(shards_.partition_of(one.id));
  };
  std::map<GroupId, GroupLag> fresh;
  const auto keep_fresh = [&] {
    const std::scoped_lock lock(mutex_);
    upstream_.swap(fresh);
  };
  const auto listed = cluster_.list_groups();
  if (!listed) {
    keep_fresh();
    return std::unexpected(listed.error());
  }

  std::map<GroupId, cluster::DescribedGroup> described;
  for (const cluster::ListedGroup& one : *listed) {
    if (!is_other(one)) described.emplace(one.id, one);
  }
  if (std::ranges::any_of(described,
                          [](const auto& one) { return one.second.has_members() && one.second.type != "consumer"; })) {
    for (auto& one : cluster_.describe_all_groups().value_or(std::vector<cluster::DescribedGroup>{})) {
      if (described.contains(one.id)) described[one.id] = std::move(one);
    }
  }
  cluster::Result<void> outcome;
  for (auto next = described.begin(); next != described.end();) {
    std::vector<GroupId> ids;
    for (; next != described.end() && ids.size() < groups_per_call; ++next) ids.push_back(next->first);
    for (size_t i = 0; const auto& offsets : cluster_.read_offsets(ids)) {
      const GroupId& id = ids[i++];
      fresh[id] = from_upstream(described.at(id), offsets.value_or(Offsets{}));
      // A failed read must not look like a group that has caught up.
      const auto last = upstream_.find(id);
      if (offsets || last == upstream_.end() || last->second.topics.empty()) continue;
      fresh[id].topics = last->second.topics;
      outcome = std::unexpected(offsets.error());
    }
  }
  keep_fresh();
  return outcome;
}

cluster::Result<void> LagWatch::read_ends(const std::set<std::string>& names) {
  const Timestamp asked = environment_.wall_clock();
  const auto logs = cluster_.read_ends(names);
  if (!logs) return std::unexpected(logs.error());

  const std::scoped_lock lock(mutex_);
  std::erase_if(topics_,
                [&](const auto& one) { return !logs->contains(one.first) || logs->at(one.first).id != one.second.id; });
  for (const auto& [name, log] : *logs) {
    std::vector<PartitionLog>& partitions = topics_.try_emplace(name, log.id).first->second.partitions;
    partitions.resize(log.partitions.size());
    for (size_t index = 0; index < partitions.size(); ++index) {
      if (const auto& ends = log.partitions[index]) partitions[index].see_ends(ends->start, ends->end, asked);
    }
  }
  return {};
}

void LagWatch::observe(GroupLag group, Undated& undated) {
  const LagJudge::Times now = times();
  const std::scoped_lock lock(mutex_);
  Watched& watched = groups_[group.id];
  watched.judge.observe(group, topics_, now);
  for (GroupLag::Topic& topic : group.topics) {
    for (const PartitionLag& one : std::exchange(topic.partitions, {})) {
      if (one.lag.value_or(0) == 0 || undated.size() == max_questions) continue;
      PartitionLog& log = topics_[topic.name].partitions[one.partition];
      // The arrival will do for a consumer that is close behind, and will have moved on by the next round.
      const std::optional<Timestamp> arrival = log.arrival_of(*one.offset);
      if (arrival && *arrival > now.now - 2 * interval_) continue;
      if (log.next_question(*one.offset, now.now)) undated[{topic.name, one.partition}].insert(*one.offset);
    }
  }
  watched.summary = std::move(group);
}

void LagWatch::date_records(Undated undated) {
  const Instant deadline = environment_.now() + interval_ / 2;
  size_t asked = 0;
  for (int step = 0; step < max_steps && asked < max_questions * 4 && environment_.now() < deadline; ++step) {
    std::map<TopicPartition, int64_t> questions;
    std::unique_lock lock(mutex_);
    for (auto& [at, offsets] : undated) {
      while (!offsets.empty() && !questions.contains(at)) {
        const auto question =
            topics_[at.first].partitions[at.second].next_question(*offsets.begin(), environment_.wall_clock());
        question ? void(questions[at] = *question) : void(offsets.erase(offsets.begin()));
      }
    }
    lock.unlock();
    asked += questions.size();
    const auto answers = cluster_.find_offsets(questions);
    if (!answers || answers->empty()) return;
    lock.lock();
    for (const auto& [at, question] : questions) {
      const auto answer = answers->find(at);
      answer != answers->end()
          ? topics_[at.first].partitions[at.second].take_answer(question, answer->second.offset, answer->second.time_ms)
          : void(undated.erase(at));
    }
  }
}

LagJudge::Times LagWatch::times() const {
  const Timestamp now = environment_.wall_clock();
  return {now, interval_, now - std::max<std::chrono::milliseconds>(oldest_ends, 3 * interval_)};
}

std::vector<GroupLag> LagWatch::summaries() const {
  const std::scoped_lock lock(mutex_);
  std::vector<GroupLag> all;
  all.reserve(groups_.size());
  for (const auto& [id, watched] : groups_) all.push_back(watched.summary);
  return all;
}

std::optional<LagReport> LagWatch::report(const ShardAccess& access, const GroupId& id) const {
  Deferred<std::optional<GroupLag>> local = read_local(access, id);
  access.shards().wait_until_durable({local.until});
  return complete(id, std::move(local.value), true);
}

std::optional<GroupLag> LagWatch::now(const ShardAccess& access, const GroupId& id) const {
  try {
    auto report = complete(id, read_local(access, id).value, false);
    return report ? std::optional{std::move(report->lag)} : std::nullopt;
  } catch (const NotCoordinator&) {
    return std::nullopt;
  }
}

std::optional<LagReport> LagWatch::complete(const GroupId& id, std::optional<GroupLag> local, bool with_series) const {
  const std::scoped_lock lock(mutex_);
  const auto upstream = upstream_.find(id);
  if (!local && upstream == upstream_.end()) return std::nullopt;
  if (!local) local = upstream->second;
  LagReport report{std::move(*local)};
  const LagJudge unseen;
  const auto watched = groups_.find(id);
  const LagJudge& judge = watched != groups_.end() ? watched->second.judge : unseen;
  judge.judge(report.lag, topics_, times());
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
