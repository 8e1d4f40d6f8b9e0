#pragma once

#include "proxy/admin/access/settings.h"

namespace dogear::admin {

// Who has made an HTTP request, and what they may do.
struct User {
  std::string name;     // verified; empty if the port needs no authentication
  std::string via;      // token or sso
  std::string claimed;  // from the Dogear-User header; not verified
  std::string host;
  Role role = Role::admin;
  std::vector<std::string> groups{"*"};    // shell patterns
  std::vector<std::string> record_topics;  // shell patterns

  bool has_all_groups() const { return std::ranges::count(groups, "*") > 0; }
  bool has_group(const std::string& id) const;
  bool has_records_of(const std::string& topic) const;

  std::string text() const;  // how the history names this user
};

// The name of the token that --http-token-file or DOGEAR_HTTP_TOKEN gives.
constexpr std::string_view main_token = "(main)";

}  // namespace dogear::admin
