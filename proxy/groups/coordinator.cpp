#include "proxy/groups/coordinator.h"

#include "proxy/groups/member_requests.h"
#include "proxy/groups/mirror_rules.h"
#include "proxy/groups/ownership.h"
#include "proxy/groups/removal.h"
#include "storage/key_value.h"

namespace dogear::groups {

using namespace storage;

void Coordinator::replay(const Record& record) {
  std::string_view group;
  if (const auto* committed = std::get_if<OffsetsCommitted>(&record)) {
    group = committed->group;
  } else if (const auto* deleted = std::get_if<OffsetsDeleted>(&record)) {
    group = deleted->group;
  } else {
    const auto& pair = std::get<KeyValue>(record);
    const GroupKey key = decode_key(pair.key);
    if (key.type == AdoptionsStoppedRecord::key_type) {
      adoptions_stopped_ = pair.value.has_value();
      return;
    }
    group = key.group;
  }
  with(GroupId{group}, [&](Group& found) { found.apply(record); });
}

void Coordinator::start(Turn& turn) {
  each([&](Group& group) {
    if (group.membership) group.membership->start_sessions(turn);
    resume_mirroring(turn, group);
    turn.effects.adopted_groups += int{group.local()};
  });
  next_expiry_ = turn.now + turn.settings.retention_check_interval;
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
  if (next_expiry_ > turn.now) return;
  next_expiry_ = turn.now + turn.settings.retention_check_interval;
  each([&](Group& group) {
    expire(turn, group);
    forget_old_visitors(turn, group);
  });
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
  if (const Instant wanted = group.membership ? group.membership->wake() : never; wanted != entry.timer) {
    timers_.erase({entry.timer, group.id});
    entry.timer = wanted;
    if (wanted != never) timers_.emplace(wanted, group.id);
  }
  if (group.blank()) groups_.erase(groups_.find(group.id));
}

}  // namespace dogear::groups
