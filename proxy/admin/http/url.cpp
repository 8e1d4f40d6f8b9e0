#include "proxy/admin/http/url.h"

#include <charconv>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

namespace dogear::admin {
namespace {

bool percent_decode(std::string& text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<uint8_t>(text[at]);
    if (byte == '%') {
      const char* digits = text.data() + at + 1;
      if (at + 2 >= text.size() || std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return false;
      at += 2;
    }
    decoded += static_cast<char>(byte);
  }
  text = std::move(decoded);
  return true;
}

}  // namespace

std::optional<Target> Target::parse(std::string_view text) {
  if (!text.starts_with('/')) return std::nullopt;
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(std::string(text.substr(1)), absl::MaxSplits('?', 1));
  Target target{.path = absl::StrSplit(parts.first, '/')};
  for (std::string& segment : target.path) {
    if (!percent_decode(segment)) return std::nullopt;
  }
  for (const auto field : absl::StrSplit(parts.second, '&', absl::SkipEmpty())) {
    std::pair<std::string, std::string> pair = absl::StrSplit(field, absl::MaxSplits('=', 1));
    if (!percent_decode(pair.first) || !percent_decode(pair.second)) return std::nullopt;
    target.query.insert(std::move(pair));
  }
  return target;
}

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const char byte : text) {
    const bool plain = absl::ascii_isalnum(byte) || byte == '-' || byte == '_';
    encoded += plain ? std::string(1, byte) : fmt::format("%{:02X}", static_cast<uint8_t>(byte));
  }
  return encoded;
}

}  // namespace dogear::admin
