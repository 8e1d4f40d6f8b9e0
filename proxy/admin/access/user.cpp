#include "proxy/admin/access/user.h"

#include <fnmatch.h>

#include <fmt/core.h>

namespace dogear::admin {
namespace {

bool matches_any(const std::vector<std::string>& patterns, const std::string& text) {
  return !text.contains('\0') && std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
  });
}

}  // namespace

bool User::has_group(const std::string& id) const { return has_all_groups() || matches_any(groups, id); }

bool User::has_records_of(const std::string& topic) const {
  return role == Role::admin || matches_any(record_topics, topic);
}

std::string User::text() const {
  std::string place = claimed.empty() ? host : fmt::format("{} at {}", claimed, host);
  if (name.empty() || (via == "token" && name == main_token)) return place;
  return fmt::format("{}, {} {}", place, via == "token" ? "with token" : "logged in as", name);
}

}  // namespace dogear::admin
