#include "proxy/groups/common/witness.h"

#include <charconv>

#include <fmt/core.h>

#include "protocol/text.h"

namespace dogear::groups {

std::string Witness::wrap(std::string_view metadata, size_t limit) const {
  const std::string text = fmt::format("{}{:x}:{:x}:{:x}:", marker, adoption, number, producer);
  // A character takes at most three bytes for each of its UTF-16 units.
  limit = std::min(limit, protocol::max_string_size / 3);
  return text + std::string(protocol::java_prefix(metadata, limit - std::min(limit, text.size())));
}

std::optional<Witness> Witness::unwrap(std::string_view& metadata) {
  if (!metadata.starts_with(marker)) return std::nullopt;
  Witness witness;
  std::string_view rest = metadata.substr(marker.size());
  for (int64_t* field : {&witness.adoption, &witness.number, &witness.producer}) {
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), *field, 16);
    rest.remove_prefix(end - rest.data());
    if (error != std::errc{} || !rest.starts_with(':')) return std::nullopt;
    rest.remove_prefix(1);
  }
  metadata = rest;
  return witness;
}

std::optional<Witness> witness_of(const protocol::OffsetFetchResponse::Partition& offset) {
  if (!offset.metadata) return std::nullopt;
  std::string_view metadata = *offset.metadata;
  return Witness::unwrap(metadata);
}

std::string_view client_metadata_of(const protocol::OffsetFetchResponse::Partition& offset) {
  if (!offset.metadata) return "";
  std::string_view metadata = *offset.metadata;
  Witness::unwrap(metadata);
  return metadata;
}

void strip_witnesses(std::vector<protocol::OffsetFetchResponse::Topic>& topics) {
  for (auto& topic : topics) {
    for (auto& partition : topic.partitions) {
      if (!partition.metadata) continue;
      if (std::string_view rest = *partition.metadata; Witness::unwrap(rest)) partition.metadata = std::string(rest);
    }
  }
}

}  // namespace dogear::groups
