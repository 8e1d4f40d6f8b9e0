#include "proxy/net/digest.h"

#include <array>

#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "protocol/invariant.h"

namespace dogear {

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  invariant(RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(count)) == 1,
            "there is randomness");
  return bytes;
}

std::string hmac_sha256(std::string_view key, std::string_view text) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  const bool done =
      HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), reinterpret_cast<const unsigned char*>(text.data()),
           text.size(), digest.data(), &size) != nullptr;
  invariant(done, "OpenSSL has HMAC-SHA-256");
  return {digest.begin(), digest.begin() + size};
}

}  // namespace dogear
