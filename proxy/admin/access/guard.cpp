#include "proxy/admin/access/guard.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <openssl/crypto.h>

#include "protocol/text.h"

namespace dogear::admin {
namespace {

std::string header(const HttpRequest& request, const std::string& name) {
  const auto found = request.headers.find(absl::AsciiStrToLower(name));
  return found == request.headers.end() ? "" : found->second;
}

bool names_loopback(const std::string& host_header) {
  try {
    return is_loopback(Endpoint::parse(host_header, 80).host);
  } catch (const std::invalid_argument&) {
    return false;
  }
}

constexpr size_t longest_name = 200;

Guard::Outcome refused(unsigned status, std::string reason) {
  return std::unexpected(std::pair{status, std::move(reason)});
}

bool has_bearer_token(const std::string& authorization, const std::string& secret) {
  constexpr size_t scheme = std::string_view("Bearer ").size();
  return absl::StartsWithIgnoreCase(authorization, "Bearer ") && authorization.size() == scheme + secret.size() &&
         CRYPTO_memcmp(authorization.data() + scheme, secret.data(), secret.size()) == 0;
}

// The role header may be a list with other words in it, such as the user's groups. The highest role counts.
Guard::Outcome identify_by_sso(const HttpRequest& request, const AccessSettings& settings, User user) {
  std::optional<Role> highest;
  for (const std::string roles = header(request, settings.sso_role_header);
       const absl::string_view word : absl::StrSplit(roles, ','))
    highest = std::max(highest, role_named(std::string(absl::StripAsciiWhitespace(word))));
  if (!highest)
    return refused(403, fmt::format("the proxy has not put read, operate or admin into {}", settings.sso_role_header));
  user.name = protocol::utf8_prefix(header(request, settings.sso_user_header), longest_name);
  user.via = "sso";
  user.role = *highest;
  return user;
}

}  // namespace

void Guard::configure(const std::string& token, AccessSettings settings) {
  if (!token.empty()) settings.tokens[std::string(main_token)] = {.role = Role::admin, .secret = token};
  const std::scoped_lock lock(mutex_);
  settings_ = std::make_shared<const AccessSettings>(std::move(settings));
}

Guard::Outcome Guard::identify(const HttpRequest& request) const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const AccessSettings> settings = settings_;
  lock.unlock();

  // Browsers send the origin of the page that makes a request. Only dogear's own page may use the API.
  const std::string origin = header(request, "origin");
  const std::string host = header(request, "host");
  if (request.headers.contains("origin") && origin != "http://" + host && origin != "https://" + host)
    return refused(403, "requests from other web pages are refused");
  User user{.claimed = std::string(protocol::utf8_prefix(header(request, "dogear-user"), longest_name)),
            .host = request.client_host,
            .record_topics = settings->record_topics};
  if (settings->tokens.empty() && settings->sso_proxies.empty()) {
    // After DNS rebinding a foreign page passes the origin check, but its Host header still has its own name.
    if (names_loopback(host)) return user;
    return refused(403, "without a token, the host must be given as localhost or a loopback address");
  }

  for (const std::string authorization = header(request, "authorization");
       const auto& [name, token] : settings->tokens) {
    if (!has_bearer_token(authorization, token.secret)) continue;
    user.name = name;
    user.via = "token";
    user.role = token.role.value();
    user.groups = token.groups;
    return user;
  }
  const auto is_sender = [&](const std::string& range) { return AddressRange::parse(range).has(request.peer_host); };
  if (!header(request, settings->sso_user_header).empty() && std::ranges::any_of(settings->sso_proxies, is_sender))
    return identify_by_sso(request, *settings, std::move(user));
  return refused(
      401, "the token is missing or wrong; dogear's commands take it from DOGEAR_HTTP_TOKEN or --http-token-file");
}

}  // namespace dogear::admin
