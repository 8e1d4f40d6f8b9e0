// Takes a call of the API to the instances that must answer it. With the local log that is always this one.
#pragma once

#include "proxy/admin/routes/api.h"

namespace dogear::admin {

// Asks the instances that the route's Reach names, and merges their answers. Throws Refusal and std::runtime_error.
boost::json::object gather(const Route& route, const Call& call);

// Gathers one step of a call. The step has its own query and body, and the call's caller.
boost::json::object gather_step(const Route& route, const Call& call, const std::string& query,
                                const std::string& body);

// Gathers a step that belongs to no caller, such as one for a background task.
boost::json::object gather_background_step(const Route& route, const Services& services, const std::string& query);

// Asks every other live instance, whatever it owns. One that fails is logged and left out.
std::vector<boost::json::object> ask_other_instances(const Route& route, const Services& services,
                                                     const std::string& query);

// A call as the instance that it was passed on to receives it.
struct PassedCall {
  HttpRequest request;
  LogPartitions scope;

  static PassedCall decode(std::string_view bytes);
};

std::string encode_answer(unsigned status, const boost::json::object& body);

}  // namespace dogear::admin
