#include "proxy/shards/offset_edits.h"

#include <fmt/chrono.h>
#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/cluster/topics.h"
#include "proxy/groups/commit_outcomes.h"
#include "proxy/groups/ownership.h"

namespace dogear::shards {

using namespace groups;
using Why = Moves::Refusal::Kind;
using Refused = OffsetEdits::Refused;

namespace {

template <class T>
T or_refuse(cluster::Result<T> result) {
  if (!result) throw Refused(Why::unavailable, "cannot ask the cluster: " + result.error().message);
  return std::move(*result);
}

std::string place_of(const Wish& wish) {
  return fmt::format("{}partition {} of topic {}", wish.note.empty() ? "" : wish.note + ": ", wish.partition,
                     protocol::quoted(wish.topic));
}

std::map<TopicPartition, cluster::FoundOffset> find_all(cluster::Client& client, const std::vector<Wish>& wishes,
                                                        int64_t time) {
  std::map<TopicPartition, int64_t> times;
  for (const Wish& wish : wishes) times[{wish.topic, wish.partition}] = time;
  auto found = or_refuse(cluster::find_offsets(client, times));
  for (const Wish& wish : wishes) {
    if (!found.contains({wish.topic, wish.partition}))
      throw Refused(Why::unavailable, place_of(wish) + " does not say where its log is");
  }
  return found;
}

// An offset that is put back stays as it was, even if the log has moved on.
void keep_as_they_are(std::vector<Wish>& wishes) {
  for (Wish& wish : wishes) {
    const auto bounds = std::exchange(wish.bounds, std::nullopt);
    if (wish.kind == Wish::Kind::set && wish.value < bounds->start)
      wish.note = fmt::format("the log now starts at {}, so auto.offset.reset decides", bounds->start);
  }
}

std::vector<PlannedChange> planned(const GroupId& group, const OffsetTable& offsets, std::vector<Wish> wishes) {
  auto changes = plan_changes(offsets, std::move(wishes));
  if (!changes) throw Refused(Why::invalid, changes.error());
  if (edit_size(group, offsets, *changes) > max_edit_size) {
    throw Refused(Why::invalid, fmt::format("the change takes more than {} MiB, counting new and replaced metadata; "
                                            "change fewer partitions at a time",
                                            max_edit_size >> 20));
  }
  return std::move(*changes);
}

// To work on once the partition's lock is released.
OffsetTable copy_without_metadata(const OffsetTable& offsets) {
  OffsetTable copy;
  for (const auto& [topic, partitions] : offsets.topics()) {
    for (const Offset& one : partitions) {
      const storage::PartitionOffset place{.partition = one.partition, .offset = one.offset};
      copy.apply(storage::OffsetsCommitted{{}, topic, one.topic_id, one.commit_time, {}, {&place, 1}});
    }
  }
  return copy;
}

}  // namespace

OffsetEdits::Plan OffsetEdits::reset(const Reset& reset) {
  std::vector<Wish> wishes;
  std::set<std::string> whole;
  for (const auto& [topic, partitions] : reset.topics) {
    if (partitions.empty()) whole.insert(topic);
    for (const int32_t partition : partitions) wishes.push_back({.topic = topic, .partition = partition});
  }
  const auto topics = or_refuse(cluster::describe_topics(client_, whole));
  for (const std::string& topic : whole) {
    const auto found = topics.find(topic);
    const size_t count = found != topics.end() && found->second ? found->second->has_leader.size() : 1;
    for (size_t index = 0; index < count; ++index)
      wishes.push_back({.topic = topic, .partition = static_cast<int32_t>(index)});
  }
  if (reset.topics.empty()) {
    for (const Current current = read_current(); const auto& [topic, offsets] : current.offsets.topics()) {
      for (const Offset& one : offsets) wishes.push_back({topic, one.topic_id, one.partition});
    }
  }
  look_up(wishes, reset.topics.empty() ? Missing::drop : Missing::refuse);
  if (wishes.empty()) throw Refused(Why::not_found, "it has no offsets; name a topic");

  using To = Reset::To;
  for (Wish& wish : wishes) {
    wish.kind = reset.to == To::shift     ? Wish::Kind::shift
                : reset.to == To::current ? Wish::Kind::keep
                                          : Wish::Kind::set;
    wish.value = reset.to == To::earliest ? wish.bounds->start
                 : reset.to == To::latest ? wish.bounds->end
                                          : reset.value;
  }
  if (reset.to == To::time) find_times(wishes, reset.value);
  return finish({History::Kind::reset}, std::move(wishes));
}

void OffsetEdits::find_times(std::vector<Wish>& wishes, int64_t time_ms) {
  const auto found = find_all(client_, wishes, std::max<int64_t>(time_ms, 0));
  for (Wish& wish : wishes) {
    wish.value = found.at({wish.topic, wish.partition}).offset;
    if (wish.value < 0) wish.note = "no record is that late, so this is the end";
    if (wish.value < 0) wish.value = wish.bounds->end;
    wish.bounds.reset();
  }
}

OffsetEdits::Plan OffsetEdits::restore(Timestamp time) {
  if (time > wall_clock_now()) throw Refused(Why::invalid, "that time is still to come");
  const auto [history, offsets] = errand_.run_durably(
      id_, [](Turn&, Group& group) { return std::pair{group.history, copy_without_metadata(group.offsets)}; });
  const std::optional<Timestamp> since = history.since(offsets);
  History::Places unknown = *history.places_at(Timestamp::max(), offsets);  // partitions that have an offset now
  const auto places = history.places_at(time, offsets);
  if (!since) throw Refused(Why::not_found, "it has no history");
  if (!places)
    throw Refused(Why::not_now, fmt::format("its history begins at {:%Y-%m-%dT%H:%M:%S}Z",
                                            fmt::gmtime(std::chrono::system_clock::to_time_t(
                                                std::chrono::ceil<std::chrono::seconds>(*since)))));
  if (places->empty()) throw Refused(Why::not_now, "it had no offsets then");

  std::vector<Wish> wishes;
  for (const auto& [at, place] : *places)
    wishes.push_back({at.first, place.topic_id, at.second, Wish::Kind::set, place.offset});
  look_up(wishes, Missing::drop);
  keep_as_they_are(wishes);
  for (const Wish& wish : wishes) unknown.erase({wish.topic, wish.partition});

  // Without an offset the consumer might start at the end, which is later than it was.
  std::vector<Wish> others;
  for (const auto& [at, place] : unknown) others.push_back({at.first, place.topic_id, at.second});
  look_up(others, Missing::drop);
  for (Wish& wish : others) {
    wish.value = wish.bounds->start;
    wish.note = "no offset is known for that time, so this is the start";
    wishes.push_back(std::move(wish));
  }
  return finish({History::Kind::restore}, std::move(wishes));
}

OffsetEdits::Plan OffsetEdits::undo() {
  Plan plan{History::Kind::undo};
  const auto [number, entry] = errand_.run_durably(id_, [](Turn&, Group& group) {
    const std::optional<int64_t> last = group.history.undoable();
    return std::pair{last, last ? group.history.entries().at(*last) : History::Entry{}};
  });
  if (!number) throw Refused(Why::not_now, "its history has no reset or delete to undo");
  plan.undone.emplace(*number, entry.read());
  std::vector<Wish> wishes = wishes_to_undo(plan.undone->second);
  plan.undone->second.topics.clear();
  look_up(wishes, Missing::drop);
  keep_as_they_are(wishes);
  return finish(std::move(plan), std::move(wishes));
}

OffsetEdits::Plan OffsetEdits::import(std::vector<Wish> wishes, Import how) {
  const Settings settings = errand_.run(id_, [](Turn& turn, Group&) { return turn.settings; }).value;
  for (const Wish& wish : wishes) {
    if (metadata_too_long(wish.metadata, settings))
      throw Refused(Why::invalid, place_of(wish) + " has more metadata than offset.metadata.max.bytes allows");
  }
  if (how == Import::exactly) {
    std::set<TopicPartition> wished;
    for (const Wish& wish : wishes) wished.emplace(wish.topic, wish.partition);
    for (const Current current = read_current(); const auto& [topic, offsets] : current.offsets.topics()) {
      for (const Offset& one : offsets) {
        if (!wished.contains({topic, one.partition}))
          wishes.push_back({topic, one.topic_id, one.partition, Wish::Kind::remove});
      }
    }
  }
  look_up(wishes, how == Import::over ? Missing::refuse : Missing::drop);
  for (Wish& wish : wishes) wish.note.clear();
  if (how == Import::exactly) keep_as_they_are(wishes);
  return finish({History::Kind::import}, std::move(wishes));
}

// Gives each wish its topic's id and its bounds. One that has an id is for that topic alone, not for its successor.
void OffsetEdits::look_up(std::vector<Wish>& wishes, Missing missing) {
  auto& topics = options_.known->facts;
  // A few topics at a time, so that a long list of wrong names is refused at the first.
  constexpr size_t topics_per_call = 1000;
  auto unasked = wishes.begin();
  const auto describe_more = [&] {
    std::set<std::string> names;
    for (; unasked != wishes.end() && names.size() < topics_per_call; ++unasked) {
      if (!topics.contains(unasked->topic)) names.insert(unasked->topic);
    }
    topics.merge(or_refuse(cluster::describe_topics(client_, names)));
  };
  const auto is_missing = [&](const Wish& wish) {
    const auto found = topics.find(wish.topic);
    if (found == topics.end())
      throw Refused(Why::invalid,
                    place_of(wish) + ": the name is invalid, or dogear's own client may not describe the topic");
    const auto& facts = found->second;
    const bool exists = facts && wish.partition >= 0 && wish.partition < std::ssize(facts->has_leader) &&
                        (wish.topic_id.empty() || wish.topic_id == facts->id);
    if (!exists && missing == Missing::refuse)
      throw Refused(Why::invalid, place_of(wish) + (facts ? " does not exist" : ": there is no such topic"));
    if (exists && !facts->has_leader[wish.partition])
      throw Refused(Why::unavailable, place_of(wish) + " has no leader");
    return !exists;
  };
  std::vector<Wish> existing;
  for (auto wish = wishes.begin(); wish != wishes.end(); ++wish) {
    if (wish == unasked) describe_more();
    if (!is_missing(*wish)) existing.push_back(std::move(*wish));
  }
  wishes = std::move(existing);

  auto& bounds = options_.known->bounds;
  std::vector<Wish> unknown;
  for (const Wish& wish : wishes) {
    if (!bounds.contains({wish.topic, wish.partition}))
      unknown.push_back({.topic = wish.topic, .partition = wish.partition, .note = wish.note});
  }
  const auto starts = find_all(client_, unknown, cluster::log_start);
  for (const auto& [at, end] : find_all(client_, unknown, cluster::log_end))
    bounds[at] = {starts.at(at).offset, end.offset};
  for (Wish& wish : wishes) {
    wish.topic_id = topics.at(wish.topic)->id;
    wish.bounds = bounds.at({wish.topic, wish.partition});
  }
}

// Looking does not adopt the group.
OffsetEdits::Current OffsetEdits::read_current() {
  Current current;
  const auto add = [&](const std::string& topic, const Uuid& id, int32_t partition, int64_t offset) {
    const storage::PartitionOffset one{.partition = partition, .offset = offset};
    current.offsets.apply(storage::OffsetsCommitted{.topic = topic, .topic_id = id, .partitions = {&one, 1}});
  };
  const bool local = errand_.run_durably(id_, [&](Turn&, Group& group) {
    current.members = group.membership ? group.membership->size() : 0;
    current.offsets = copy_without_metadata(group.offsets);
    return group.local();
  });
  if (local) return current;
  const auto upstream = moves_.offsets_to_adopt(id_);
  if (!upstream) throw Refused(upstream.error().kind, upstream.error().message);
  for (const auto& topic : *upstream) {
    for (const auto& one : topic.partitions) add(topic.name, {}, one.index, one.offset);
  }
  return current;
}

OffsetEdits::Plan OffsetEdits::finish(Plan plan, std::vector<Wish> wishes) {
  const Current current = read_current();
  plan.members = current.members;
  // Sorted here, so that it is not done under the partition's lock.
  std::ranges::sort(wishes, {}, [](const Wish& one) { return std::tie(one.topic, one.partition); });
  plan.changes = planned(id_, current.offsets, wishes);
  if (!options_.execute) return plan;
  plan.changes.clear();
  if (const Moves::Outcome local = moves_.make_local(id_); !local)
    throw Refused(local.error().kind, local.error().message);

  // A turn may throw only before it has changed anything.
  errand_.run_durably(id_, [&](Turn& turn, Group& group) {
    if (!takes_changes(group) || group.move.phase != Move::Phase::none)
      throw Refused(Why::not_now, "the group is moving; try again");
    if (plan.undone && group.history.undoable() != plan.undone->first)
      throw Refused(Why::not_now, "its history has just changed; look again");
    plan.members = group.membership ? group.membership->size() : 0;
    if (plan.members > 0 && !options_.live) {
      throw Refused(Why::not_now,
                    "it has running members; stop them, or use --live to make them rejoin at the new offsets");
    }
    plan.changes = planned(id_, group.offsets, std::move(wishes));
    turn.caller.host = options_.by;
    Event event(plan.kind, options_.by);
    event.head().undoes = plan.undone ? plan.undone->first : 0;
    event.head().batch = options_.batch;
    apply_changes(turn, group, std::move(event), plan.changes);
  });
  return plan;
}

}  // namespace dogear::shards
