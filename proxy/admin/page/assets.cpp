#include "proxy/admin/page/assets.h"

#include <array>

namespace dogear::admin {
namespace {

using namespace std::string_view_literals;

struct File {
  std::string_view name;
  Asset asset;
};

constexpr std::array files{
#include "embedded_files.inc"
};

}  // namespace

std::optional<Asset> find_asset(std::string_view name) {
  const std::string_view wanted = name.empty() ? "index.html" : name;
  for (const File& file : files) {
    if (file.name == wanted) return file.asset;
  }
  return std::nullopt;
}

}  // namespace dogear::admin
