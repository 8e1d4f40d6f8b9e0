// Which offsets of a fetch's answer a read_committed consumer passes over.
#include "proxy/cluster/batches.h"

#include <doctest/doctest.h>

namespace dogear::cluster {
namespace {

struct FetchedLog {
  static constexpr int16_t plain = 0;
  static constexpr int16_t in_transaction = 0x10;
  static constexpr int16_t marker = 0x30;

  protocol::FetchResponse::Partition answer{.aborted = {{}}, .batches = Bytes{}};
  int64_t end = 0;

  FetchedLog() { answer.aborted->clear(); }

  void append(int16_t attributes, int64_t producer, int32_t records = 1) {
    const std::string body(20, 'x');
    const protocol::RecordBatchHead head{.first_offset = end,
                                         .length = 49 + 20,
                                         .format = 2,
                                         .attributes = attributes,
                                         .last_offset_delta = records - 1,
                                         .producer = producer,
                                         .records = records};
    answer.batches->data += protocol::encode(head, {}) + body;
    end += records;
  }

  std::pair<int64_t, bool> from(int64_t offset) const {
    const Readable readable = first_readable(answer, offset);
    return {readable.offset, readable.found};
  }
};

TEST_CASE_FIXTURE(FetchedLog, "markers and aborted records are passed over, until a record that counts") {
  CHECK(from(0) == std::pair<int64_t, bool>{0, false});
  append(marker, 1);
  answer.aborted->push_back({2, end});
  append(in_transaction, 2, 5);
  CHECK(from(0) == std::pair<int64_t, bool>{6, false});
  SUBCASE("of another producer") { append(in_transaction, 1); }
  SUBCASE("of no transaction, in a batch that is cut short") {
    append(plain, -1);
    answer.batches->data.resize(answer.batches->data.size() - 20);
  }
  SUBCASE("of the same producer's next transaction, though a later one is aborted too") {
    append(marker, 2);
    append(in_transaction, 2);
    answer.aborted->push_back({2, end + 1});
  }
  CHECK(from(0) == std::pair<int64_t, bool>{end - 1, true});
}

TEST_CASE_FIXTURE(FetchedLog, "an offset within a batch is readable, and one that was compacted away is not") {
  end = 10;
  append(plain, -1, 5);
  CHECK(from(12) == std::pair<int64_t, bool>{12, true});
  CHECK(from(3) == std::pair<int64_t, bool>{10, true});
}

}  // namespace
}  // namespace dogear::cluster
