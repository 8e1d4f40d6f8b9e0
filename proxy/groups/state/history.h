#pragma once

#include <map>
#include <optional>
#include <string>

#include "protocol/messages/offsets.h"
#include "proxy/groups/common/step_context.h"
#include "proxy/groups/state/offset_table.h"

namespace dogear::groups {

class HistoryEntryBuilder;

// Where a group's offsets have been.
//
// Samples say where all of them were, and are thinned with age. Events say exactly how some were changed, and every
// move backwards is one. So the last sample before a moment, with the events since, is never ahead of that moment.
class History {
 public:
  using Record = storage::HistoryRecord;
  using Kind = Record::Kind;

  struct Entry {
    Record::Head head;
    std::string value;

    Record read() const;
  };
  using Entries = std::map<int64_t, Entry>;

  struct Place {
    Uuid topic_id;
    int64_t offset = 0;
  };
  using Places = std::map<std::pair<std::string, int32_t>, Place>;

  // How much is kept.
  struct Depth {
    double density = 0;  // a sample is needless if its neighbours are closer than its age divided by this
    std::chrono::milliseconds age{};
  };

  HistoryEntryBuilder* open_event = nullptr;  // collects the changes to offsets while a HistoryScope lasts

  // Recovery: `apply` each record, then `resume`.
  void apply(int64_t number, std::optional<std::string_view> value);
  void resume(const OffsetTable& offsets, Timestamp now);

  // Comes before every change to the offsets, and samples them if it is time to.
  enum class Urgency { when_due, now };
  void before_change(StepContext& step, const GroupId& group, const OffsetTable& offsets, Urgency urgency) {
    if (step.wall_clock > changed_) note_change(step, group, offsets, urgency);
  }
  Timestamp changed() const { return changed_; }

  void add(StepContext& step, const GroupId& group, Record record);
  // Adds an event that changes no offset.
  void remark(StepContext& step, const GroupId& group, const OffsetTable& offsets, Record record);
  void thin(StepContext& step, const GroupId& group, const Depth& depth);
  void erase_all(StepContext& step, const GroupId& group);

  const Entries& entries() const { return entries_; }
  size_t bytes() const { return bytes_ + entries_.size() * id_bytes_ - spared_bytes(); }
  size_t spared_bytes() const;  // of the entry that can be undone, which no thinning takes

  // The earliest moment that `places_at` knows.
  std::optional<Timestamp> since(const OffsetTable& offsets) const;
  std::optional<Places> places_at(Timestamp time, const OffsetTable& offsets) const;

  // When operators or their tools have set offsets, which then have that time of commit. The latest first.
  std::vector<Timestamp> edits_since(Timestamp time) const;
  bool has_edit_since(Timestamp time, std::string_view topic, int32_t partition) const;

  // The number of the last reset, skip, delete or merge that has not been undone.
  std::optional<int64_t> undoable() const;

 private:
  void note_change(StepContext& step, const GroupId& group, const OffsetTable& offsets, Urgency urgency);
  void drop_oldest(StepContext& step, const GroupId& group, Timestamp horizon);
  Entries::iterator erase(StepContext& step, const GroupId& group, Entries::iterator entry);

  Entries entries_;
  size_t bytes_ = 0;
  size_t id_bytes_ = 0;  // of the group, which each entry's key repeats; known from the first `add` or `thin`
  Timestamp changed_;    // when the offsets came to be as they are
  Timestamp sampled_;
  Timestamp allowance_;  // how far ahead of their steady rate the samples have run
};

// Whether an entry of that kind only tells of something, and has no offsets to go back to.
bool is_remark(History::Kind kind);

// Collects the changes that make one event.
class HistoryEntryBuilder {
 public:
  HistoryEntryBuilder(History::Kind kind, std::string by) : record_{{std::to_underlying(kind)}, std::move(by)} {}

  History::Record::Head& head() { return record_.head; }

  // Each comes before the record is applied. A rewind takes only what goes backwards.
  void add(const OffsetTable& offsets, const storage::OffsetsCommitted& record);
  void add(const OffsetTable& offsets, const storage::OffsetsDeleted& record);
  // Offsets that lose against the stored ones: the cluster's in a merge, or those of an ignored commit.
  void add_overruled(const OffsetTable& offsets, const protocol::OffsetFetchResponse::Topic& theirs);

  bool empty() const { return record_.topics.empty(); }
  bool is_needless_edit() const;  // it has put the offsets where they were, and so must not use up an undo
  History::Record take() { return std::move(record_); }

 private:
  History::Record::Previous previous(const Offset* offset);
  std::string kept_metadata(std::string_view metadata);

  History::Record record_;
  size_t metadata_bytes_ = 0;
  bool has_changed_ = false;
};

}  // namespace dogear::groups
