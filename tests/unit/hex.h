#pragma once

#include <string>
#include <string_view>

namespace dogear::testing {

// Spaces between bytes are ignored.
inline std::string from_hex(std::string_view digits) {
  std::string bytes;
  while (!digits.empty()) {
    const bool space = digits.front() == ' ';
    if (!space) bytes += static_cast<char>(std::stoi(std::string(digits.substr(0, 2)), nullptr, 16));
    digits.remove_prefix(space ? 1 : 2);
  }
  return bytes;
}

inline std::string to_hex(std::string_view bytes) {
  constexpr std::string_view alphabet = "0123456789abcdef";
  std::string digits;
  for (const unsigned char byte : bytes) digits += {alphabet[byte >> 4], alphabet[byte & 15]};
  return digits;
}

}  // namespace dogear::testing
