#include "storage/replicated/image.h"

#include "storage/local/live_records.h"

namespace dogear::storage::replicated {

void Image::fold() {
  LiveRecords live;
  Change::read(bytes_, [&](const Record& record) { live.apply(record); });
  Change folded;
  live.visit([&](const Record& record) { folded.add(record); });
  std::string(folded.bytes()).swap(bytes_);
}

}  // namespace dogear::storage::replicated
