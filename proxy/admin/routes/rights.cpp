#include "proxy/admin/routes/rights.h"

#include <fmt/core.h>

namespace dogear::admin {
namespace {

constexpr auto operators_routes = std::to_array<std::string_view>(
    {"v1/groups/*/reset", "v1/groups/*/undo", "v1/groups/*/restore", "v1/groups/*/skip", "v1/groups/*/delete-offsets",
     "v1/groups/*/apply", "v1/groups/*/pause", "v1/groups/*/resume", "v1/groups/*/pause-partitions",
     "v1/groups/*/resume-partitions", "v1/groups/*/drain", "v1/groups/*/undrain", "v1/offsets/import"});

// Open to users who have only some groups: the answers name no group, or `hide_other_groups` can filter their rows.
constexpr auto filtered_routes =
    std::to_array<std::string_view>({"v1/me", "v1/status", "v1/activity", "v1/policies", "v1/retention", "v1/groups",
                                     "v1/lag", "v1/offsets", "v1/audit"});

// A new route that changes anything is for admins until it is listed in operators_routes.
Role role_for(const Route& route) {
  if (route.method == "GET" || route.path.ends_with("/wait")) return Role::read;
  return std::ranges::count(operators_routes, route.path) > 0 ? Role::operate : Role::admin;
}

std::string who_is(const User& user) {
  return fmt::format("{} {}", user.via == "token" ? "token" : "user", protocol::quoted(user.name));
}

}  // namespace

void require_all_groups(const User& user) {
  if (!user.has_all_groups())
    throw Refusal(Refusal::forbidden, fmt::format("this is about all groups, and {} is only for some", who_is(user)));
}

void check_rights(const Route& route, const Call& call) {
  const User& user = *call.user;
  if (const Role needed = role_for(route); user.role < needed) {
    throw Refusal(Refusal::forbidden, fmt::format("this needs the role {}, and {} has the role {}", name_of(needed),
                                                  who_is(user), name_of(user.role)));
  }
  const std::optional<GroupId> group = route.path.contains('*')            ? call.group
                                       : route.path == "v1/offsets/import" ? call.group_parameter()
                                                                           : std::nullopt;
  if (group && !user.has_group(group->text))
    throw Refusal(Refusal::forbidden, *group, fmt::format("it is not among the groups of {}", who_is(user)));
  if (!group && (route.method != "GET" || std::ranges::count(filtered_routes, route.path) == 0))
    require_all_groups(user);
  if (route.check != nullptr) route.check(call);
}

void hide_other_groups(const User& user, boost::json::object& answer) {
  if (user.has_all_groups()) return;
  const auto is_hidden = [&](const boost::json::value& row) {
    const boost::json::value* group = row.is_object() ? row.get_object().if_contains("group") : nullptr;
    return group != nullptr && (!group->is_string() || !user.has_group(std::string(group->get_string())));
  };
  for (auto& [name, value] : answer) {
    if (boost::json::array* rows = value.if_array())
      rows->erase(std::ranges::remove_if(*rows, is_hidden).begin(), rows->end());
  }
}

}  // namespace dogear::admin
