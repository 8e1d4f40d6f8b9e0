// Reads JSON without building it in memory, where it can take 25 times its size.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace dogear::admin {

// A value, or the start or the end of an object or array. Its texts are valid during the visit.
struct JsonItem {
  enum class Kind { object, array, end, string, integer, null, other };

  Kind kind = Kind::null;
  size_t depth = 0;       // 0 is the document itself
  std::string_view key;   // empty in an array, and at an end
  std::string_view text;  // a string's content, or else how to show the value
};

struct JsonError {
  size_t position = 0;
  std::string cause;
};

// Allows comments and trailing commas, and 32 levels. Visits in order, up to the first error. `visit` may throw.
std::optional<JsonError> walk_json(std::string_view text, const std::function<void(const JsonItem&)>& visit);

}  // namespace dogear::admin
