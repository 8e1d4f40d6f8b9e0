#include "proxy/verify/oracles.h"

#include <algorithm>

#include <fmt/core.h>

namespace dogear::verify {
namespace {

uint32_t effects_of(const EffectCounts& effects, size_t input) { return input < effects.size() ? effects[input] : 0; }

}  // namespace

Oracles::Oracles(const std::vector<int64_t>& ends) {
  for (const int64_t end : ends) partitions_.push_back({end, end, end});
}

int64_t Oracles::end_of(int32_t partition) const {
  return partitions_[partition].start + std::ssize(partitions_[partition].inputs);
}

void Oracles::add_input(int32_t partition) {
  places_.push_back({partition, end_of(partition), places_.size()});
  partitions_[partition].inputs.push_back(places_.size() - 1);
}

Place Oracles::place_at(int32_t partition, int64_t offset) const {
  const Partition& one = partitions_[partition];
  return offset >= one.start && offset < end_of(partition) ? places_[one.inputs[offset - one.start]]
                                                           : Place{partition, offset};
}

void Oracles::see_sent(const Commit& commit) {
  if (!is_known(commit.partition) || commit.offset <= end_of(commit.partition)) return;
  throw Broken(Promise::commits_within_log,
               fmt::format("it committed offset {} of partition {}, which ends at {}, so it will skip what comes next",
                           commit.offset, commit.partition, end_of(commit.partition)),
               Place{commit.partition, commit.offset});
}

void Oracles::see_unanswered(const Commit& commit) {
  if (is_known(commit.partition)) partitions_[commit.partition].unanswered.emplace(commit.member, commit.offset);
}

void Oracles::see_stored(const Commit& commit, Time now, Moment moment) {
  if (!is_known(commit.partition)) return;
  Partition& one = partitions_[commit.partition];
  // A client that repeats a commit by itself may do so after a later one.
  const bool is_repeated = !one.unanswered.extract({commit.member, commit.offset}).empty();
  if (commit.offset < one.last_stored && !is_repeated) {
    throw Broken(
        Promise::commits_go_forwards,
        fmt::format(
            "it committed offset {} of partition {} after offset {}, so a restart would repeat what lies between",
            commit.offset, commit.partition, one.last_stored),
        place_at(commit.partition, commit.offset));
  }
  one.last_stored = commit.offset;
  see_offset(commit.partition, commit.offset, now, moment);
}

void Oracles::see_offset(int32_t partition, int64_t offset, Time now, Moment moment) {
  if (!is_known(partition)) return;
  see_sent({partition, offset});
  Partition& one = partitions_[partition];
  if (offset <= one.highest) return;
  one.highest = offset;
  one.unchecked.push_back({offset, now, moment});
}

std::optional<Oracles::SuspectedLoss> Oracles::oldest_suspected_loss(const EffectCounts& effects) {
  std::optional<SuspectedLoss> oldest;
  for (Partition& one : partitions_) {
    while (one.with_effects < one.inputs.size() && effects_of(effects, one.inputs[one.with_effects]) > 0)
      ++one.with_effects;
    while (!one.unchecked.empty() && one.unchecked.front().offset <= one.start + static_cast<int64_t>(one.with_effects))
      one.unchecked.pop_front();
    if (one.unchecked.empty() || (oldest && oldest->since <= one.unchecked.front().since)) continue;
    const UncheckedCommit& commit = one.unchecked.front();
    oldest = {places_[one.inputs[one.with_effects]], commit.offset, commit.since, commit.moment};
  }
  return oldest;
}

Broken Oracles::loss(const SuspectedLoss& suspected) {
  return {Promise::nothing_lost,
          fmt::format("it committed offset {} of partition {} while the record at offset {} had no effect, so a crash "
                      "then loses that record",
                      suspected.commit, suspected.place.partition, suspected.place.offset),
          suspected.place, suspected.moment};
}

void Oracles::check_duplicates(const EffectCounts& effects, uint32_t allowed) const {
  for (const Place& place : places_) {
    if (const uint32_t count = effects_of(effects, *place.input); count > allowed) {
      throw Broken(Promise::nothing_twice,
                   fmt::format("the record at offset {} of partition {} has had {} effects", place.offset,
                               place.partition, count),
                   place);
    }
  }
}

size_t Oracles::inputs_with_effects(const EffectCounts& effects) const {
  return std::ranges::count_if(std::span(effects).first(std::min(effects.size(), inputs())),
                               [](uint32_t count) { return count > 0; });
}

size_t Oracles::inputs_committed() const {
  size_t count = 0;
  for (const Partition& one : partitions_) count += one.highest - one.start;
  return count;
}

std::optional<Place> Oracles::first_without_effect(const EffectCounts& effects) const {
  const auto found = std::ranges::find(places_, 0, [&](const Place& one) { return effects_of(effects, *one.input); });
  return found != places_.end() ? std::optional{*found} : std::nullopt;
}

std::optional<Place> Oracles::first_uncommitted() const {
  for (int32_t index = 0; index < std::ssize(partitions_); ++index) {
    if (partitions_[index].highest < end_of(index)) return place_at(index, partitions_[index].highest);
  }
  return std::nullopt;
}

bool Oracles::is_one_short_everywhere() const {
  const auto is_one_short = [](const Partition& one) { return one.highest + 1 == one.start + std::ssize(one.inputs); };
  return inputs_committed() > 0 && std::ranges::all_of(partitions_, is_one_short);
}

}  // namespace dogear::verify
