#include "proxy/coordinator/offsets/offset_edits.h"

#include <fmt/chrono.h>
#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/coordinator/lag/lag_watch.h"
#include "proxy/coordinator/mirror/mirror.h"
#include "proxy/coordinator/offsets/imports.h"
#include "proxy/groups/commits/commit_outcomes.h"
#include "proxy/groups/starts/start_rules.h"

namespace dogear::coordinator {

using namespace groups;
namespace {

std::string place_of(const OffsetChange& change) {
  return fmt::format("{}partition {} of topic {}", change.note.empty() ? "" : change.note + ": ", change.partition,
                     protocol::quoted(change.topic));
}

std::vector<PlannedChange> planned(const GroupId& group, const OffsetTable& offsets,
                                   std::vector<OffsetChange> requested) {
  auto changes = plan_changes(offsets, std::move(requested));
  if (!changes) throw Refusal(Refusal::invalid, group, changes.error());
  if (edit_size(group, offsets, *changes) > max_edit_size) {
    throw Refusal(Refusal::invalid, group,
                  fmt::format("the change takes more than {} MiB, counting new and replaced metadata; "
                              "change fewer partitions at a time",
                              max_edit_size >> 20));
  }
  return std::move(*changes);
}

// Like Kafka, refuses to delete offsets of a topic that members read. They would commit the offsets again, or start by
// auto.offset.reset at the next rebalance.
void refuse_if_read(const Group& group, const std::vector<OffsetChange>& removals) {
  for (const OffsetChange& one : removals) {
    if (group.has_members() && group.membership->is_subscribed_to(one.topic))
      throw Refusal(Refusal::not_now, group.id,
                    fmt::format("its members read topic {}; stop them first", protocol::quoted(one.topic)));
  }
}

void warn_of_log_bounds(EditPlan& plan) {
  const auto count =
      std::ranges::count_if(plan.changes, [](const PlannedChange& one) { return one.request.is_outside_log; });
  if (count == 0) return;
  const bool is_put_back = plan.kind == History::Kind::undo || plan.kind == History::Kind::restore;
  plan.warnings.push_back(
      fmt::format("in {} of {} partitions the offset is outside the log, so {}", count, plan.changes.size(),
                  is_put_back ? "auto.offset.reset will decide" : "its nearest end is used instead"));
}

std::vector<TopicSize> topics_without_offsets(const Group& group, const std::vector<PlannedChange>& changes,
                                              const auto& known) {
  std::vector<TopicSize> sizes;
  for (const PlannedChange& one : changes) {
    const std::string& name = one.request.topic;
    if (!one.wanted || !group.offsets.of(name).empty() || (!sizes.empty() && sizes.back().name == name)) continue;
    if (const auto facts = known.find(name); facts != known.end() && facts->second)
      sizes.push_back({name, facts->second->id, static_cast<int32_t>(facts->second->has_leader.size())});
  }
  return sizes;
}

// To work on once the partition's lock is released.
OffsetTable copy_without_metadata(const OffsetTable& offsets) {
  OffsetTable copy;
  for (const auto& [topic, partitions] : offsets.topics()) {
    for (const Offset& one : partitions) {
      const storage::PartitionOffset place{.partition = one.partition, .offset = one.offset};
      copy.apply(storage::OffsetsCommitted{{}, topic, one.topic_id(), one.commit_time, {}, {&place, 1}});
    }
  }
  return copy;
}

}  // namespace

OffsetEdits::OffsetEdits(const Job& job, GroupId id, EditOptions options, std::shared_ptr<Known> known)
    : job_(job), id_(std::move(id)), options_(options), known_(std::move(known)) {
  compare_first(job, id_);
  // A transaction that has just committed is where a shift starts from, and what an undo must bring back.
  job.mirror.passes().resolve_transactions(access_, {&id_, 1});
}

EditPlan OffsetEdits::reset(const Reset& reset) {
  std::vector<OffsetChange> requested;
  std::set<std::string> whole;
  for (const auto& [topic, partitions] : reset.topics) {
    if (partitions.empty()) whole.insert(topic);
    for (const int32_t partition : partitions) requested.push_back({.topic = topic, .partition = partition});
  }
  const auto topics = answer_or_refuse(id_, job_.cluster.describe_topics(whole));
  for (const std::string& topic : whole) {
    const auto found = topics.find(topic);
    const size_t count = found != topics.end() && found->second ? found->second->has_leader.size() : 1;
    for (size_t index = 0; index < count; ++index)
      requested.push_back({.topic = topic, .partition = static_cast<int32_t>(index)});
  }
  if (reset.topics.empty()) {
    for (const Current current = read_current(); const auto& [topic, offsets] : current.offsets.topics()) {
      for (const Offset& one : offsets) requested.push_back({topic, one.topic_id(), one.partition});
    }
  }
  look_up(requested, reset.topics.empty() ? Missing::drop : Missing::refuse);
  if (requested.empty()) {
    throw Refusal(
        Refusal::not_found, id_,
        read_current().exists ? "it has no offsets; name a topic" : "there is no such group, and so no offsets");
  }

  using To = Reset::To;
  for (OffsetChange& change : requested) {
    change.kind = reset.to == To::shift     ? OffsetChange::Kind::shift
                  : reset.to == To::current ? OffsetChange::Kind::keep
                                            : OffsetChange::Kind::set;
    change.value = reset.to == To::earliest ? change.bounds->start
                   : reset.to == To::latest ? change.bounds->end
                                            : reset.value;
  }
  EditPlan plan{History::Kind::reset};
  if (reset.to == To::time) find_times(requested, reset.value);
  if (reset.to == To::time && reset.value > job_.environment.wall_clock().time_since_epoch().count())
    plan.warnings.emplace_back(
        "that time is still to come, so this goes to the end of the log and skips all that is unread");
  return finish(std::move(plan), std::move(requested));
}

std::map<TopicPartition, cluster::FoundOffset> OffsetEdits::find_all(const std::vector<OffsetChange>& requested,
                                                                     int64_t time) {
  std::map<TopicPartition, int64_t> times;
  for (const OffsetChange& change : requested) times[{change.topic, change.partition}] = time;
  // A partition that is new, or has just changed its leader, gives no answer for a moment.
  const Instant deadline = job_.environment.now() + std::chrono::seconds{5};
  while (true) {
    auto found = answer_or_refuse(id_, job_.cluster.find_offsets(times));
    const auto missing = std::ranges::find_if(
        requested, [&](const OffsetChange& change) { return !found.contains({change.topic, change.partition}); });
    if (missing == requested.end()) return found;
    if (job_.environment.now() >= deadline)
      throw Refusal(Refusal::unavailable, id_, place_of(*missing) + " does not say where its log is");
    job_.environment.sleep_for(std::chrono::milliseconds{250});
  }
}

void OffsetEdits::find_times(std::vector<OffsetChange>& requested, int64_t time_ms) {
  const auto found = find_all(requested, std::max<int64_t>(time_ms, 0));
  for (OffsetChange& change : requested) {
    change.value = found.at({change.topic, change.partition}).offset;
    if (change.value < 0) {
      change.note = "no record is that late, so this is the end";
      change.value = change.bounds->end;
    }
    change.bounds.reset();
  }
}

// An offset that is put back is not clamped to the log's bounds, even if the log's start has passed it.
void OffsetEdits::keep_unclamped(std::vector<OffsetChange>& requested) {
  for (OffsetChange& change : requested) {
    const auto bounds = std::exchange(change.bounds, std::nullopt);
    change.is_outside_log = change.kind == OffsetChange::Kind::set && change.value < bounds->start;
    if (change.is_outside_log)
      change.note = fmt::format("the log now starts at {}, so auto.offset.reset decides", bounds->start);
  }
}

EditPlan OffsetEdits::restore(Timestamp time) {
  if (time > job_.environment.wall_clock()) throw Refusal(Refusal::invalid, id_, "that time is still to come");
  const auto [history, offsets] = access_.run_durably(
      id_, [](StepContext&, Group& group) { return std::pair{group.history, copy_without_metadata(group.offsets)}; });
  const std::optional<Timestamp> since = history.since(offsets);
  History::Places unknown = *history.places_at(Timestamp::max(), offsets);  // partitions that have an offset now
  const auto places = history.places_at(time, offsets);
  if (!since) throw Refusal(Refusal::not_found, id_, "it has no history");
  if (!places)
    throw Refusal(
        Refusal::not_now, id_,
        fmt::format(
            "its history begins at {:%Y-%m-%dT%H:%M:%S}Z",
            fmt::gmtime(std::chrono::system_clock::to_time_t(std::chrono::ceil<std::chrono::seconds>(*since)))));
  if (places->empty()) throw Refusal(Refusal::not_now, id_, "it had no offsets then");

  std::vector<OffsetChange> requested;
  for (const auto& [at, place] : *places)
    requested.push_back({at.first, place.topic_id, at.second, OffsetChange::Kind::set, place.offset});
  look_up(requested, Missing::drop);
  keep_unclamped(requested);
  for (const OffsetChange& change : requested) unknown.erase({change.topic, change.partition});

  // Without an offset the consumer might start at the end, which is later than it was.
  std::vector<OffsetChange> others;
  for (const auto& [at, place] : unknown) others.push_back({at.first, place.topic_id, at.second});
  look_up(others, Missing::drop);
  for (OffsetChange& change : others) {
    change.value = change.bounds->start;
    change.note = "no offset is known for that time, so this is the start";
    requested.push_back(std::move(change));
  }
  return finish({History::Kind::restore}, std::move(requested));
}

EditPlan OffsetEdits::undo(const Check& check) {
  EditPlan plan{History::Kind::undo};
  const auto [number, entry] = access_.run_durably(id_, [&](StepContext&, Group& group) {
    left_to_cluster_ = !group.local() && (group.ownership.pinned_upstream || !access_.shards().may_adopt(id_));
    const std::optional<int64_t> last = group.history.undoable();
    return std::pair{last, last ? group.history.entries().at(*last) : History::Entry{}};
  });
  if (!number) throw Refusal(Refusal::not_now, id_, "its history has no reset or delete to undo");
  left_to_cluster_ &= entry.head.kind() == History::Kind::merge && !access_.shards().policy().observe_only;
  plan.undone.emplace(*number, entry.read());
  std::vector<OffsetChange> requested = changes_to_undo(plan.undone->second);
  plan.undone->second.topics.clear();
  look_up(requested, Missing::drop);
  keep_unclamped(requested);
  if (!left_to_cluster_ || !options_.execute) return finish(std::move(plan), std::move(requested), check);
  // The group is adopted for the change, and then goes back.
  try {
    plan = finish(std::move(plan), std::move(requested), check);
  } catch (const Refusal&) {
    release(job_, id_, {});
    throw;
  }
  release(job_, id_, {});
  return plan;
}

// The topics need not exist, since a deleted topic's offsets are among those that people want to remove.
EditPlan OffsetEdits::remove(const TopicChoice& topics) {
  const Current current = read_current();
  if (!current.exists) throw no_such_group(id_);
  std::vector<OffsetChange> requested;
  for (const auto& [name, offsets] : current.offsets.topics()) {
    const auto chosen = topics.find(name);
    for (const Offset& one : offsets) {
      if (topics.empty() ||
          (chosen != topics.end() && (chosen->second.empty() || chosen->second.contains(one.partition))))
        requested.push_back({name, one.topic_id(), one.partition, OffsetChange::Kind::remove});
    }
  }
  if (requested.empty()) throw Refusal(Refusal::not_found, id_, "it has no such offsets");
  access_.run(id_, [&](StepContext&, Group& group) { refuse_if_read(group, requested); });
  EditPlan plan{History::Kind::removal};
  for (const auto& [name, partitions] : topics) {
    const auto offsets = current.offsets.of(name);
    const auto missing =
        std::ranges::find_if(partitions, [&](int32_t index) { return OffsetTable::find(offsets, index) == nullptr; });
    if (!offsets.empty() && missing == partitions.end()) continue;
    plan.warnings.push_back("it has no offset in " + (offsets.empty()
                                                          ? "topic " + protocol::quoted(name)
                                                          : place_of({.topic = name, .partition = *missing})));
  }
  return finish(std::move(plan), std::move(requested));
}

EditPlan OffsetEdits::import(std::vector<OffsetChange> requested, Mode how) {
  const Settings settings = access_.shards().settings();
  for (const OffsetChange& change : requested) {
    if (metadata_too_long(change.metadata, settings))
      throw Refusal(Refusal::invalid, id_,
                    place_of(change) + " has more metadata than offset.metadata.max.bytes allows");
  }
  if (how == Mode::exactly) {
    std::set<TopicPartition> named;
    for (const OffsetChange& change : requested) named.emplace(change.topic, change.partition);
    for (const Current current = read_current(); const auto& [topic, offsets] : current.offsets.topics()) {
      for (const Offset& one : offsets) {
        if (!named.contains({topic, one.partition}))
          requested.push_back({topic, one.topic_id(), one.partition, OffsetChange::Kind::remove});
      }
    }
  }
  look_up(requested, how == Mode::over ? Missing::refuse : Missing::drop);
  for (OffsetChange& change : requested) change.note.clear();
  if (how == Mode::exactly) {
    keep_unclamped(requested);
  } else {
    drop_impossible_epochs(requested);
  }
  return finish({History::Kind::import}, std::move(requested));
}

// A Java consumer waits for ever for a leader whose epoch is as high as that of its offset. And with an epoch that
// ended before the offset, it takes the log for truncated.
void OffsetEdits::drop_impossible_epochs(std::vector<OffsetChange>& requested) const {
  for (OffsetChange& change : requested) {
    const auto& [start, end] = known_->logs.at({change.topic, change.partition});
    const bool too_high = end.leader_epoch >= 0 && change.leader_epoch > end.leader_epoch;
    const bool too_low = change.leader_epoch < start.leader_epoch && change.value > start.offset;
    if (change.leader_epoch < 0 || (!too_high && !too_low)) continue;
    change.note =
        fmt::format("leader epoch {} is dropped, since the partition's log has epochs {} to {}",
                    std::exchange(change.leader_epoch, -1), std::max(start.leader_epoch, 0), end.leader_epoch);
  }
}

// Gives each change its topic's id and its bounds. One that has an id is for that topic alone, not for its successor.
void OffsetEdits::look_up(std::vector<OffsetChange>& requested, Missing missing) {
  auto& topics = known_->topics;
  // A few topics at a time, so that a long list of wrong names is refused at the first.
  constexpr size_t topics_per_call = 1000;
  auto unasked = requested.begin();
  const auto describe_more = [&] {
    std::set<std::string> names;
    for (; unasked != requested.end() && names.size() < topics_per_call; ++unasked) {
      if (!topics.contains(unasked->topic)) names.insert(unasked->topic);
    }
    topics.merge(answer_or_refuse(id_, job_.cluster.describe_topics(names)));
  };
  const auto is_missing = [&](const OffsetChange& change) {
    const auto found = topics.find(change.topic);
    if (found == topics.end())
      throw Refusal(Refusal::invalid, id_,
                    place_of(change) + ": the name is invalid, or dogear's own client may not describe the topic");
    const auto& facts = found->second;
    const bool exists = facts && change.partition >= 0 && change.partition < std::ssize(facts->has_leader) &&
                        (change.topic_id.empty() || change.topic_id == facts->id);
    if (!exists && missing == Missing::refuse)
      throw Refusal(Refusal::invalid, id_, place_of(change) + (facts ? " does not exist" : ": there is no such topic"));
    if (exists && !facts->has_leader[change.partition])
      throw Refusal(Refusal::unavailable, id_, place_of(change) + " has no leader");
    return !exists;
  };
  std::vector<OffsetChange> existing;
  for (auto change = requested.begin(); change != requested.end(); ++change) {
    if (change == unasked) describe_more();
    if (!is_missing(*change)) existing.push_back(std::move(*change));
  }
  requested = std::move(existing);

  auto& logs = known_->logs;
  std::vector<OffsetChange> unknown;
  for (const OffsetChange& change : requested) {
    if (!logs.contains({change.topic, change.partition}))
      unknown.push_back({.topic = change.topic, .partition = change.partition, .note = change.note});
  }
  const auto starts = find_all(unknown, cluster::log_start);
  for (const auto& [at, end] : find_all(unknown, cluster::log_end)) logs[at] = {starts.at(at), end};
  for (OffsetChange& change : requested) {
    change.topic_id = topics.at(change.topic)->id;
    const auto& [start, end] = logs.at({change.topic, change.partition});
    change.bounds = {start.offset, end.offset};
  }
}

// Reads the group's offsets from dogear, or else from the cluster. That does not adopt the group.
OffsetEdits::Current OffsetEdits::read_current() {
  Current current;
  const auto add = [&](const std::string& topic, const Uuid& id, int32_t partition, int64_t offset) {
    const storage::PartitionOffset one{.partition = partition, .offset = offset};
    current.offsets.apply(storage::OffsetsCommitted{.topic = topic, .topic_id = id, .partitions = {&one, 1}});
  };
  const bool local = access_.run_durably(id_, [&](StepContext&, Group& group) {
    current.members = group.membership ? group.membership->size() : 0;
    current.offsets = copy_without_metadata(group.offsets);
    current.exists = group.membership.has_value();
    current.last_edit = group.history.undoable();
    return group.local();
  });
  if (local) return current;
  if (!left_to_cluster_) refuse_if_left_to_cluster(job_, id_);
  const std::optional<Offsets> upstream = offsets_to_adopt(job_, id_, known_->listing.get());
  current.exists = upstream.has_value();
  for (const auto& topic : upstream.value_or(Offsets{})) {
    for (const auto& one : topic.partitions) add(topic.name, {}, one.index, one.offset);
  }
  return current;
}

// Completes the plan. To execute it, plans again under the partition's lock, since the group may have changed
// meanwhile.
EditPlan OffsetEdits::finish(EditPlan plan, std::vector<OffsetChange> requested, const Check& check) {
  const Current current = read_current();
  plan.group = id_;
  plan.members = current.members;
  plan.creates_group = !current.exists;
  plan.last_edit = current.last_edit;
  // Sorted here, so that it is not done under the partition's lock.
  std::ranges::sort(requested, {}, [](const OffsetChange& one) { return std::tie(one.topic, one.partition); });
  plan.changes = planned(id_, current.offsets, requested);
  warn_of_log_bounds(plan);
  const auto find_disturbance = [&](StepContext& step, Group& group) {
    plan.disturbance = disturbance_of(step, group, plan.kind, plan.changes);
  };
  if (!options_.execute && plan.members > 0) access_.run_durably(id_, find_disturbance);
  if (!options_.execute) return plan;
  if (check) check(plan);  // A refusal is to change nothing, and so must not adopt the group.
  plan.changes.clear();
  make_local(job_, id_, known_->listing.get());

  // A step may throw only before it has changed anything.
  access_.run_durably(id_, [&](StepContext& step, Group& group) {
    if (!group.takes_changes() || group.move.phase != Move::Phase::none) throw group_is_moving(id_);
    if (job_.imports.is_cancelled(options_.batch)) throw Refusal(Refusal::unavailable, id_, "the import was cut short");
    if (plan.undone && group.history.undoable() != plan.undone->first)
      throw Refusal(Refusal::not_now, id_, "its history has just changed; look again");
    plan.members = group.membership ? group.membership->size() : 0;
    plan.last_edit = group.history.undoable();
    if (plan.kind == History::Kind::removal) {
      refuse_if_read(group, requested);
    } else if (plan.members > 0 && !options_.live) {
      throw Refusal(Refusal::not_now, id_,
                    "it has running members; stop them, or use --live to make them carry on from the new offsets");
    }
    plan.changes = planned(id_, group.offsets, std::move(requested));
    if (check) check(plan);
    find_disturbance(step, group);
    step.caller.host = job_.caller;
    // An older release could not undo a skip.
    const bool as_reset = plan.kind == History::Kind::skip && step.record_level < storage::steering_level;
    HistoryEntryBuilder event(as_reset ? History::Kind::reset : plan.kind, job_.caller);
    event.head().undoes = plan.undone ? plan.undone->first : 0;
    event.head().batch = options_.batch;
    const std::vector<TopicSize> first = topics_without_offsets(group, plan.changes, known_->topics);
    apply_changes(step, group, std::move(event), plan.changes,
                  options_.live ? std::optional{options_.stuck} : std::nullopt);
    for (const TopicSize& topic : first) note_first_offsets(step, group, topic);
  });
  plan.executed = true;
  job_.lag.hurry();
  return plan;
}

}  // namespace dogear::coordinator
