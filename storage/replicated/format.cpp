#include "storage/replicated/format.h"

#include <fmt/format.h>

#include "storage/records/varint.h"

namespace dogear::storage::replicated {
namespace {

using protocol::Buffer;
using protocol::Malformed;
using protocol::Reader;

constexpr uint8_t version = 1;
enum Kind : uint8_t { barrier = 1, changes = 2, snapshot = 3, presence = 4, first_piece = 5, piece = 6 };

constexpr uint64_t level_mark = 0x506EA2;
constexpr int random_bits = 36;

constexpr size_t header_room = 8 * max_varint_size;
constexpr uint64_t longest_lease_ms = 3'600'000;

void put(Buffer& bytes, const Barrier& /*record*/) { Appender(bytes, header_room).varint(barrier); }

void put(Buffer& bytes, const Write& record) {
  Appender out(bytes, header_room + record.bytes.size());
  out.varint(record.is_piece ? (record.begins_snapshot ? first_piece : piece)
                             : (record.begins_snapshot ? snapshot : changes));
  out.varint(record.epoch);
  out.varint(record.counter);
  out.varint(record.lease.count());
  out.varint(record.parts_left);
  out.raw(record.bytes);
}

void put(Buffer& bytes, const Presence& record) {
  Appender out(bytes, header_room + record.address.size() + record.claims.size() * 3 * max_varint_size);
  out.varint(presence);
  out.varint(record.instance);
  out.varint(record.sent.time_since_epoch().count());
  out.varint(static_cast<uint8_t>(record.role));
  out.sized(record.address);
  for (const Claim& claim : record.claims) {
    out.varint(claim.partition);
    out.varint(claim.since + 1);
    out.varint(claim.serving ? 1 : 0);
  }
}

template <class T>
T read_number(Reader& reader, uint64_t largest = std::numeric_limits<T>::max()) {
  const uint64_t value = read_varint(reader);
  if (value > largest) throw Malformed("a number is out of range");
  return static_cast<T>(value);
}

Write read_write(Reader& reader, Kind kind) {
  return {.begins_snapshot = kind == snapshot || kind == first_piece,
          .is_piece = kind == first_piece || kind == piece,
          .epoch = read_number<int64_t>(reader),
          .counter = read_varint(reader),
          .lease = Millis{read_number<int64_t>(reader, longest_lease_ms)},
          .parts_left = read_varint(reader),
          .bytes = reader.remaining()};
}

Presence read_presence(Reader& reader) {
  Presence record{.instance = read_varint(reader),
                  .sent = BootInstant{BootClock::duration{read_number<int64_t>(reader)}},
                  .role = Role{read_number<uint8_t>(reader, static_cast<uint8_t>(Role::imported))},
                  .address = std::string(reader.take(reader.varint()))};
  while (!reader.remaining().empty()) {
    record.claims.push_back({.partition = read_number<int32_t>(reader),
                             .since = read_number<int64_t>(reader) - 1,
                             .serving = read_number<bool>(reader)});
  }
  return record;
}

}  // namespace

uint64_t instance_id(int level, uint64_t random) {
  return (level_mark << 4 | static_cast<uint64_t>(level)) << random_bits |
         (random & ((uint64_t{1} << random_bits) - 1));
}

int level_of(uint64_t instance) {
  return instance >> (random_bits + 4) == level_mark ? static_cast<int>(instance >> random_bits & 0xF) : 1;
}

std::string encode(const TopicRecord& record) {
  Buffer bytes;
  Appender(bytes, 1).varint(version);
  std::visit([&](const auto& one) { put(bytes, one); }, record);
  return std::string(bytes.view());
}

TopicRecord decode(std::string_view bytes) {
  Reader reader(bytes);
  if (const auto found = reader.read<uint8_t>(); found != version) {
    throw Malformed(
        fmt::format("a record has format version {}, and this release of dogear reads only {}", found, version));
  }
  switch (const auto kind = Kind{reader.read<uint8_t>()}) {
    case barrier:
      if (!reader.remaining().empty()) throw Malformed("a barrier has bytes left over");
      return Barrier{};
    case changes:
    case snapshot:
    case first_piece:
    case piece:
      return read_write(reader, kind);
    case presence:
      return read_presence(reader);
    default:
      throw Malformed("a record is of a kind that this release of dogear does not know");
  }
}

}  // namespace dogear::storage::replicated
