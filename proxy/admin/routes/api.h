// What a route of the JSON API is, and is given. ../http_api.cpp lists the files that have them.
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
  std::string log_topic;  // of replicated storage, which other instances may be using whatever this one does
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

struct Call {
  const Services& services;
  const HttpRequest& request;
  const Target& target;
  GroupId group;
  coordinator::Job job;
  const User* user = nullptr;  // only on the instance that was asked, and there for `check`, `finish` and Reach::here

  std::string parameter(const std::string& name) const;  // empty if it is absent
  bool flag(const std::string& name) const;
  std::optional<GroupId> group_parameter() const;
};

struct Route {
  // Which instances answer it.
  enum class Reach {
    here,
    owner,              // of the group in the path, or else of the empty group id
    everywhere,         // each for the partitions that it owns; lists are then joined, and numbers added
    between_instances,  // the same, as a step of another route; not for callers
    owner_step,         // such a step, for the owner alone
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
  bool reaches_all = false;
};

HttpResponse json_response(const boost::json::object& body, unsigned status = 200);

// For an answer whose `groups` come from several instances.
HttpResponse sorted_by_group(const Call& call, boost::json::object answer);
// Logs what was done to the call's group, and gives it as the answer.
boost::json::object done(const Call& call, const std::string& result);

// A Refusal as an HTTP status, and back. Any other failure is of the cluster or the log.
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
