// TxnOffsetCommit: the input and output around groups/transactions/transactions.h.
#include "proxy/coordinator/requests/transactions.h"

#include <absl/cleanup/cleanup.h>

#include "proxy/coordinator/requests/commit_topics.h"
#include "proxy/coordinator/requests/handlers.h"
#include "proxy/coordinator/requests/upstream_expiry.h"
#include "proxy/groups/commits/commit_outcomes.h"

namespace dogear::coordinator {

using namespace protocol;
using namespace groups;

namespace {

// Producers retry this on the same connection.
constexpr Error retry_soon = Error::coordinator_load_in_progress;

// The caller has called `begin_expiry_reset`. Returns whether the reset worked.
Task<bool> reset_upstream_expiry(RequestContext& context, const GroupId& id, const Settings& settings) {
  std::optional<Timestamp> needed_again = Timestamp{};
  const absl::Cleanup end = [&] {
    context.access.run_if_here(id,
                               [&](StepContext& step, Group& group) { end_expiry_reset(step, group, needed_again); });
  };
  const Timestamp now = context.environment.wall_clock();
  if (co_await join_and_leave_as_consumer(context, id)) {
    needed_again.reset();
  } else if (co_await join_and_leave_as_classic_member(context, id, settings)) {
    needed_again = now + settings.offsets_retention / 2;
  }
  co_return needed_again != Timestamp{};
}

// Null if the response is complete without a witness.
Task<std::optional<SentWitness>> prepare_witness(RequestContext& context, const TxnOffsetCommitRequest& request,
                                                 TxnOffsetCommitResponse& response) {
  const GroupId& id = request.group;
  for (bool resolved = false;;) {
    std::optional<SentWitness> witness;
    Settings settings;
    const WitnessPrecondition precondition = context.run(id, [&](StepContext& step, Group& group) {
      const WitnessPrecondition found = witness_precondition(step, group, resolved);
      if (found == WitnessPrecondition::met) witness = begin_witness(step, group, request, context.version(), response);
      if (found == WitnessPrecondition::reset_expiry) begin_expiry_reset(step, group);
      settings = step.settings;
      return found;
    });
    if (precondition == WitnessPrecondition::met) co_return witness;
    if (precondition == WitnessPrecondition::wait) co_await context.park(id, wait_for_copy);
    if (precondition == WitnessPrecondition::resolve) {
      co_await resolve_pending(context, id, Stability::not_required);
      co_await resolve_pending(context, id, Stability::required);
      resolved = true;
    }
    if (precondition == WitnessPrecondition::later ||
        (precondition == WitnessPrecondition::reset_expiry && !co_await reset_upstream_expiry(context, id, settings))) {
      fail_undecided(response, precondition == WitnessPrecondition::later ? retry_soon : try_again);
      co_return std::nullopt;
    }
  }
}

void take_errors(const TxnOffsetCommitResponse& brokers, TxnOffsetCommitResponse& response) {
  response.throttle = brokers.throttle;
  std::map<std::tuple<std::string_view, Uuid, int32_t>, Error> errors;
  for (const auto& topic : brokers.topics) {
    for (const PartitionOutcome& one : topic.partitions) errors[{topic.name, topic.id, one.index}] = one.error;
  }
  for (auto& topic : response.topics) {
    for (PartitionOutcome& one : topic.partitions) {
      if (one.error != Error::none) continue;
      const auto found = errors.find({topic.name, topic.id, one.index});
      one.error = found != errors.end() ? found->second : try_again;
    }
  }
}

Task<> stage(RequestContext& context, const TxnOffsetCommitRequest& request, TxnOffsetCommitResponse& response) {
  const std::optional<SentWitness> witness = co_await prepare_witness(context, request, response);
  if (!witness) co_return;
  const absl::Cleanup end = [&] {
    context.access.run_if_here(request.group, [](StepContext&, Group& group) { end_witness(group); });
  };
  // A witness names its adoption, which a crash must not undo.
  if (witness->needs_durable_adoption && !co_await context.wait_for_log(context.depends_on())) {
    co_return fail_undecided(response, try_again);
  }
  take_errors(co_await context.probes.call(witness->request, context.version()), response);
  context.run(request.group, [&](StepContext& step, Group& group) {
    mark_pending(step, group, request, context.version(), witness->number, response);
  });
}

}  // namespace

Task<> serve(RequestContext& context, TxnOffsetCommitRequest request) {
  const Responder responder = co_await find_responder_of_commit(context, request);
  if (responder.is_upstream()) co_return co_await context.forward();
  const Error error = commit_refusal(context, responder);
  TxnOffsetCommitResponse response = response_with_error(error, request);
  if (error != Error::none) {
    record_commit(context, request, response);
    co_return context.reply(response);
  }

  std::vector<Topic> topics = co_await context.topics.find(topics_of(request, context.version()));
  const bool refused = check_topics(topics, request, response);
  // The event log must get the last transaction's outcome before this one's hides it. That transaction may still be
  // ending until this one is staged, so it is asked about both before and after.
  const bool recording = context.shards.event_log() != nullptr;
  if (recording) co_await resolve_pending(context, request.group, Stability::required);
  if (has_undecided(response)) co_await stage(context, request, response);
  if (recording) co_await resolve_pending(context, request.group, Stability::not_required);
  record_commit(context, request, response);
  warn_if_too_large(request.group, response);
  list_as_kafka_does(topics, refused, response);
  context.reply(response);
}

Task<bool> resolve_pending(RequestContext& context, const GroupId& id, Stability stability) {
  constexpr int max_attempts = 5;
  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    const PendingQuery query = context.run(id, [](StepContext&, Group& group) { return pending_query(group); });
    if (query.empty()) co_return true;
    OffsetFetchRequest request{{{.id = id}}, stability == Stability::required};
    auto& topics = request.groups.front().topics.emplace();
    for (const auto& [at, pending] : query.partitions) {
      if (topics.empty() || topics.back().name != at.first) topics.push_back({at.first});
      topics.back().partitions.push_back(at.second);
    }
    const OffsetFetchResponse response = co_await context.probes.call(request, probe_version::offset_fetch);
    if (response.groups.size() != 1 || response.groups.front().error != Error::none) break;
    const Offsets& answer = response.groups.front().topics;
    if (context.run(id,
                    [&](StepContext& step, Group& group) { return resolve(step, group, query, answer, stability); })) {
      co_return true;
    }
  }
  co_return false;
}

}  // namespace dogear::coordinator
