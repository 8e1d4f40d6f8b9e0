// What the API says about groups. The field names are a promise to scripts.
#pragma once

#include <expected>

#include <boost/json/object.hpp>

#include "proxy/shards/moves.h"

namespace dogear::admin {

// JSON must be valid UTF-8, and a client's text need not be.
boost::json::value json_text(std::string_view text);
boost::json::value json_text_or_null(std::string_view text);

// Local groups, and those of the cluster's that it can list.
boost::json::object list_groups(shards::Shards& shards, cluster::Client& client);

std::expected<boost::json::object, shards::Moves::Refusal> describe_group(shards::Shards& shards,
                                                                          cluster::Client& client, const GroupId& id);

}  // namespace dogear::admin
