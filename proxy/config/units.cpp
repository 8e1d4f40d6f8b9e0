#include "proxy/config/units.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <stdexcept>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/config/time_text.h"

namespace dogear::config {
namespace {

using namespace std::chrono_literals;

constexpr auto time_endings = std::to_array<std::pair<std::string_view, Milliseconds>>(
    {{"ms", 1ms}, {"seconds", 1s}, {"minutes", 1min}, {"days", 24h}});

constexpr auto size_units = std::to_array<std::pair<const char*, int64_t>>({
    {"TiB", int64_t{1} << 40},
    {"GiB", 1 << 30},
    {"MiB", 1 << 20},
    {"KiB", 1 << 10},
    {"TB", 1'000'000'000'000},
    {"GB", 1'000'000'000},
    {"MB", 1'000'000},
    {"kB", 1000},
    {"B", 1},
});

std::string_view ending_of(std::string_view name) { return name.substr(name.find_last_of("._-") + 1); }
bool is_size(std::string_view name) { return name.contains("bytes") && !name.ends_with("kbytes"); }

// Zero if the setting is not a time.
Milliseconds time_unit_of(std::string_view name) {
  const auto* found = std::ranges::find(time_endings, ending_of(name), [](const auto& one) { return one.first; });
  return found == time_endings.end() ? 0ms : found->second;
}

bool has_unit(std::string_view name, std::string_view text) {
  return (is_size(name) || time_unit_of(name) > 0ms) && !text.starts_with("0x") &&
         std::ranges::any_of(text, absl::ascii_isalpha);
}

// A bare K, M or G is refused, since tools disagree about it.
int64_t parse_size(const std::string& text) {
  const absl::string_view trimmed = absl::StripAsciiWhitespace(text);
  const absl::string_view digits = trimmed.substr(0, trimmed.find_first_not_of("0123456789."));
  const absl::string_view unit = absl::StripAsciiWhitespace(trimmed.substr(digits.size()));
  for (const auto& [name, bytes] : size_units) {
    double count = 0;
    if (!absl::EqualsIgnoreCase(unit, name) || !absl::SimpleAtod(digits, &count)) continue;
    const double size = count * static_cast<double>(bytes);
    if (size < 0x1p62) return std::llround(size);
  }
  throw std::invalid_argument(
      fmt::format("{} is not a size such as 4096, 512KiB, 64MiB or 1.5GB", protocol::quoted(text)));
}

}  // namespace

int64_t parse_number(std::string_view text, int64_t lowest, int64_t highest) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size() || number < lowest || number > highest) {
    throw std::invalid_argument(
        fmt::format("{} is not a whole number from {} to {}", protocol::quoted(text), lowest, highest));
  }
  return number;
}

int64_t parse_amount(std::string_view name, std::string_view text, int64_t lowest, int64_t highest) {
  if (!has_unit(name, text)) return parse_number(text, lowest, highest);
  int64_t amount = 0;
  if (const Milliseconds unit = time_unit_of(name); unit > 0ms) {
    const Milliseconds time = parse_duration(std::string(text));
    if (time % unit != 0ms) {
      throw std::invalid_argument(
          fmt::format("{} is not a whole number of {}", protocol::quoted(text), ending_of(name)));
    }
    amount = time / unit;
  } else {
    amount = parse_size(std::string(text));
  }
  if (amount >= lowest && amount <= highest) return amount;
  throw std::invalid_argument(fmt::format("{} is not from {} to {}", protocol::quoted(text), amount_text(name, lowest),
                                          amount_text(name, highest)));
}

std::string without_unit(std::string_view name, const std::string& text) {
  return has_unit(name, text) ? std::to_string(parse_amount(name, text, 0, std::numeric_limits<int32_t>::max())) : text;
}

std::string amount_text(std::string_view name, int64_t amount) {
  if (const Milliseconds unit = time_unit_of(name); unit > 0ms) return exact_duration(amount * unit);
  for (const auto& [unit, bytes] : size_units) {
    if (is_size(name) && bytes > 1 && amount > 0 && amount % bytes == 0)
      return fmt::format("{}{}", amount / bytes, unit);
  }
  return std::to_string(amount);
}

}  // namespace dogear::config
