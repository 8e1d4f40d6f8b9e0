// Varints of up to 64 bits, seven to a byte, lowest first. The signed ones are zigzag-encoded, as in Kafka's records.
#pragma once

#include <cstdint>
#include <string_view>

#include "protocol/wire.h"

namespace dogear::storage {

constexpr size_t max_varint_size = 10;

constexpr uint64_t zigzag(int64_t value) { return static_cast<uint64_t>(value) << 1 ^ (value >> 63); }

constexpr size_t varint_size(uint64_t value) { return (std::bit_width(value | 1) + 6) / 7; }

inline uint64_t read_varint(protocol::Reader& reader) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(reader.take(1).front());
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  throw protocol::Malformed("a varint is longer than ten bytes");
}

inline int64_t read_zigzag(protocol::Reader& reader) {
  const uint64_t value = read_varint(reader);
  return static_cast<int64_t>(value >> 1 ^ -(value & 1));
}

// Appends to a buffer with one check for room, not one for each byte. The bytes count once it is destroyed.
class Appender {
 public:
  Appender(protocol::Buffer& output, size_t at_most)
      : output_(output), start_(output.prepare(at_most).data()), next_(start_) {}
  Appender(const Appender&) = delete;
  Appender& operator=(const Appender&) = delete;
  ~Appender() { output_.commit(next_ - start_); }

  void varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) *next_++ = static_cast<char>(value | 0x80);
    *next_++ = static_cast<char>(value);
  }

  void raw(std::string_view bytes) { next_ += bytes.copy(next_, bytes.size()); }

  void sized(std::string_view bytes) {
    varint(bytes.size());
    raw(bytes);
  }

 private:
  protocol::Buffer& output_;
  char* start_;
  char* next_;
};

}  // namespace dogear::storage
