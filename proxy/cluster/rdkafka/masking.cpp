#include "proxy/cluster/rdkafka/masking.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

namespace dogear::cluster {
namespace {

// Masking a shorter one would garble ordinary words, and so give it away.
constexpr size_t shortest_masked = 6;

struct Masks {
  std::mutex mutex;
  std::map<std::string, std::string> by_secret;
};

// Never destroyed, since librdkafka's threads may log while the process exits.
Masks& masks() {
  static auto* const all = new Masks;  // NOLINT(cppcoreguidelines-owning-memory)
  return *all;
}

// The user and password in a URL, or nothing.
std::string_view login_in(std::string_view property, std::string_view url) {
  if (!property.ends_with(".url")) return {};
  if (const size_t scheme = url.find("://"); scheme != std::string_view::npos) url.remove_prefix(scheme + 3);
  const size_t end = url.substr(0, url.find('/')).rfind('@');
  return end == std::string_view::npos ? std::string_view{} : url.substr(0, end);
}

}  // namespace

bool holds_a_secret(std::string_view property, std::string_view value) {
  constexpr std::array parts{
      "password", "passphrase", "secret", "key.pem", "jaas", "oauthbearer.config", "oauthbearer.extensions"};
  return !login_in(property, value).empty() ||
         std::ranges::any_of(parts, [&](const char* part) { return property.contains(part); });
}

void note_for_masking(std::string_view property, std::string_view value) {
  if (!property.contains("oauthbearer") || !holds_a_secret(property, value)) return;
  const std::string_view login = login_in(property, value);
  const std::string_view secret = login.empty() ? value : login;
  if (secret.size() < shortest_masked) return;
  const std::scoped_lock lock(masks().mutex);
  masks().by_secret.emplace(secret, secret_mask);
}

std::string masked_line(std::string_view message) {
  std::string line(message);
  const std::scoped_lock lock(masks().mutex);
  absl::StrReplaceAll(masks().by_secret, &line);
  std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
  return line;
}

}  // namespace dogear::cluster
