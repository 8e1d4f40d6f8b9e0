#include "proxy/relay/local/owner.h"

#include <absl/cleanup/cleanup.h>

#include "proxy/relay/local/adoption.h"

namespace dogear::relay {

using namespace groups;

namespace {

Task<Owner> try_to_adopt(Local& local, const GroupId& id) {
  absl::Cleanup give_up = [&] { local.shards.run(id, end_move); };
  const auto upstream = co_await prepare_adoption(local, id);
  if (!upstream && upstream.error() == Obstacle::no_clear_answer) co_return Owner(try_again);

  std::move(give_up).Cancel();
  local.run(id, [&](Turn& turn, Group& group) {
    if (upstream) return adopt(turn, group, *upstream);
    begin_relay(group);
    end_move(turn, group);
  });
  co_return upstream ? Owner() : Owner(local.shards, id);
}

}  // namespace

Owner::~Owner() {
  if (shards_ != nullptr) shards_->run(group_, [](Turn&, Group& group) { end_relay(group); });
}

Task<Owner> find_owner(Local& local, const GroupId& id, Intent intent, protocol::Operation operation) {
  constexpr int most_waits = 2;  // a handover that fails would otherwise be asked for again and again
  bool allowed = local.access.remembers(id, operation);
  for (int waits = 0; waits <= most_waits;) {
    const std::optional<Route> way = local.run(id, [&](Turn& turn, Group& group) -> std::optional<Route> {
      const bool may_adopt = !group.local() && intent == Intent::claim && local.shards.may_adopt(id);
      if (!allowed && !only_relays(group, intent, may_adopt)) return std::nullopt;
      return route(turn, group, intent, may_adopt);
    });
    if (!way) {
      if (const Error error = co_await local.access.check(id, operation); error != Error::none) co_return Owner(error);
      allowed = true;
    } else if (way == Route::wait) {
      ++waits;
      co_await local.park(id, wait_for_move);
    } else if (way == Route::upstream) {
      co_return Owner(local.shards, id);
    } else if (local.shards.log().health() == storage::Log::Health::failed) {
      if (way == Route::adopt) local.shards.run(id, end_move);
      local.forget_what_was_read();
      co_return Owner(try_again);
    } else {
      co_return way == Route::local ? Owner() : co_await try_to_adopt(local, id);
    }
  }
  co_return Owner(try_again);
}

}  // namespace dogear::relay
