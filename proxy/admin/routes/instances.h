// Takes a call of the API to the instances that must answer it. With the local log that is always this one.
#pragma once

#include "proxy/admin/routes/api.h"

namespace dogear::admin {

// Throws Refusal and std::runtime_error.
boost::json::object gather(const Route& route, const Call& call);

// For a route that takes several steps: the same with another query and body, on behalf of the same caller.
boost::json::object gather_anew(const Route& route, const Call& call, const std::string& query,
                                const std::string& body);

// The same for a step that no caller has asked for.
boost::json::object gather_for_dogear(const Route& route, const Services& services, const std::string& query);

// The same of every other instance that is alive, whatever it owns. One that fails is logged and left out.
std::vector<boost::json::object> ask_other_instances(const Route& route, const Services& services,
                                                     const std::string& query);

// The other end: a call as another instance has passed it on.
struct PassedCall {
  HttpRequest request;
  LogPartitions scope;

  static PassedCall decode(std::string_view bytes);
};

std::string encode_answer(unsigned status, const boost::json::object& body);

}  // namespace dogear::admin
