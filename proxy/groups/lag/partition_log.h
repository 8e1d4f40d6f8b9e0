#pragma once

#include <map>
#include <optional>
#include <vector>

#include "protocol/types.h"

namespace dogear::groups {

// What has been seen of one partition of a topic: its ends, how old its records are, and which offsets have none to
// read.
//
// A record that arrived while the end was being watched is dated by that. Any other is dated by
// bisection over ListOffsets, which gives the first record at or after a time, with its timestamp.
class PartitionLog {
 public:
  void see_ends(int64_t start, int64_t end, Timestamp now);

  int64_t start() const { return start_; }
  int64_t end() const { return arrivals_.empty() ? -1 : arrivals_.back().end; }
  Timestamp seen() const { return arrivals_.empty() ? Timestamp{} : arrivals_.back().last_seen; }

  // When the end passed this offset, if that was seen.
  std::optional<Timestamp> arrival_of(int64_t offset) const;

  // The time to ask about next. Null once the record is dated.
  std::optional<int64_t> next_question(int64_t offset, Timestamp now);
  void take_answer(int64_t question, int64_t offset, int64_t time_ms);

  // When the record was written: its timestamp, or else its arrival, or else the timestamp of the nearest dated record
  // between `oldest_stand_in` and it.
  std::optional<Timestamp> time_of(int64_t offset, int64_t oldest_stand_in) const;

  // When retention will have deleted this offset, at the pace at which the start has been seen to move.
  std::optional<Timestamp> when_start_passes(int64_t offset) const;

  // The offset itself, unless it is known that only markers and aborted records come before a later one.
  int64_t next_readable(int64_t offset) const;
  // When that was last asked about an offset that `next_readable` gave. Null if a record is known to be there.
  std::optional<Timestamp> readable_asked(int64_t offset) const;
  // Notes that there is nothing to read from `from` until `to`. `found` says that there is a record at `to`.
  void take_readable(int64_t from, int64_t to, bool found, Timestamp now);

 private:
  // A range of offsets with nothing to read.
  struct Stretch {
    int64_t to = 0;
    bool ends_in_record = false;
    Timestamp asked;
  };

  struct StartMove {
    int64_t start = 0;
    Timestamp time;
  };

  const Stretch* stretch_at(int64_t offset) const;

  struct Arrival {
    int64_t end = 0;
    Timestamp first_seen;
    Timestamp last_seen;
  };

  struct Answer {
    int64_t question = 0;
    int64_t offset = 0;
    int64_t time_ms = -1;  // if there was no such record, and the offset is the end
  };

  struct Dated {
    Timestamp time;
    Timestamp wanted;  // when it was last asked for
  };

  int64_t start_ = -1;
  std::vector<Arrival> arrivals_;
  std::vector<Answer> answers_;
  std::map<int64_t, Dated> dated_;
  std::map<int64_t, Stretch> stretches_;  // by their first offsets; no two touch
  std::vector<StartMove> start_moves_;
};

}  // namespace dogear::groups
