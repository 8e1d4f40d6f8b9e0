#pragma once

#include <optional>
#include <string>

#include "proxy/admin/http/http.h"

namespace dogear::admin {

// Decides who may use the API. Without a token that is whoever can reach loopback, which web pages can too.
struct Guard {
  std::string token;

  // Null if the request may go on.
  std::optional<std::pair<unsigned, std::string_view>> refusal(const HttpRequest& request) const;
};

}  // namespace dogear::admin
