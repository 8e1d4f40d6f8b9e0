// Numbers in settings. Each function throws std::invalid_argument, showing what it takes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace dogear::config {

int64_t parse_number(std::string_view text, int64_t lowest, int64_t highest);

// A number in the unit that ends the setting's name, such as "_ms", ".minutes" or "-bytes". The text is a bare number
// in that unit, or has one of its own: 30s, 7d, 64MiB.
int64_t parse_amount(std::string_view name, std::string_view text, int64_t lowest, int64_t highest);

// Turns text such as 30s into a bare number, for a Kafka property that is checked elsewhere. Other text stays as it is.
std::string without_unit(std::string_view name, const std::string& text);

// The reverse of `parse_amount`, with the largest unit that is exact.
std::string amount_text(std::string_view name, int64_t amount);

}  // namespace dogear::config
