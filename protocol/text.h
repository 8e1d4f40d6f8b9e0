// Measuring, checking and quoting text. Kafka measures and hashes it as Java does, in UTF-16 units.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "protocol/types.h"

namespace dogear::protocol {

// Java's String.length() and String.hashCode() of this UTF-8 text. A malformed sequence counts as U+FFFD.
size_t java_length(std::string_view text);
int32_t java_hash(std::string_view text);

// The longest start of the text that has at most this Java length, and whole characters.
std::string_view java_prefix(std::string_view text, size_t length);

// The text with U+FFFD in place of each malformed sequence.
std::string valid_utf8(std::string_view text);

bool is_utf8(std::string_view text);

// The longest start of UTF-8 text that has at most that many bytes, and whole characters.
std::string_view utf8_prefix(std::string_view text, size_t bytes);

// A user's text in double quotes, escaped so that it cannot forge a log line or drive a terminal.
std::string quoted(std::string_view text);

// Quotes only the first 1,000 bytes, for text that is repeated often or must fit a reply.
std::string quoted_start(std::string_view text);

// The text as it is if that does no harm, and otherwise quoted.
std::string printable(std::string_view text);

constexpr size_t max_topic_name_size = 249;

// Up to 249 letters, digits, dots, underscores and dashes.
bool is_topic_name(std::string_view text);

// Kafka prints a uuid in base64, and Java's UUID class in hex.
std::string to_base64(const Uuid& id);
std::string to_hex(const Uuid& id);

}  // namespace dogear::protocol
