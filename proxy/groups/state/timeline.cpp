#include "proxy/groups/state/timeline.h"

#include <algorithm>

#include "storage/records/key_value.h"

namespace dogear::groups {
namespace {

constexpr size_t max_listed = 1000;                   // of one rebalance's moves
constexpr size_t max_listed_bytes = size_t{1} << 20;  // of their member ids
constexpr size_t max_waited_for = 20;

bool same_consumer(const MemberAssignment* one, const MemberAssignment* other) {
  return one != nullptr && other != nullptr &&
         (one->member.id == other->member.id || (one->instance && one->instance == other->instance));
}

void add_moves(const std::vector<MemberAssignment>& before, const std::vector<MemberAssignment>& after,
               Timeline::Rebalance& rebalance) {
  std::map<std::pair<std::string_view, int32_t>, std::array<const MemberAssignment*, 2>> owners;
  for (size_t side = 0; const auto* assignments : {&before, &after}) {
    for (const MemberAssignment& assignment : *assignments) {
      for (const auto& topic : assignment.topics) {
        for (const int32_t partition : topic.partitions) owners[{topic.name, partition}][side] = &assignment;
      }
    }
    ++side;
  }
  const auto id = [](const MemberAssignment* assignment) {
    return assignment != nullptr ? std::optional{assignment->member.id} : std::nullopt;
  };
  std::map<std::array<const MemberAssignment*, 2>, bool> stays;  // ids can be long, so each pair is compared once
  size_t listed = 0;
  for (const auto& [at, owner] : owners) {
    const auto [pair, is_new] = stays.try_emplace(owner);
    if (is_new) pair->second = same_consumer(owner[0], owner[1]);
    if (pair->second) continue;
    ++rebalance.moved_count;
    if (rebalance.moved.size() == max_listed || listed >= max_listed_bytes) continue;
    rebalance.moved.push_back({std::string(at.first), at.second, id(owner[0]), id(owner[1])});
    for (const MemberAssignment* assignment : owner)
      listed += assignment != nullptr ? assignment->member.id.text.size() : 0;
  }
}

}  // namespace

void Timeline::apply(int64_t number, std::optional<std::string_view> value) {
  stored_.erase(number);
  if (value) stored_[number] = {storage::decode_value<Rebalance>(*value).ended, std::string(*value)};
}

void Timeline::follow(const StepContext& step, const GroupEvent& event) {
  using enum GroupEvent::Role;
  if (!open_) {
    if (event.role != departure && event.role != expulsion && event.role != cause) return;
    open_ = std::make_unique<Rebalance>(Rebalance{.began = step.wall_clock,
                                                  .cause = std::string(protocol::utf8_prefix(event.text, 2000)),
                                                  .member = event.member});
    last_wait_was_brief_ = false;
  } else if (event.role == expulsion || event.role == awaited) {
    // Of the members that did their part in time, only the last held anybody up.
    std::vector<storage::Participant>& waited_for = open_->waited_for;
    if (std::exchange(last_wait_was_brief_, false)) waited_for.pop_back();
    if (waited_for.size() == max_waited_for) return;
    waited_for.push_back(*event.member);
    last_wait_was_brief_ = event.role == awaited;
  }
}

void Timeline::finish_if_settled(StepContext& step, const GroupId& group, const std::optional<Membership>& membership) {
  if (!membership) {
    open_.reset();
    assignments_ = std::vector<MemberAssignment>();
  }
  if (!open_ || (!membership->empty() && membership->state_name() != "Stable")) return;
  const std::unique_ptr<Rebalance> rebalance = std::move(open_);
  const std::vector<MemberAssignment> before = std::exchange(assignments_, membership->assignments());
  rebalance->ended = step.wall_clock;
  rebalance->members = static_cast<int32_t>(assignments_.size());
  add_moves(before, assignments_, *rebalance);
  ++rebalances_;
  store(step, group, *rebalance);
}

void Timeline::add_change(StepContext& step, const GroupEvent& event, std::optional<MemberAssignment> now,
                          size_t members) {
  Rebalance change{.began = step.wall_clock,
                   .ended = step.wall_clock,
                   .cause = event.text.empty() ? "a member followed an operator's order"
                                               : std::string(protocol::utf8_prefix(event.text, 2000)),
                   .member = event.member,
                   .members = static_cast<int32_t>(members),
                   .without_rebalance = true};
  // A rebalance that is under way will list the moves.
  if (event.member && !open_) {
    const auto id_of = [](const MemberAssignment& one) -> const MemberId& { return one.member.id; };
    const auto place = [&] { return std::ranges::lower_bound(assignments_, event.member->id, {}, id_of); };
    auto known = place();
    if (known != assignments_.end() && id_of(*known) != event.member->id) known = assignments_.end();
    if (known == assignments_.end() && now && now->instance)
      known = std::ranges::find(assignments_, now->instance, &MemberAssignment::instance);
    std::vector<MemberAssignment> before;
    std::vector<MemberAssignment> after;
    if (known != assignments_.end()) {
      before.push_back(std::move(*known));
      assignments_.erase(known);
    }
    if (now) after.push_back(*assignments_.insert(place(), std::move(*now)));
    add_moves(before, after, change);
  }
  if (!event.text.empty() || change.moved_count > 0) store(step, event.group, change);
}

void Timeline::store(StepContext& step, const GroupId& group, const Rebalance& rebalance) {
  const int64_t number = stored_.empty() ? 1 : stored_.rbegin()->first + 1;
  const Entry& entry = stored_[number] = {rebalance.ended, storage::encode_value(rebalance)};
  step.effects.change.add(storage::KeyValue{storage::encode_key<Rebalance>(group, number), entry.value});
  id_bytes_ = group.text.size();
  step.effects.history_bytes += entry.value.size() + id_bytes_;
}

void Timeline::trim(StepContext& step, const GroupId& group, Timestamp horizon, size_t most) {
  id_bytes_ = group.text.size();
  while (!stored_.empty() && (stored_.size() > most || stored_.begin()->second.ended <= horizon)) {
    storage::add_tombstone<Rebalance>(step.effects.change, group, stored_.begin()->first);
    stored_.erase(stored_.begin());
  }
}

std::vector<Timeline::Rebalance> Timeline::finished() const {
  std::vector<Rebalance> all;
  all.reserve(stored_.size());
  for (const auto& [number, entry] : stored_) all.push_back(storage::decode_value<Rebalance>(entry.value));
  return all;
}

size_t Timeline::bytes() const {
  size_t sum = 0;
  for (const auto& [number, entry] : stored_) sum += entry.value.size() + id_bytes_;
  return sum;
}

}  // namespace dogear::groups
