// What each role may do.
#pragma once

#include "proxy/admin/routes/api.h"

namespace dogear::admin {

// Both throw Refusal.
void check_rights(const Route& route, const Call& call);
void require_all_groups(const User& user);

// Takes the rows of groups that are not the user's out of an answer about many.
void hide_other_groups(const User& user, boost::json::object& answer);

}  // namespace dogear::admin
