#include "proxy/cli/commands/command.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/config/time_text.h"

namespace dogear::cli {

int64_t Arguments::number(const std::string& name) const {
  int64_t value = 0;
  if (absl::SimpleAtoi(at(name), &value)) return value;
  throw std::invalid_argument(fmt::format("{}: {} is not a whole number", name, protocol::quoted(at(name))));
}

int64_t since_ms(const Arguments& given) {
  using namespace config;
  if (!given.has("--since")) return 0;
  const std::string& text = given.at("--since");
  const Moment now = std::chrono::floor<Milliseconds>(std::chrono::system_clock::now());
  // A duration has a unit at its end, and no colon.
  const bool is_duration =
      !text.empty() && absl::ascii_isalpha(text.back()) && !text.contains(':') && !text.ends_with("ago");
  return std::max<int64_t>(
      (is_duration ? now - parse_duration(text) : parse_time(text, now)).time_since_epoch().count(), 0);
}

}  // namespace dogear::cli
