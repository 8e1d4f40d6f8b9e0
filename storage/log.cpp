#include "storage/log.h"

#include <cstdlib>
#include <limits>

#include "protocol/text.h"
#include "storage/records/key_value.h"

namespace dogear::storage {

int32_t partition_for(std::string_view group, int32_t partitions) {
  const int32_t hash = protocol::java_hash(group);
  return hash == std::numeric_limits<int32_t>::min() ? 0 : std::abs(hash) % partitions;
}

Sequence append_in_pieces(Log& log, int32_t partition, const Change& change, size_t max_bytes) {
  Sequence last = 0;
  Change piece;  // of whole groups
  Change run;    // of the group that is being read
  const auto end_piece = [&] {
    if (!piece.empty()) last = log.append(partition, piece);
    piece.clear();
  };
  const auto end_run = [&] {
    if (piece.bytes().size() + run.bytes().size() > max_bytes) end_piece();
    piece.add(run);
    run.clear();
  };
  std::string_view group;
  Change single;
  Change::read(change.bytes(), [&](const Record& record) {
    single.clear();
    single.add(record);
    invariant(single.bytes().size() <= max_bytes, "a record fits a change");
    if (group_of(record) != group || run.bytes().size() + single.bytes().size() > max_bytes) end_run();
    group = group_of(record);
    run.add(single);
  });
  end_run();
  end_piece();
  return last;
}

}  // namespace dogear::storage
