// What the routes that act on one group share.
#pragma once

#include "proxy/admin/api.h"
#include "proxy/shards/moves.h"

namespace dogear::admin {

ApiError refusal(const GroupId& group, const shards::Moves::Refusal& refusal);
ApiError no_such_group(const GroupId& group);

// Logs what was done to the call's group, and gives it as the answer.
boost::json::object done(const Call& call, const shards::Moves::Outcome& outcome);

shards::Moves moves(const Call& call);

// Runs `step` on the call's group, which must be local, exist and not be moving, and waits until that is durable.
template <class Step>
auto with_local_group(const Call& call, Step step) {
  return call.errand.run_durably(call.group, [&](groups::Turn& turn, groups::Group& group) {
    using Kind = shards::Moves::Refusal::Kind;
    if (!group.membership)
      throw refusal(group.id,
                    {Kind::not_found, "dogear coordinates no such group; if it is the cluster's, adopt it first"});
    if (group.move.phase != groups::Move::Phase::none)
      throw refusal(group.id, {Kind::not_now, "the group is moving; try again"});
    turn.caller.host = call.request.caller;
    return step(turn, group);
  });
}

}  // namespace dogear::admin
