#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dogear::admin {

// A request's target, percent-decoded. Boost.URL would fold the empty and the "." segment, which are valid group ids.
struct Target {
  std::vector<std::string> path;
  std::map<std::string, std::string> query;

  // Null if it is malformed.
  static std::optional<Target> parse(std::string_view text);
};

std::string percent_encode(std::string_view text);

}  // namespace dogear::admin
