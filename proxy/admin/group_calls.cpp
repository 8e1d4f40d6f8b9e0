#include "proxy/admin/group_calls.h"

#include <spdlog/spdlog.h>

#include "protocol/text.h"

namespace dogear::admin {

namespace json = boost::json;
using Refusal = shards::Moves::Refusal;

ApiError refusal(const GroupId& group, const Refusal& refusal) {
  using enum Refusal::Kind;
  const unsigned status = refusal.kind == not_found ? 404
                          : refusal.kind == not_now ? 409
                          : refusal.kind == invalid ? 400
                                                    : 503;
  return {status, fmt::format("group {}: {}", protocol::quoted(group.text), refusal.message)};
}

ApiError no_such_group(const GroupId& group) {
  return refusal(group, {Refusal::Kind::not_found, "there is no such group"});
}

json::object done(const Call& call, const shards::Moves::Outcome& outcome) {
  if (!outcome) throw refusal(call.group, outcome.error());
  spdlog::info("group {}: by an operator: {}", protocol::quoted(call.group.text), *outcome);
  return {{"group", json_text(call.group.text)}, {"result", json_text(*outcome)}};
}

shards::Moves moves(const Call& call) {
  return {call.errand, call.services.mirror, call.services.client, call.services.stopping};
}

}  // namespace dogear::admin
