// The files that are built into the binary: the web page, and the description of the API.
#pragma once

#include <optional>
#include <string_view>

namespace dogear::admin {

struct Asset {
  std::string_view content_type;
  std::string_view content;
};

// By its name in a URL. The page itself has the empty one.
std::optional<Asset> find_asset(std::string_view name);

}  // namespace dogear::admin
