// Packs numbers into a byte or two each, for in-memory state that has an entry for every offset. Each is stored as its
// difference from `near`, so the reader must pass the same `near` as the writer.
#pragma once

#include "storage/records/varint.h"

namespace dogear::groups {

class Packer {
 public:
  void add(int64_t number, int64_t near = 0) {
    const auto difference = static_cast<int64_t>(static_cast<uint64_t>(number) - static_cast<uint64_t>(near));
    storage::Appender(bytes_, storage::max_varint_size).varint(storage::zigzag(difference));
  }

  // Leaves no spare room in it.
  void copy_to(std::string& packed) const { std::string(bytes_.view()).swap(packed); }

 private:
  protocol::Buffer bytes_;
};

class Unpacker {
 public:
  explicit Unpacker(std::string_view packed) : reader_(packed) {}

  int64_t next(int64_t near = 0) {
    return static_cast<int64_t>(static_cast<uint64_t>(storage::read_zigzag(reader_)) + static_cast<uint64_t>(near));
  }

 private:
  protocol::Reader reader_;
};

}  // namespace dogear::groups
