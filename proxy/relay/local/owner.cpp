#include "proxy/relay/local/owner.h"

#include <absl/cleanup/cleanup.h>

#include "proxy/groups/broker_outage.h"
#include "proxy/relay/local/adoption.h"

namespace dogear::relay {

using namespace groups;
using namespace std::chrono_literals;

namespace {

Task<Owner> try_to_adopt(Local& local, const GroupId& id) {
  absl::Cleanup give_up = [&] { local.errand.run_if_here(id, end_move); };
  const auto upstream = co_await prepare_adoption(local, id);
  if (!upstream && upstream.error() == Obstacle::no_clear_answer) co_return Owner(try_again);

  std::move(give_up).Cancel();
  local.run(id, [&](Turn& turn, Group& group) {
    note_coordinator(turn, group, local.probes.upstream.broker());
    if (upstream) return adopt(turn, group, *upstream);
    begin_relay(group);
    end_move(turn, group);
  });
  co_return upstream ? Owner() : Owner(local.errand, id);
}

// Gives the Owner of a request for which `begin_relay` has been called.
Task<Owner> relay(Local& local, const GroupId& id, size_t mark) {
  Owner upstream(local.errand, id);
  if (co_await local.wait_for_log(local.errand.relay_after(id))) co_return upstream;
  local.forget_reads_since(mark);
  co_return Owner(try_again);
}

// A stale member's heartbeat on its way upstream would keep the group from being adopted, and so send this join after
// it.
Task<> let_strays_return(Local& local, const GroupId& id) {
  const auto has_strays = [&](Turn&, Group& group) {
    return group.move.relayed > 0 && group.move.visitors.empty() &&
           !only_relays(group, Intent::claim, local.shards.may_adopt(id));
  };
  for (int tries = 0; tries < 100 && local.run(id, has_strays); ++tries) co_await local.loop.sleep(5ms);
}

}  // namespace

Owner::~Owner() {
  if (errand_ != nullptr) errand_->run_if_here(group_, [](Turn&, Group& group) { end_relay(group); });
}

Task<Owner> find_owner(Local& local, const GroupId& id, Intent intent, protocol::Operation operation) {
  constexpr int most_waits = 2;  // a handover that fails would otherwise be asked for again and again
  bool allowed = local.access.remembers(id, operation);
  const size_t mark = local.reads();
  if (!allowed) local.brokers.watch(local.probes.upstream.broker());  // so at least once in a verdict's life
  bool patient = intent == Intent::claim;
  for (int waits = 0; waits <= most_waits;) {
    bool strays = false;
    const std::optional<Route> way = local.run(id, [&](Turn& turn, Group& group) -> std::optional<Route> {
      const bool may_adopt = !group.local() && intent == Intent::claim && local.shards.may_adopt(id);
      strays = patient && may_adopt && group.move.relayed > 0;
      if (strays || (!allowed && !only_relays(group, intent, may_adopt))) return std::nullopt;
      if (group.local()) note_coordinator(turn, group, local.probes.upstream.broker());
      return route(turn, group, intent, may_adopt);
    });
    if (strays) {
      patient = false;
      co_await let_strays_return(local, id);
    } else if (!way) {
      const Error error = co_await local.access.check(id, operation);
      // A broker gives no verdict while it loads the group.
      if (error == try_again) local.errand.run_if_here(id, [](Turn&, Group& group) { begin_outage(group); });
      if (error != Error::none) {
        local.forget_reads_since(mark);
        co_return Owner(error);
      }
      allowed = true;
    } else if (way == Route::wait) {
      ++waits;
      co_await local.park(id, wait_for_move);
    } else if (way == Route::upstream) {
      co_return co_await relay(local, id, mark);
    } else if (local.shards.log_stopped()) {
      if (way == Route::adopt) local.errand.run_if_here(id, end_move);
      local.forget_reads_since(mark);
      co_return Owner(try_again);
    } else {
      co_return way == Route::local ? Owner() : co_await try_to_adopt(local, id);
    }
  }
  co_return Owner(try_again);
}

}  // namespace dogear::relay
