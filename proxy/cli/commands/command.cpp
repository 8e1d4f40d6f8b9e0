#include "proxy/cli/commands/command.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include "protocol/text.h"

namespace dogear::cli {

int64_t Arguments::number(const std::string& name) const {
  int64_t value = 0;
  if (absl::SimpleAtoi(at(name), &value)) return value;
  throw std::invalid_argument(fmt::format("{}: {} is not a whole number", name, protocol::quoted(at(name))));
}

}  // namespace dogear::cli
