#include "proxy/groups/state/history.h"

#include <algorithm>
#include <set>

#include "proxy/groups/common/witness.h"
#include "storage/records/key_value.h"

namespace dogear::groups {

using namespace std::chrono_literals;
using Position = History::Record::Position;
using Kind = History::Kind;

namespace {

// A steady committer is sampled this often. One that commits now and then has each of its states sampled.
constexpr auto sample_interval = 10s;
constexpr int sample_burst = 10;
constexpr auto shortest_state = 200ms;

constexpr size_t max_entries = 10'000;
constexpr size_t entry_overhead = 128;  // in memory

// An event is one record. Past this it keeps the earlier offsets without their metadata.
constexpr size_t max_metadata_bytes = size_t{64} << 20;

bool can_be_undone(Kind kind) {
  return kind == Kind::reset || kind == Kind::import || kind == Kind::restore || kind == Kind::removal ||
         kind == Kind::merge || kind == Kind::skip;
}

bool is_edit(Kind kind) {
  return kind == Kind::reset || kind == Kind::import || kind == Kind::restore || kind == Kind::undo ||
         kind == Kind::skip || kind == Kind::unchanged;
}

History::Record sample_of(const OffsetTable& offsets, Timestamp time) {
  History::Record record{{std::to_underlying(Kind::sample), time}};
  for (const auto& [name, partitions] : offsets.topics()) {
    // Offsets of an earlier topic of this name linger for some seconds.
    const Uuid id = std::ranges::max_element(partitions, {}, &Offset::commit_time)->topic_id();
    std::vector<Position> positions;
    positions.reserve(partitions.size());
    for (const Offset& one : partitions) {
      if (one.belongs_to(id)) positions.push_back({one.partition, one.offset});
    }
    record.topics.emplace_back(name, id).pack(positions);
  }
  return record;
}

void lay_over(History::Places& places, const History::Record& record) {
  for (const auto& topic : record.topics) {
    for (const Position& one : topic.positions()) {
      if (one.offset < 0) {
        places.erase({topic.name, one.partition});
      } else {
        places[{topic.name, one.partition}] = {topic.id, one.offset};
      }
    }
  }
}

}  // namespace

bool is_remark(Kind kind) {
  return kind == Kind::ignored || kind == Kind::foreign || kind == Kind::pause || kind == Kind::resume ||
         kind == Kind::drain || kind == Kind::undrain;
}

History::Record History::Entry::read() const { return storage::decode_value<Record>(value); }

void History::apply(int64_t number, std::optional<std::string_view> value) {
  if (const auto old = entries_.extract(number)) bytes_ -= old.mapped().value.size() + entry_overhead;
  if (!value) return;
  entries_[number] = {storage::decode_value<Record>(*value).head, std::string(*value)};
  bytes_ += value->size() + entry_overhead;
}

void History::resume(const OffsetTable& offsets, Timestamp now) {
  for (const auto& [name, partitions] : offsets.topics()) {
    for (const Offset& one : partitions) changed_ = std::max(changed_, std::min(one.commit_time, now));
  }
  if (!entries_.empty()) changed_ = std::max(changed_, entries_.rbegin()->second.head.time);
}

// The sample has the time at which the offsets came to be so, which makes it exact for as long as they stayed.
void History::note_change(StepContext& step, const GroupId& group, const OffsetTable& offsets, Urgency urgency) {
  const Timestamp now = step.wall_clock;
  const Timestamp born = std::exchange(changed_, now);
  const bool in_burst = now - born >= shortest_state && allowance_ < now + sample_burst * sample_interval;
  if (urgency == Urgency::when_due && !in_burst && now < sampled_ + sample_interval) return;
  if (offsets.empty() || step.settings.history_age == 0ms) return;
  sampled_ = now;
  allowance_ = std::max(allowance_, now) + sample_interval;
  add(step, group, sample_of(offsets, born));
}

void History::add(StepContext& step, const GroupId& group, Record record) {
  if (record.head.kind() != Kind::sample) record.head.time = changed_;
  const int64_t number = entries_.empty() ? 1 : entries_.rbegin()->first + 1;
  Entry entry{record.head, storage::encode_value(record)};
  step.effects.change.add(storage::KeyValue{storage::encode_key<Record>(group, number), entry.value});
  id_bytes_ = group.text.size();
  step.effects.history_bytes += entry.value.size() + entry_overhead + id_bytes_;
  bytes_ += entry.value.size() + entry_overhead;
  entries_.emplace_hint(entries_.end(), number, std::move(entry));
}

void History::remark(StepContext& step, const GroupId& group, const OffsetTable& offsets, Record record) {
  before_change(step, group, offsets, Urgency::when_due);
  add(step, group, std::move(record));
}

History::Entries::iterator History::erase(StepContext& step, const GroupId& group, Entries::iterator entry) {
  storage::add_tombstone<Record>(step.effects.change, group, entry->first);
  bytes_ -= entry->second.value.size() + entry_overhead;
  return entries_.erase(entry);
}

void History::thin(StepContext& step, const GroupId& group, const Depth& depth) {
  if (entries_.empty()) return;
  id_bytes_ = group.text.size();
  std::optional<Timestamp> kept;
  for (auto entry = entries_.begin(); std::next(entry) != entries_.end();) {
    const Record::Head& head = entry->second.head;
    const Record::Head& next = std::next(entry)->second.head;
    // The sample just before an operator's change is the one that somebody will want.
    const bool ordinary = head.kind() == Kind::sample && (next.kind() == Kind::sample || next.kind() == Kind::rewind);
    if (ordinary && kept && (next.time - *kept) * depth.density < step.wall_clock - head.time) {
      entry = erase(step, group, entry);
      continue;
    }
    if (head.kind() == Kind::sample) kept = head.time;
    ++entry;
  }
  drop_oldest(step, group, step.wall_clock - depth.age);
}

// Only the oldest ever go, so a sample is always followed by all the events after it.
void History::drop_oldest(StepContext& step, const GroupId& group, Timestamp horizon) {
  int64_t first_needed = entries_.begin()->first;
  size_t left = entries_.size();
  for (const auto& [number, entry] : entries_) {
    const bool too_many = left-- > max_entries;
    if (entry.head.time > horizon && !too_many) break;
    if (entry.head.kind() == Kind::sample) first_needed = number;
    if (too_many) first_needed = number + 1;
  }
  if (changed_ <= horizon) first_needed = std::numeric_limits<int64_t>::max();

  // No shortage of room takes away the way back from the last mistake.
  const std::optional<int64_t> last_mistake = undoable();
  for (auto entry = entries_.begin(); entry != entries_.end() && entry->first < first_needed;) {
    const bool spared =
        entry->first == last_mistake && entry->second.head.time > step.wall_clock - step.settings.history_age;
    entry = spared ? std::next(entry) : erase(step, group, entry);
  }
}

void History::erase_all(StepContext& step, const GroupId& group) {
  while (!entries_.empty()) erase(step, group, entries_.begin());
}

size_t History::spared_bytes() const {
  const std::optional<int64_t> spared = undoable();
  return spared ? entries_.at(*spared).value.size() + entry_overhead + id_bytes_ : 0;
}

std::optional<Timestamp> History::since(const OffsetTable& offsets) const {
  for (const auto& [number, entry] : entries_) {
    if (entry.head.kind() == Kind::sample) return entry.head.time;
  }
  return offsets.empty() ? std::nullopt : std::optional{changed_};
}

std::optional<History::Places> History::places_at(Timestamp time, const OffsetTable& offsets) const {
  Places places;
  if (time >= changed_) {
    lay_over(places, sample_of(offsets, time));
    return places;
  }
  auto base = entries_.end();
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    if (entry->second.head.kind() == Kind::sample && entry->second.head.time <= time) base = entry;
  }
  if (base == entries_.end()) return std::nullopt;
  for (auto entry = base; entry != entries_.end() && entry->second.head.time <= time; ++entry) {
    if (!is_remark(entry->second.head.kind())) lay_over(places, entry->second.read());
  }
  return places;
}

std::vector<Timestamp> History::edits_since(Timestamp time) const {
  std::vector<Timestamp> times;
  for (auto entry = entries_.rbegin(); entry != entries_.rend() && entry->second.head.time >= time; ++entry) {
    const Record::Head& head = entry->second.head;
    if (is_edit(head.kind()) && head.maybe_consumer != true) times.push_back(head.time);
  }
  return times;
}

bool History::has_edit_since(Timestamp time, std::string_view topic, int32_t partition) const {
  for (auto entry = entries_.rbegin(); entry != entries_.rend() && entry->second.head.time >= time; ++entry) {
    if (!is_edit(entry->second.head.kind())) continue;
    for (const Record record = entry->second.read(); const Record::Topic& one : record.topics) {
      if (one.name == topic && std::ranges::count(one.positions(), partition, &Position::partition) > 0) return true;
    }
  }
  return false;
}

std::optional<int64_t> History::undoable() const {
  std::set<int64_t> undone;
  bool released = false;
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {  // NOLINT(modernize-loop-convert)
    const Record::Head& head = entry->second.head;
    released |= head.kind() == Kind::release;
    if (head.kind() == Kind::undo) undone.insert(head.undoes);
    if (!can_be_undone(head.kind()) || undone.contains(entry->first)) continue;
    // What came before a release has since been out of dogear's sight. But a merge's loser is nowhere else.
    return !released || head.kind() == Kind::merge ? std::optional{entry->first} : std::nullopt;
  }
  return std::nullopt;
}

bool HistoryEntryBuilder::is_needless_edit() const {
  const Kind kind = record_.head.kind();
  return !has_changed_ && (kind == Kind::reset || kind == Kind::import || kind == Kind::restore);
}

History::Record::Previous HistoryEntryBuilder::previous(const Offset* offset) {
  if (offset == nullptr) return {};
  return {offset->offset, offset->leader_epoch, kept_metadata(offset->metadata())};
}

std::string HistoryEntryBuilder::kept_metadata(std::string_view metadata) {
  metadata_bytes_ += metadata.size();
  return std::string(metadata_bytes_ <= max_metadata_bytes ? metadata : "");
}

void HistoryEntryBuilder::add(const OffsetTable& offsets, const storage::OffsetsCommitted& record) {
  const std::span<const Offset> current = offsets.of(record.topic);
  History::Record::Topic topic{std::string(record.topic), record.topic_id};
  std::vector<Position> positions;
  for (const storage::PartitionOffset& one : record.partitions) {
    const Offset* before = OffsetTable::find(current, one.partition);
    if (before != nullptr && !before->belongs_to(record.topic_id)) before = nullptr;
    if (record_.head.kind() == Kind::rewind && (before == nullptr || one.offset >= before->offset)) continue;
    positions.push_back({one.partition, one.offset});
    topic.before.push_back(previous(before));
    has_changed_ |= before == nullptr || before->offset != one.offset || before->metadata() != one.metadata;
  }
  topic.pack(positions);
  if (!positions.empty()) record_.topics.push_back(std::move(topic));
}

void HistoryEntryBuilder::add_overruled(const OffsetTable& offsets,
                                        const protocol::OffsetFetchResponse::Topic& theirs) {
  History::Record::Topic& topic = record_.topics.emplace_back(theirs.name, theirs.id);
  std::vector<Position> positions;
  for (const auto& one : theirs.partitions) {
    const Offset* ours = OffsetTable::find(offsets.of(theirs.name), one.index);
    positions.push_back({one.index, ours != nullptr ? ours->offset : Position::none});
    topic.before.push_back({one.offset, one.leader_epoch, kept_metadata(client_metadata_of(one))});
  }
  topic.pack(positions);
}

void HistoryEntryBuilder::add(const OffsetTable& offsets, const storage::OffsetsDeleted& record) {
  const std::span<const Offset> current = offsets.of(record.topic);
  std::map<Uuid, std::pair<std::vector<Position>, std::vector<History::Record::Previous>>> by_id;
  for (const int32_t partition : record.partitions) {
    const Offset* before = OffsetTable::find(current, partition);
    if (before == nullptr) continue;
    has_changed_ = true;
    by_id[before->topic_id()].first.push_back({partition});
    by_id[before->topic_id()].second.push_back(previous(before));
  }
  for (auto& [id, changes] : by_id) {
    record_.topics.emplace_back(std::string(record.topic), id, Bytes{}, std::move(changes.second)).pack(changes.first);
  }
}

}  // namespace dogear::groups
