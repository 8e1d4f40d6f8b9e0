// The types that the routes of the JSON API share. Each *_routes.cpp has a table of routes, which ../http_api.cpp
// searches. A call is checked (rights.h), answered by one or more instances (instances.h), audited (auditing.h), and
// then turned into a response by the route's `finish`.
#pragma once

#include <atomic>
#include <span>

#include <boost/json/object.hpp>

#include "proxy/admin/access/user.h"
#include "proxy/admin/http/http.h"
#include "proxy/admin/http/url.h"
#include "proxy/coordinator/coordinator.h"
#include "proxy/net/security.h"
#include "storage/local/local_log.h"

namespace dogear::faults {
class Faults;
class Snapshots;
}  // namespace dogear::faults

namespace dogear::peers {
struct Peers;
}

namespace dogear::relay {
class Relay;
}

namespace dogear::admin {

struct MetricsOptions {
  std::vector<std::string> groups{"*"};  // shell patterns
  size_t max_series = 100'000;           // with a group or a topic in their labels
};

// What the routes work on. All of it is used only while serving.
struct Services {
  coordinator::Coordinator& coordinator;
  MetricsOptions metrics;
  std::string log_topic;  // the replicated log's; other instances may use it even if this one does not
  relay::Relay* relay = nullptr;
  const Security* security = nullptr;
  std::atomic<size_t> brokers = 0;
  mutable std::atomic<size_t> waits = 0;  // calls that are in wait_until

  // Each is null unless it is turned on.
  faults::Faults* faults = nullptr;
  faults::Snapshots* snapshots = nullptr;

  // Of the two storage modes. An ephemeral instance has neither.
  storage::LocalLog* local_log = nullptr;
  const peers::Peers* peers = nullptr;
};

// One request, as a route sees it.
struct Call {
  const Services& services;
  const HttpRequest& request;
  const Target& target;
  GroupId group;
  coordinator::Job job;
  const User* user = nullptr;  // set only for `check`, `finish` and the `answer` of Reach::here

  std::string parameter(const std::string& name) const;  // empty if it is absent
  bool flag(const std::string& name) const;
  std::optional<GroupId> group_parameter() const;
};

struct Route {
  // Which instances answer it. A step is a part of another route: instances call it, and HTTP clients cannot.
  enum class Reach {
    here,               // the one that got the request
    owner,              // the owner of the group in the path, or else of the empty group id
    everywhere,         // each for the partitions that it owns; lists are then joined, and numbers added
    between_instances,  // a step that is answered like `everywhere`
    owner_step,         // a step that is answered like `owner`
  };

  std::string_view method;
  std::string_view path;  // "*" stands for a group id
  Reach reach;
  boost::json::object (*answer)(const Call&);  // throws Refusal

  // Makes the response from the answer, on the instance that was asked. Without it the response is the answer.
  HttpResponse (*finish)(const Call&, boost::json::object) = nullptr;

  // It changes nothing and may take long, so another instance's answer is not waited for once the caller has gone.
  bool only_waits = false;

  // Refuses what the user may not ask for, where the role and the group do not settle that.
  void (*check)(const Call&) = nullptr;

  // Instances that own no partition are asked too, after the owners. Their failures are ignored.
  bool includes_non_owners = false;

  bool is_step() const { return reach == Reach::between_instances || reach == Reach::owner_step; }
};

HttpResponse json_response(const boost::json::object& body, unsigned status = 200);

// A `finish` for an answer whose `groups` come from several instances.
HttpResponse sorted_by_group(const Call& call, boost::json::object answer);

// Logs what was done to the call's group, and returns it as the answer.
boost::json::object done(const Call& call, const std::string& result);

// A Refusal as an HTTP status, and back. Any other exception counts as a failure of the cluster or the log: 503.
unsigned status_of(const std::exception& error);
Refusal::Kind refusal_kind(unsigned status);

// JSON must be valid UTF-8, and a client's text need not be.
boost::json::value json_text(std::string_view text);
boost::json::value json_text_or_null(std::string_view text);

inline int64_t json_number(std::chrono::milliseconds time) { return time.count(); }
inline int64_t json_number(Timestamp time) { return time.time_since_epoch().count(); }
inline int64_t json_number(std::integral auto number) { return static_cast<int64_t>(number); }

template <class T>
boost::json::value or_null(const std::optional<T>& number) {
  return number ? boost::json::value(json_number(*number)) : boost::json::value();
}

std::span<const Route> status_routes();
std::span<const Route> group_routes();
std::span<const Route> move_routes();
std::span<const Route> lag_routes();
std::span<const Route> change_routes();
std::span<const Route> steering_routes();
std::span<const Route> policy_routes();
std::span<const Route> transfer_routes();
std::span<const Route> fault_routes();
std::span<const Route> wait_routes();
std::span<const Route> record_routes();
std::span<const Route> snapshot_routes();
std::span<const Route> audit_routes();

}  // namespace dogear::admin
