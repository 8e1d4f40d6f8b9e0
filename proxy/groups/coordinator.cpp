#include "proxy/groups/coordinator.h"

#include "proxy/groups/member_requests.h"
#include "proxy/groups/mirror_rules.h"
#include "proxy/groups/operating/control.h"
#include "proxy/groups/ownership.h"
#include "proxy/groups/removal.h"
#include "storage/key_value.h"

namespace dogear::groups {

using namespace storage;
using namespace std::chrono_literals;

namespace {

constexpr auto thinning_interval = 1min;
constexpr size_t most_rebalances = 100;  // of one group

// A shortage of room makes the history first coarser, and then shorter.
constexpr int coarsest = 5;
constexpr int most_pressure = 40;

Instant wake_of(const Group& group) {
  if (!group.membership || group.broker.away) return never;
  return group.timers_suspended_until != Instant{} ? group.timers_suspended_until : group.membership->wake();
}

History::Depth depth_under(int pressure, const Settings& settings) {
  return {24.0 / (1 << std::min(pressure, coarsest)),
          settings.history_age / (int64_t{1} << std::max(pressure - coarsest, 0))};
}

}  // namespace

void Coordinator::replay(const Record& record) {
  if (const auto* pair = std::get_if<KeyValue>(&record)) {
    const GroupKey key = decode_key(pair->key);
    if (key.type == AdoptionsStoppedRecord::key_type) {
      adoptions_stopped_ = pair->value.has_value();
      return;
    }
    if (key.type == RetentionRecord::key_type) return retention_.apply(pair->value);
    if (key.type == OpenImportRecord::key_type) {
      protocol::Reader reader(pair->key);
      reader.read<GroupKey>();
      const auto batch = reader.read<int64_t>();
      return pair->value ? void(open_imports_.insert(batch)) : void(open_imports_.erase(batch));
    }
  }
  with(GroupId{group_of(record)}, [&](Group& found) { found.apply(record); });
}

void Coordinator::start(Turn& turn) {
  each([&](Group& group) {
    if (group.membership) group.membership->start_sessions(turn);
    if (group.membership) group.timeline.begin_with(*group.membership);
    group.history.resume(group.offsets, turn.wall_clock);
    history_bytes_ += group.history.bytes() + group.timeline.bytes();
    resume_control(turn, group);
    resume_mirroring(turn, group);
    turn.effects.adopted_groups += int{group.local()};
  });
  next_expiry_ = turn.now + retention_.check_interval(turn.settings);
  next_thinning_ = turn.now + thinning_interval;
}

void Coordinator::restart_sessions(Turn& turn) {
  each([&](Group& group) {
    if (group.membership) group.membership->start_sessions(turn);
  });
}

void Coordinator::tick(Turn& turn) {
  while (!timers_.empty() && timers_.begin()->first <= turn.now) {
    with(GroupId{timers_.begin()->second}, [&](Group& group) { groups::tick(turn, group); });
  }
  if (next_thinning_ <= turn.now) thin_history(turn);
  if (next_expiry_ > turn.now) return;
  next_expiry_ = turn.now + retention_.check_interval(turn.settings);
  expiry_due_since_ = std::min(expiry_due_since_, turn.now);
  if (!turn.settings.compares_rules) expire_offsets(turn);
  each([&](Group& group) {
    forget_fenced(turn, group);
    forget_old_visitors(turn, group);
    if (turn.settings.isolated) forget_if_unused(turn, group);
  });
}

void Coordinator::expire_offsets(Turn& turn) {
  expiry_due_since_ = never;
  each([&](Group& group) { expire(turn, group, retention_.of(group.id, turn.settings)); });
}

void Coordinator::follow_effects(Turn& turn) {
  const std::vector<Note>& notes = turn.effects.notes;
  for (size_t i = 0; i < notes.size(); ++i) {
    with(notes[i].group, [&](Group& group) {
      group.timeline.follow(turn, notes[i]);
      if (i + 1 == notes.size() || notes[i + 1].group != group.id)
        group.timeline.finish_if_settled(turn, group.id, group.membership);
    });
  }
  history_bytes_ += std::exchange(turn.effects.history_bytes, 0);
  if (history_bytes_ > turn.settings.history_bytes) next_thinning_ = std::min(next_thinning_, turn.now + 1s);
}

void Coordinator::thin_history(Turn& turn) {
  next_thinning_ = turn.now + thinning_interval;
  const size_t room = turn.settings.history_bytes;
  if (history_bytes_ < room / 2) history_pressure_ = std::max(history_pressure_ - 1, 0);
  for (;; ++history_pressure_) {
    const History::Depth depth = depth_under(history_pressure_, turn.settings);
    history_bytes_ = turn.effects.history_bytes = 0;
    each([&](Group& group) {
      group.history.thin(turn, group.id, depth);
      group.timeline.trim(turn, group.id, turn.wall_clock - depth.age,
                          std::max<size_t>(most_rebalances >> std::min(history_pressure_, coarsest), 1));
      history_bytes_ += group.history.bytes() + group.timeline.bytes();
    });
    if (history_bytes_ <= room - room / 8 || history_pressure_ == most_pressure) return;
  }
}

bool Coordinator::set_retention(Turn& turn, const std::string& pattern, std::optional<int64_t> milliseconds) {
  const bool changed = retention_.set(turn, pattern, milliseconds);
  next_expiry_ = std::min(next_expiry_, turn.now + retention_.check_interval(turn.settings));
  return changed;
}

void Coordinator::replace_retention(Turn& turn, const RetentionRules& rules) {
  retention_ = rules;
  retention_.write(turn);
  next_expiry_ = std::min(next_expiry_, turn.now + retention_.check_interval(turn.settings));
}

void Coordinator::set_import_open(Turn& turn, int64_t batch, bool open) {
  const std::string key = encode_key<OpenImportRecord>({}, batch);
  const std::string value = encode_value(OpenImportRecord{turn.wall_clock});
  const Record record = open ? KeyValue{key, value} : KeyValue{key};
  turn.effects.change.add(record);
  replay(record);
}

void Coordinator::stop_adoptions(Turn& turn, bool stopped) {
  if (stopped == adoptions_stopped_) return;
  const std::string key = encode_key<AdoptionsStoppedRecord>({});
  const std::string value = encode_value(AdoptionsStoppedRecord{turn.wall_clock});
  const Record record = stopped ? KeyValue{key, value} : KeyValue{key};
  turn.effects.change.add(record);
  replay(record);
}

void Coordinator::settle(Entry& entry) {
  const Group& group = entry.group;
  if (const Instant wanted = wake_of(group); wanted != entry.timer) {
    timers_.erase({entry.timer, group.id});
    entry.timer = wanted;
    if (wanted != never) timers_.emplace(wanted, group.id);
  }
  if (group.blank()) groups_.erase(groups_.find(group.id));
}

}  // namespace dogear::groups
