#include "proxy/cluster/batches.h"

#include <algorithm>

namespace dogear::cluster {

using protocol::RecordBatchHead;

Readable first_readable(const protocol::FetchResponse::Partition& answer, int64_t from) {
  std::multimap<int64_t, int64_t> aborted;  // first offsets by producer, until their markers
  if (answer.aborted) {
    for (const auto& one : *answer.aborted) aborted.emplace(one.producer, one.first_offset);
  }
  std::string_view rest = answer.batches ? std::string_view(answer.batches->data) : "";
  while (rest.size() >= RecordBatchHead::size) {
    const auto batch = protocol::Reader(rest).read<RecordBatchHead>();
    if (batch.format < 2 || batch.length < 0) return {from, true};
    const int64_t next = batch.first_offset + batch.last_offset_delta + 1;
    const auto [first, last] = aborted.equal_range(batch.producer);
    const auto abort = std::find_if(first, last, [&](const auto& one) { return one.second < next; });
    const bool is_aborted = batch.is_transactional() && abort != last;
    if (!batch.is_marker() && !is_aborted && batch.records > 0) return {std::max(from, batch.first_offset), true};
    if (batch.is_marker() && is_aborted) aborted.erase(abort);
    from = std::max(from, next);
    rest.remove_prefix(std::min(rest.size(), RecordBatchHead::uncounted + batch.length));
  }
  return {from, false};
}

}  // namespace dogear::cluster
