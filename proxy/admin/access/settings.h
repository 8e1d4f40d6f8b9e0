// Who may use the HTTP API, as the configuration says.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace dogear::admin {

// In rising order: each role includes the rights of those before it.
enum class Role { read, operate, admin };

constexpr auto role_names = std::to_array<std::string_view>({"read", "operate", "admin"});

inline std::string_view name_of(Role role) { return role_names.at(std::to_underlying(role)); }

inline std::optional<Role> role_named(std::string_view name) {
  const auto* found = std::ranges::find(role_names, name);
  return found != role_names.end() ? std::optional{static_cast<Role>(found - role_names.begin())} : std::nullopt;
}

struct AccessSettings {
  struct Token {
    std::string file;
    std::optional<Role> role;
    std::vector<std::string> groups{"*"};  // shell patterns
    std::string secret;
  };

  std::map<std::string, Token> tokens;  // by name

  // Single sign-on.
  std::vector<std::string> sso_proxies;  // addresses or networks
  std::string sso_user_header = "X-Forwarded-User";
  std::string sso_role_header = "X-Dogear-Role";

  std::vector<std::string> record_topics;  // shell patterns; the operate role may see and copy their records
};

}  // namespace dogear::admin
