#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dogear::config {

// "did you mean X?" if the word looks like a typo of one of the known words, or else `otherwise`.
std::string suggestion(std::string_view word, const std::vector<std::string>& known, std::string otherwise);

}  // namespace dogear::config
