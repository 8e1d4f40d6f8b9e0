#include "proxy/coordinator/requests/responder.h"

#include <absl/cleanup/cleanup.h>
#include <spdlog/spdlog.h>

#include "protocol/text.h"
#include "proxy/coordinator/requests/client_adoption.h"
#include "proxy/coordinator/requests/client_comparison.h"
#include "proxy/groups/membership/broker_outage.h"

namespace dogear::coordinator {

using namespace groups;
using namespace std::chrono_literals;

namespace {

Task<Responder> try_to_adopt(RequestContext& context, const GroupId& id) {
  absl::Cleanup give_up = [&] { context.access.run_if_here(id, end_move); };
  std::optional<UpstreamGroup> upstream;
  try {
    upstream = co_await prepare_adoption_as_client(context, id);
  } catch (const NotCoordinator&) {
    throw;
  } catch (const Refusal& refusal) {
    spdlog::debug("group {}: not adopted: {}", protocol::quoted(id.text), refusal.what());
    if (refusal.kind == Refusal::unavailable) co_return Responder(try_again);
  }

  std::move(give_up).Cancel();
  context.run(id, [&](StepContext& step, Group& group) {
    note_coordinator(step, group, context.probes.upstream.broker());
    if (upstream) return adopt(step, group, *upstream);
    begin_relay(group);
    end_move(step, group);
  });
  co_return upstream ? Responder() : Responder(context.access, id);
}

// Gives the Responder of a request for which `begin_relay` has been called.
Task<Responder> relay(RequestContext& context, const GroupId& id, size_t mark) {
  Responder upstream(context.access, id);
  if (co_await context.wait_for_log(context.access.relay_after(id))) co_return upstream;
  context.forget_reads_since(mark);
  co_return Responder(try_again);
}

// An adoption cannot begin while a relayed request is in flight, such as a stale member's heartbeat. Without this wait
// of up to 500 ms, the join would be relayed too.
Task<> wait_for_relayed_requests(RequestContext& context, const GroupId& id) {
  const auto only_relayed_requests_block = [&](StepContext&, Group& group) {
    return group.move.relayed_in_flight > 0 && group.move.relayed_members.empty() &&
           !only_relays(group, Intent::claim, context.shards.may_adopt(id));
  };
  for (int tries = 0; tries < 100 && context.run(id, only_relayed_requests_block); ++tries)
    co_await context.executor.sleep(5ms);
}

}  // namespace

Responder::~Responder() {
  if (access_ != nullptr) access_->run_if_here(group_, [](StepContext&, Group& group) { end_relay(group); });
}

Task<Responder> find_responder(RequestContext& context, const GroupId& id, Intent intent, protocol::Operation operation,
                               Arrival arrival) {
  constexpr int max_waits = 2;  // a handover that fails would otherwise be asked for again and again
  bool allowed = context.acl.remembers(id, operation);
  const size_t mark = context.reads();
  context.keep_broker_watched();
  bool may_wait_for_relayed = intent == Intent::claim;
  bool compared = false;
  const auto refuse = [&](Error error) {
    // A broker says nothing of a group while it loads it.
    if (error == try_again) context.access.run_if_here(id, [](StepContext&, Group& group) { begin_outage(group); });
    context.forget_reads_since(mark);
    return Responder(error);
  };
  for (int waits = 0; waits <= max_waits;) {
    // The step gives no destination if something must happen first, outside the lock: a wait for relayed requests, a
    // check of the client's rights, or a comparison with the cluster. The loop then tries again.
    bool relayed_in_flight = false;
    const std::optional<Destination> destination =
        context.run(id, [&](StepContext& step, Group& group) -> std::optional<Destination> {
          const bool may_adopt = !group.local() && intent == Intent::claim && context.shards.may_adopt(id);
          relayed_in_flight = may_wait_for_relayed && may_adopt && group.move.relayed_in_flight > 0;
          if (relayed_in_flight || (!allowed && !only_relays(group, intent, may_adopt))) return std::nullopt;
          if (!compared && comparison_for(step, group, arrival) != Comparison::needless) return std::nullopt;
          compared = true;
          if (group.local()) note_coordinator(step, group, context.probes.upstream.broker());
          return route(step, group, intent, may_adopt);
        });
    if (relayed_in_flight) {
      may_wait_for_relayed = false;
      co_await wait_for_relayed_requests(context, id);
    } else if (!destination && !allowed) {
      if (const Error error = co_await context.acl.check(id, operation); error != Error::none) co_return refuse(error);
      allowed = true;
    } else if (!destination) {
      compared = co_await compare_as_client(context, id, arrival);
      if (!compared) co_return refuse(try_again);
    } else if (destination == Destination::wait) {
      ++waits;
      co_await context.park(id, wait_for_move);
    } else if (destination == Destination::upstream) {
      co_return co_await relay(context, id, mark);
    } else if (context.shards.log_stopped()) {
      if (destination == Destination::adopt) context.access.run_if_here(id, end_move);
      context.forget_reads_since(mark);
      co_return Responder(try_again);
    } else {
      co_return destination == Destination::local ? Responder() : co_await try_to_adopt(context, id);
    }
  }
  co_return Responder(try_again);
}

}  // namespace dogear::coordinator
