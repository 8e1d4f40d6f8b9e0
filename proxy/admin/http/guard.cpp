#include "proxy/admin/http/guard.h"

#include <absl/strings/match.h>
#include <openssl/crypto.h>

namespace dogear::admin {
namespace {

std::string header(const HttpRequest& request, const std::string& name) {
  const auto found = request.headers.find(name);
  return found == request.headers.end() ? "" : found->second;
}

bool names_loopback(const std::string& host_header) {
  try {
    return is_loopback(Endpoint::parse(host_header, 80).host);
  } catch (const std::invalid_argument&) {
    return false;
  }
}

}  // namespace

std::optional<std::pair<unsigned, std::string_view>> Guard::refusal(const HttpRequest& request) const {
  // Browsers name the page that a request comes from, and only dogear's own has any business here.
  const std::string origin = header(request, "origin");
  const std::string host = header(request, "host");
  if (request.headers.contains("origin") && origin != "http://" + host && origin != "https://" + host)
    return {{403, "requests from other web pages are refused"}};
  if (token.empty()) {
    // A page that has rebound its own name to this address is its own origin, but does send that name.
    if (names_loopback(host)) return std::nullopt;
    return {{403, "without a token, the host must be given as localhost or a loopback address"}};
  }
  const std::string given = header(request, "authorization");
  constexpr size_t scheme = std::string_view("Bearer ").size();
  const bool matches = absl::StartsWithIgnoreCase(given, "Bearer ") && given.size() == scheme + token.size() &&
                       CRYPTO_memcmp(given.data() + scheme, token.data(), token.size()) == 0;
  if (matches) return std::nullopt;
  return {
      {401, "the token is missing or wrong; dogear's commands take it from DOGEAR_HTTP_TOKEN or --http-token-file"}};
}

}  // namespace dogear::admin
