#include "storage/local/envelope.h"

#include <algorithm>

#include <fmt/core.h>
#include <isa-l/crc.h>

namespace dogear::storage {

uint32_t crc32c(std::string_view bytes) {
  constexpr size_t longest = size_t{1} << 30;  // ISA-L takes an int
  uint32_t state = ~0U;
  while (!bytes.empty()) {
    const size_t count = std::min(bytes.size(), longest);
    state =
        crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())), static_cast<int>(count), state);
    bytes.remove_prefix(count);
  }
  return ~state;
}

std::string wrap(std::string_view magic, std::string_view body) {
  protocol::Buffer bytes;
  protocol::Writer writer(bytes);
  writer.raw(magic);
  writer(format_version);
  writer(protocol::BytesView{body});
  writer(crc32c(bytes.view()));
  return std::string(bytes.view());
}

std::string_view unwrap(std::string_view magic, FileReader& file) {
  constexpr size_t head_size = 16;
  if (file.size() < head_size) throw Damage(file.path(), file.size(), "the file ends inside its header");
  protocol::Reader head(file.read(0, head_size));
  if (head.take(magic.size()) != magic) throw Damage(file.path(), 0, fmt::format("it does not begin with {}", magic));
  const auto version = head.read<uint32_t>();
  const size_t checked = head_size + head.read<uint32_t>();

  const std::string_view bytes = file.read(0, checked + sizeof(uint32_t));
  const bool intact = bytes.size() == checked + sizeof(uint32_t) &&
                      protocol::decode<uint32_t>(bytes.substr(checked), {}) == crc32c(bytes.substr(0, checked));
  if (version > format_version) {
    const std::string newer = fmt::format("format version {}, which is newer than version {} that this dogear reads",
                                          version, format_version);
    if (!intact) throw Damage(file.path(), magic.size(), fmt::format("its checksum is wrong, and it claims {}", newer));
    throw std::runtime_error(fmt::format("{} has {}; upgrade dogear", file.path().native(), newer));
  }
  if (!intact) throw Damage(file.path(), 0, "the header is cut short or its checksum is wrong");
  return bytes.substr(head_size, checked - head_size);
}

}  // namespace dogear::storage
