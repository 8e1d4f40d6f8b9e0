#pragma once

#include <expected>
#include <memory>
#include <mutex>

#include "proxy/admin/access/user.h"
#include "proxy/admin/http/http.h"

namespace dogear::admin {

// Authenticates HTTP requests. With no token and no single sign-on, whoever can reach loopback is an admin.
// Thread-safe.
class Guard {
 public:
  // `token` is the main one, or empty. Requests that are under way keep the rights that they had.
  void configure(const std::string& token, AccessSettings settings);

  // The error is an HTTP status and its reason.
  using Outcome = std::expected<User, std::pair<unsigned, std::string>>;
  Outcome identify(const HttpRequest& request) const;

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const AccessSettings> settings_;
};

}  // namespace dogear::admin
