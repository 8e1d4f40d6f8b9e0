// Every file of dogear's own begins with an envelope, whose layout is the same in all format versions:
// eight bytes that name the kind of file, the version, the body's size, the body, and a checksum of all that.
//
// The version, the size and the checksum are u32. In all files, integers are big-endian and checksums are CRC-32C. The
// kinds are "dogear-m" (Manifest), "dogear-j" (JournalHeader) and "dogear-t" (TornTail), whose `fields` give their
// bodies. There a string has a u16 length, and a list or bytes a u32 length.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "protocol/wire.h"
#include "storage/local/folder.h"

namespace dogear::storage {

constexpr uint32_t format_version = 1;

uint32_t crc32c(std::string_view bytes);

std::string wrap(std::string_view magic, std::string_view body);

// Gives the body. Throws Damage, or std::runtime_error for an intact file of a newer version.
std::string_view unwrap(std::string_view magic, FileReader& file);

template <class Body>
std::string wrap(const Body& body) {
  return wrap(Body::magic, protocol::encode(body, {}));
}

template <class Body>
Body unwrap(FileReader& file) {
  try {
    return protocol::decode<Body>(unwrap(Body::magic, file), {});
  } catch (const protocol::Malformed& error) {
    throw Damage(file.path(), 0, error.what());
  }
}

}  // namespace dogear::storage
