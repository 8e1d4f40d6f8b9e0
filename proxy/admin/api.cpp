#include "proxy/admin/api.h"

#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "protocol/text.h"

namespace dogear::admin {

namespace json = boost::json;

std::string Call::parameter(const std::string& name) const {
  const auto found = target.query.find(name);
  return found == target.query.end() ? "" : found->second;
}

bool Call::flag(const std::string& name) const { return parameter(name) == "true"; }

HttpResponse json_response(const json::object& body, unsigned status) {
  return {status, json::serialize(body) + "\n", "application/json"};
}

json::value json_text(std::string_view text) { return json::string(protocol::valid_utf8(text)); }

json::value json_text_or_null(std::string_view text) { return text.empty() ? json::value() : json_text(text); }

}  // namespace dogear::admin
