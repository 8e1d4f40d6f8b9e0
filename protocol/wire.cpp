#include "protocol/wire.h"

#include <fmt/core.h>

#include "protocol/text.h"

namespace dogear::protocol {

bool make_utf8(std::string& text) {
  if (is_utf8(text)) return true;
  std::string valid = valid_utf8(text);
  if (valid.size() > max_string_size) return false;
  text = std::move(valid);
  return true;
}

void Reader::skip_tags() {
  for (uint32_t count = varint(); count > 0; --count) {
    varint();
    take(varint());
  }
}

uint32_t Reader::long_varint() {
  uint32_t value = 0;
  for (int shift = 0; shift < 32; shift += 7) {
    const auto byte = read<uint8_t>();
    value |= uint32_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  throw Malformed("a varint is longer than five bytes");
}

void Reader::ends_early(size_t wanted) const {
  throw Malformed(fmt::format("a field needs {} bytes where {} remain", wanted, input_.size()));
}

void Reader::string_too_long(size_t size) {
  throw Malformed(fmt::format("a string has {} bytes, over the limit of {}", size, max_string_size));
}

void Reader::unexpected_null() { throw Malformed("a field is null that cannot be"); }

void Reader::too_many_elements() {
  throw Malformed(fmt::format("a message has over {} array elements", max_elements_per_message));
}

}  // namespace dogear::protocol
