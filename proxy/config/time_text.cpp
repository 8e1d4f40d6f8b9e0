#include "proxy/config/time_text.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <stdexcept>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include "protocol/text.h"

namespace dogear::config {
namespace {

using namespace std::chrono_literals;

struct Unit {
  absl::string_view name;
  Milliseconds size;
};

constexpr std::array<Unit, 6> short_units{{{"w", 7 * 24h}, {"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}}};
constexpr std::array<Unit, 2> iso_date_units{{{"W", 7 * 24h}, {"D", 24h}}};  // months and years have no fixed length
constexpr std::array<Unit, 3> iso_time_units{{{"H", 1h}, {"M", 1min}, {"S", 1s}}};

constexpr Milliseconds max_duration = 1000 * 365 * 24h;
constexpr int64_t min_epoch_ms = 100'000'000'000;      // 1973; anything less is far more likely to be seconds
constexpr int64_t max_epoch_ms = 253'402'300'799'999;  // the end of 9999

absl::string_view take_while(absl::string_view& text, bool (*wanted)(unsigned char)) {
  const absl::string_view taken = text.substr(0, std::ranges::find_if_not(text, wanted) - text.begin());
  text = absl::StripLeadingAsciiWhitespace(text.substr(taken.size()));
  return taken;
}

// Adds up numbers with units, largest first. Abseil reads each number exactly, but knows neither days nor ISO 8601.
std::optional<absl::Duration> sum_of(absl::string_view text, std::span<const Unit> units) {
  absl::Duration sum;
  while (!text.empty()) {
    const std::string number(take_while(text, [](unsigned char c) { return absl::ascii_isdigit(c) || c == '.'; }));
    const auto unit = std::ranges::find(units, take_while(text, absl::ascii_isalpha), &Unit::name);
    absl::Duration count;
    if (unit == units.end() || !absl::ParseDuration(number + "ms", &count)) return std::nullopt;
    sum += count * unit->size.count();
    units = {unit + 1, units.end()};
  }
  return sum;
}

std::optional<absl::Duration> iso_duration(const std::string& text) {
  if (text == "P" || text.ends_with('T')) return std::nullopt;
  const size_t time_at = std::min(text.find('T'), text.size());
  const auto date = sum_of(text.substr(1, time_at - 1), iso_date_units);
  const auto time = sum_of(text.substr(std::min(time_at + 1, text.size())), iso_time_units);
  return date && time ? std::optional(*date + *time) : std::nullopt;
}

std::optional<int64_t> calendar_time(const std::string& text) {
  for (const char* date : {"%E4Y-%m-%d%ET", "%E4Y-%m-%d "}) {
    for (const char* rest : {"%H:%M:%E*S", "%H:%M:%E*S %Ez", "%H:%M", "%H:%M %Ez"}) {
      absl::Time time;
      if (absl::ParseTime(std::string(date) + rest, text, &time, nullptr)) return absl::ToUnixMillis(time);
    }
  }
  absl::Time midnight;
  return absl::ParseTime("%E4Y-%m-%d", text, &midnight, nullptr) ? std::optional(absl::ToUnixMillis(midnight))
                                                                 : std::nullopt;
}

// From the largest unit that it fills, through at most `count` units.
std::string in_units(Milliseconds duration, size_t count) {
  std::string text;
  for (const Unit& unit : std::span(short_units).subspan(1)) {
    if (duration >= unit.size) text += fmt::format(" {}{}", duration / unit.size, std::string(unit.name));
    duration %= unit.size;
    if (!text.empty() && --count == 0) break;
  }
  return text.empty() ? "0s" : text.substr(1);
}

}  // namespace

Milliseconds parse_duration(const std::string& text) {
  const std::string trimmed(absl::StripAsciiWhitespace(text));
  const std::string upper = absl::AsciiStrToUpper(trimmed);
  const auto duration = upper.starts_with('P') ? iso_duration(upper) : sum_of(trimmed, short_units);
  if (trimmed.empty() || !duration) {
    throw std::invalid_argument(
        fmt::format("{} is not a duration such as 90s, 15m, 2h, 7d, PT1H30M or P2D", protocol::quoted(text)));
  }
  if (*duration > absl::FromChrono(max_duration))
    throw std::invalid_argument(fmt::format("{} is more than 1,000 years", protocol::quoted(text)));
  return absl::ToChronoMilliseconds(*duration);
}

Moment parse_time(const std::string& text, Moment now) {
  const auto refusal = [&](const char* cause) { return std::invalid_argument(protocol::quoted(text) + " " + cause); };
  absl::string_view trimmed = absl::StripAsciiWhitespace(text);
  std::optional<int64_t> time;
  if (absl::ConsumeSuffix(&trimmed, " ago")) {
    time = (now - parse_duration(std::string(trimmed))).time_since_epoch().count();
  } else if (int64_t number = 0; absl::SimpleAtoi(trimmed, &number)) {
    if (number > 0 && number < min_epoch_ms) throw refusal("is too small for epoch milliseconds; for seconds, add 000");
    time = number;
  } else {
    time = calendar_time(text);
  }
  if (!time) throw refusal(R"(is not a time such as 2026-12-25T10:00:00.000, 2026-12-25T11:00:00+01:00 or "10m ago")");
  if (*time < 0 || *time > max_epoch_ms) throw refusal("is not between the years 1970 and 9999");
  return Moment(Milliseconds(*time));
}

std::string exact_time(Moment time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixMillis(time.time_since_epoch().count()),
                          absl::UTCTimeZone());
}

std::string exact_duration(Milliseconds duration) { return in_units(duration, short_units.size()); }

std::string rough_duration(Milliseconds duration) {
  return in_units(duration < 1s ? duration : std::chrono::floor<std::chrono::seconds>(duration), 2);
}

}  // namespace dogear::config
