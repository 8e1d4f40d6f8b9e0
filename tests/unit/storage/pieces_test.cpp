#include <doctest/doctest.h>

#include "storage/log.h"
#include "storage/records/key_value.h"

namespace dogear::storage {
namespace {

// Remembers the groups of each change's records.
class ListingLog final : public Log {
 public:
  std::vector<std::string> changes;
  std::string bytes;

  Sequence append(int32_t /*partition*/, const Change& change) override {
    std::string& groups = changes.emplace_back();
    Change::read(change.bytes(), [&](const Record& record) { groups += group_of(record); });
    bytes += change.bytes();
    return changes.size();
  }

  int32_t partitions() const override { return 1; }
  WriteStatus status(Sequence /*sequence*/) const override { return WriteStatus::pending; }
  bool leased(int32_t /*partition*/) const override { return true; }
  Health health() const override { return Health::writable; }
  void on_progress(std::function<void()> /*listener*/) override {}
};

TEST_CASE("a change that is too large is cut between groups, and inside one only if that alone is too large") {
  const std::string_view groups = "aabbcdddddde";
  const int32_t partition = 0;
  Change change;
  for (const char& group : groups) change.add(OffsetsDeleted{{&group, 1}, "t", {&partition, 1}});

  ListingLog log;
  const size_t three_records = 3 * change.bytes().size() / groups.size();
  CHECK(append_in_pieces(log, 0, change, three_records) == 5);
  CHECK(log.changes == std::vector<std::string>{"aa", "bbc", "ddd", "ddd", "e"});
  CHECK(log.bytes == change.bytes());
}

}  // namespace
}  // namespace dogear::storage
