#pragma once

#include <string>
#include <string_view>

namespace dogear {

std::string random_bytes(size_t count);  // cryptographically secure
std::string hmac_sha256(std::string_view key, std::string_view text);

}  // namespace dogear
