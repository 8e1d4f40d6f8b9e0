#pragma once

#include <string>
#include <string_view>

namespace dogear::admin {

// A file's text without its byte order mark. UTF-16 is decoded into `buffer`. Throws std::invalid_argument.
std::string_view as_utf8(std::string_view text, std::string& buffer);

}  // namespace dogear::admin
