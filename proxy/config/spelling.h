#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dogear::config {

// "did you mean X?" with the known word that a slip of the hand could have turned into this one, or else `otherwise`.
std::string suggestion(std::string_view word, const std::vector<std::string>& known, std::string otherwise);

}  // namespace dogear::config
