#include "proxy/admin/routes/api.h"

#include <boost/json/serialize.hpp>
#include <spdlog/spdlog.h>

#include "protocol/text.h"

namespace dogear::admin {

namespace json = boost::json;

namespace {

using StatusOfKind = std::pair<Refusal::Kind, unsigned>;
constexpr auto refusal_statuses = std::to_array<StatusOfKind>({{Refusal::invalid, 400},
                                                               {Refusal::forbidden, 403},
                                                               {Refusal::not_found, 404},
                                                               {Refusal::wrong_method, 405},
                                                               {Refusal::timed_out, 408},
                                                               {Refusal::not_now, 409},
                                                               {Refusal::unavailable, 503}});

}  // namespace

std::string Call::parameter(const std::string& name) const {
  const auto found = target.query.find(name);
  return found == target.query.end() ? "" : found->second;
}

bool Call::flag(const std::string& name) const { return parameter(name) == "true"; }

std::optional<GroupId> Call::group_parameter() const {
  return target.query.contains("group") ? std::optional{GroupId{parameter("group")}} : std::nullopt;
}

HttpResponse json_response(const json::object& body, unsigned status) {
  return {status, json::serialize(body) + "\n", "application/json"};
}

HttpResponse sorted_by_group(const Call& /*call*/, json::object answer) {
  std::ranges::sort(answer["groups"].as_array(), {},
                    [](const json::value& row) { return std::string_view(row.at("group").as_string()); });
  return json_response(answer);
}

json::object done(const Call& call, const std::string& result) {
  spdlog::info("group {}: by an operator: {}", protocol::quoted(call.group.text), result);
  return {{"group", json_text(call.group.text)}, {"result", json_text(result)}};
}

unsigned status_of(const std::exception& error) {
  const auto* refusal = dynamic_cast<const Refusal*>(&error);
  return std::ranges::find(refusal_statuses, refusal != nullptr ? refusal->kind : Refusal::unavailable,
                           &StatusOfKind::first)
      ->second;
}

Refusal::Kind refusal_kind(unsigned status) {
  const auto* found = std::ranges::find(refusal_statuses, status, &StatusOfKind::second);
  return found != refusal_statuses.end() ? found->first : Refusal::unavailable;
}

json::value json_text(std::string_view text) { return json::string(protocol::valid_utf8(text)); }

json::value json_text_or_null(std::string_view text) { return text.empty() ? json::value() : json_text(text); }

}  // namespace dogear::admin
