#include "protocol/text.h"

#include <algorithm>
#include <cstring>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>

namespace dogear::protocol {
namespace {

constexpr char32_t replacement = 0xFFFD;

// Takes one code point from the front. Like Java, it replaces the longest prefix that could have begun one.
char32_t take_code_point(std::string_view& text) {
  const auto lead = static_cast<uint8_t>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  if (lead < 0xC2 || lead > 0xF4) return replacement;

  const int following = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
  uint8_t lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  uint8_t highest = lead == 0xF4 ? 0x8F : 0xBF;
  char32_t point = lead & (0x3F >> following);
  for (int i = 0; i < following; ++i) {
    const auto next = static_cast<uint8_t>(text.empty() ? 0 : text.front());
    if (next < lowest || next > highest) return replacement;
    text.remove_prefix(1);
    point = point << 6 | (next & 0x3F);
    lowest = 0x80;
    highest = 0xBF;
  }
  return point >= 0xD800 && point <= 0xDFFF ? replacement : point;
}

// Drops ASCII from the front, eight bytes at a time, since nearly all text is that. Gives the number of bytes.
size_t skip_ascii(std::string_view& text) {
  const char* const start = text.data();
  const size_t size = text.size();
  size_t skipped = 0;
  for (uint64_t word = 0; skipped + sizeof word <= size; skipped += sizeof word) {
    std::memcpy(&word, start + skipped, sizeof word);
    if ((word & 0x8080'8080'8080'8080) != 0) break;
  }
  text.remove_prefix(skipped);
  return skipped;
}

void each_utf16_unit(std::string_view text, auto visit) {
  while (!text.empty()) {
    const char32_t point = take_code_point(text);
    if (point < 0x10000) {
      visit(point);
    } else {
      visit(0xD800 + ((point - 0x10000) >> 10));
      visit(0xDC00 + (point & 0x3FF));
    }
  }
}

}  // namespace

size_t java_length(std::string_view text) {
  size_t length = skip_ascii(text);
  each_utf16_unit(text, [&](uint32_t) { ++length; });
  return length;
}

int32_t java_hash(std::string_view text) {
  uint32_t hash = 0;
  each_utf16_unit(text, [&](uint32_t unit) { hash = 31 * hash + unit; });
  return static_cast<int32_t>(hash);
}

std::string_view java_prefix(std::string_view text, size_t length) {
  for (std::string_view rest = text; !rest.empty();) {
    const size_t whole = text.size() - rest.size();
    const size_t units = take_code_point(rest) < 0x10000 ? 1 : 2;
    if (units > length) return text.substr(0, whole);
    length -= units;
  }
  return text;
}

std::string valid_utf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const std::string_view from = text;
    valid += take_code_point(text) == replacement ? "\uFFFD" : from.substr(0, from.size() - text.size());
  }
  return valid;
}

bool is_utf8(std::string_view text) {
  skip_ascii(text);
  while (!text.empty()) {
    const std::string_view from = text;
    if (take_code_point(text) == replacement && !from.starts_with("\uFFFD")) return false;
  }
  return true;
}

std::string_view utf8_prefix(std::string_view text, size_t bytes) {
  while (bytes > 0 && bytes < text.size() && (static_cast<uint8_t>(text[bytes]) & 0xC0) == 0x80) --bytes;
  return text.substr(0, bytes);
}

std::string quoted(std::string_view text) { return fmt::format("{:?}", text); }

std::string printable(std::string_view text) {
  std::string unquoted(text);
  std::erase_if(unquoted, [](char c) { return c == '"' || c == '\\'; });
  const bool plain = quoted(unquoted).size() == unquoted.size() + 2;
  return plain ? std::string(text) : quoted(text);
}

std::string quoted_start(std::string_view text) {
  const std::string_view start = utf8_prefix(text, 1000);
  return quoted(start) + (start.size() < text.size() ? "..." : "");
}

bool is_topic_name(std::string_view text) {
  const auto legal = [](char one) { return absl::ascii_isalnum(one) || one == '.' || one == '_' || one == '-'; };
  return !text.empty() && text.size() <= max_topic_name_size && std::ranges::all_of(text, legal);
}

std::string to_base64(const Uuid& id) { return absl::WebSafeBase64Escape({id.bytes.data(), id.bytes.size()}); }

std::string to_hex(const Uuid& id) {
  std::string text = absl::BytesToHexString({id.bytes.data(), id.bytes.size()});
  for (const size_t at : {20, 16, 12, 8}) text.insert(at, "-");
  return text;
}

}  // namespace dogear::protocol
