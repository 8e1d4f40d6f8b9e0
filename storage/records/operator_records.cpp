#include "storage/records/operator_records.h"

#include <array>

#include "storage/records/varint.h"

namespace dogear::storage {

std::vector<HistoryRecord::Position> HistoryRecord::Topic::positions() const {
  std::vector<Position> unpacked;
  protocol::Reader reader(packed.data);
  for (uint32_t partition = 0; !reader.remaining().empty();) {
    partition += static_cast<uint32_t>(read_zigzag(reader));
    unpacked.push_back({static_cast<int32_t>(partition), read_zigzag(reader)});
  }
  return unpacked;
}

void HistoryRecord::Topic::pack(const std::vector<Position>& positions) {
  protocol::Buffer bytes;
  int64_t last = 0;
  for (const Position& one : positions) {
    Appender appender(bytes, 2 * max_varint_size);
    appender.varint(zigzag(one.partition - std::exchange(last, one.partition)));
    appender.varint(zigzag(one.offset));
  }
  packed.data = bytes.view();
}

std::string_view name_of(HistoryRecord::Kind kind) {
  constexpr auto names = std::to_array<std::string_view>(
      {"sample", "reset", "import", "restore", "undo", "delete", "expiry", "rewind", "release", "merge", "skip",
       "ignored", "pause", "resume", "drain", "undrain", "start", "foreign", "unchanged"});
  const auto index = static_cast<size_t>(kind);
  return index < names.size() ? names[index] : "unknown";
}

}  // namespace dogear::storage
