// What a route of the JSON API is, and is given. routes.cpp lists the files that have them.
#pragma once

#include <span>
#include <stop_token>

#include <boost/json/object.hpp>

#include "proxy/admin/http.h"
#include "proxy/admin/url.h"
#include "proxy/shards/mirror.h"
#include "storage/local_log.h"

namespace dogear::relay {
struct Peers;
}

namespace dogear::admin {

// What the routes work on. All of it is used only while serving.
struct Services {
  shards::Shards& shards;
  shards::Mirror& mirror;
  cluster::Client& client;
  std::stop_token stopping;

  // One of the two is null.
  storage::LocalLog* local_log = nullptr;
  const relay::Peers* peers = nullptr;
};

// Thrown by a route that has no result.
class ApiError : public std::runtime_error {
 public:
  ApiError(unsigned code, const std::string& message) : std::runtime_error(message), status(code) {}

  unsigned status;
};

struct Call {
  const Services& services;
  const HttpRequest& request;
  const Target& target;
  GroupId group;
  shards::Errand errand;

  std::string parameter(const std::string& name) const;  // empty if it is absent
  bool flag(const std::string& name) const;
};

struct Route {
  // Which instances answer it.
  enum class Reach {
    here,
    owner,       // of the group in the path
    everywhere,  // each for the partitions that it owns; lists are then joined, and numbers added
  };

  std::string_view method;
  std::string_view path;  // "*" stands for a group id
  Reach reach;
  boost::json::object (*answer)(const Call&);

  // Makes the response from the answer, on the instance that was asked. Without it the response is the answer.
  HttpResponse (*finish)(const Call&, boost::json::object) = nullptr;
};

HttpResponse json_response(const boost::json::object& body, unsigned status = 200);

// JSON must be valid UTF-8, and a client's text need not be.
boost::json::value json_text(std::string_view text);
boost::json::value json_text_or_null(std::string_view text);

std::span<const Route> status_routes();
std::span<const Route> group_routes();

}  // namespace dogear::admin
