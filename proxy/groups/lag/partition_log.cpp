#include "proxy/groups/lag/partition_log.h"

#include <algorithm>

namespace dogear::groups {

using std::chrono::milliseconds;

namespace {

constexpr size_t max_arrivals = 16;
constexpr size_t max_start_moves = 8;
constexpr size_t max_stretches = 256;
constexpr size_t max_answers = 48;
constexpr size_t max_dated = 10'000;
constexpr std::chrono::minutes unwanted_time{1};

// A record is dated to within the larger of these two.
constexpr int64_t finest_ms = 500;
constexpr int64_t parts_of_its_age = 200;

}  // namespace

void PartitionLog::see_ends(int64_t start, int64_t end, Timestamp now) {
  if (end < this->end()) *this = {};  // it was truncated
  std::erase_if(dated_, [&](const auto& one) { return one.second.wanted < seen() - unwanted_time; });
  if (start_ >= 0 && start > start_) start_moves_.push_back({start, now});
  if (start_moves_.size() > max_start_moves) start_moves_.erase(start_moves_.begin());
  start_ = start;
  if (end != this->end()) arrivals_.push_back({end, now});
  arrivals_.back().last_seen = now;
  if (arrivals_.size() > max_arrivals) arrivals_.erase(arrivals_.begin());
}

std::optional<Timestamp> PartitionLog::arrival_of(int64_t offset) const {
  const auto after = std::ranges::upper_bound(arrivals_, offset, {}, &Arrival::end);
  if (after == arrivals_.begin() || after == arrivals_.end()) return std::nullopt;
  const Arrival& before = *std::prev(after);
  const double part = static_cast<double>(offset - before.end + 1) / static_cast<double>(after->end - before.end + 1);
  return before.last_seen + std::chrono::duration_cast<milliseconds>((after->first_seen - before.last_seen) * part);
}

std::optional<Timestamp> PartitionLog::when_start_passes(int64_t offset) const {
  if (start_moves_.size() < 2) return std::nullopt;
  const StartMove& first = start_moves_.front();
  const StartMove& last = start_moves_.back();
  const double spans = static_cast<double>(offset - last.start) / static_cast<double>(last.start - first.start);
  constexpr double most_spans = 1e6;
  return last.time +
         std::chrono::duration_cast<milliseconds>((last.time - first.time) * std::clamp(spans, 0.0, most_spans));
}

const PartitionLog::Stretch* PartitionLog::stretch_at(int64_t offset) const {
  const auto after = stretches_.upper_bound(offset);
  return after != stretches_.begin() && std::prev(after)->second.to >= offset ? &std::prev(after)->second : nullptr;
}

int64_t PartitionLog::next_readable(int64_t offset) const {
  const Stretch* stretch = stretch_at(offset);
  return stretch != nullptr ? stretch->to : offset;
}

std::optional<Timestamp> PartitionLog::readable_asked(int64_t offset) const {
  const Stretch* stretch = stretch_at(offset);
  if (stretch == nullptr) return Timestamp{};
  return stretch->ends_in_record ? std::nullopt : std::optional{stretch->asked};
}

void PartitionLog::take_readable(int64_t from, int64_t to, bool found, Timestamp now) {
  Stretch joined{to, found, now};
  auto next = stretches_.upper_bound(to);
  while (next != stretches_.begin() && std::prev(next)->second.to >= from) {
    const auto& [first, other] = *std::prev(next);
    from = std::min(from, first);
    if (std::pair{other.to, other.ends_in_record} > std::pair{joined.to, joined.ends_in_record}) joined = other;
    next = stretches_.erase(std::prev(next));
  }
  if (stretches_.size() == max_stretches)
    stretches_.erase(std::ranges::min_element(stretches_, {}, [](const auto& one) { return one.second.asked; }));
  stretches_[from] = joined;
}

std::optional<int64_t> PartitionLog::next_question(int64_t offset, Timestamp now) {
  const auto date = [&](int64_t time_ms) {
    if (dated_.size() == max_dated)
      dated_.erase(std::ranges::min_element(dated_, {}, [](const auto& one) { return one.second.wanted; }));
    dated_[offset] = {Timestamp{milliseconds{time_ms}}, now};
    return std::nullopt;
  };
  if (const auto known = dated_.find(offset); known != dated_.end()) {
    known->second.wanted = now;
    return std::nullopt;
  }

  const int64_t now_ms = now.time_since_epoch().count();
  std::optional<int64_t> low;   // a timestamp at or before the record
  std::optional<int64_t> high;  // a time that only later records have reached
  for (const Answer& answer : answers_) {
    const bool is_first_after_a_gap = answer.question == 0 && answer.offset > offset;
    if (answer.offset == offset && answer.time_ms >= 0) return date(answer.time_ms);
    if (is_first_after_a_gap) return date(answer.time_ms >= 0 ? answer.time_ms : now_ms);
    if (answer.offset < offset && answer.time_ms >= 0) low = std::max(low.value_or(0), answer.time_ms);
    if (answer.offset > offset) high = std::min(high.value_or(answer.question), answer.question);
  }
  if (!low) return 0;
  const int64_t gap = high.value_or(now_ms) - *low;
  if (gap <= std::max(finest_ms, (now_ms - high.value_or(now_ms)) / parts_of_its_age)) return date(*low);
  return *low + gap / 2;
}

void PartitionLog::take_answer(int64_t question, int64_t offset, int64_t time_ms) {
  if (answers_.size() == max_answers) answers_.erase(answers_.begin());
  answers_.push_back(offset < 0 ? Answer{question, end()} : Answer{question, offset, time_ms});
}

std::optional<Timestamp> PartitionLog::time_of(int64_t offset, int64_t oldest_stand_in) const {
  const auto after = dated_.upper_bound(offset);
  const auto nearest = after == dated_.begin() ? dated_.end() : std::prev(after);
  if (nearest != dated_.end() && nearest->first == offset) return nearest->second.time;
  if (const std::optional<Timestamp> arrival = arrival_of(offset)) return arrival;
  return nearest != dated_.end() && nearest->first >= oldest_stand_in ? std::optional{nearest->second.time}
                                                                      : std::nullopt;
}

}  // namespace dogear::groups
