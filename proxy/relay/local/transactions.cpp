// TxnOffsetCommit: the input and output around groups/transactions.h.
#include "proxy/relay/local/transactions.h"

#include <absl/cleanup/cleanup.h>

#include "proxy/groups/commit_outcomes.h"
#include "proxy/relay/local/commit_topics.h"
#include "proxy/relay/local/cure.h"
#include "proxy/relay/local/handlers.h"

namespace dogear::relay {

using namespace protocol;
using namespace groups;

namespace {

// Producers retry this on the same connection.
constexpr Error retry_soon = Error::coordinator_load_in_progress;

// The caller has begun it.
Task<bool> cure(Local& local, const GroupId& id, const Settings& settings) {
  std::optional<Timestamp> needed_again = Timestamp{};
  const absl::Cleanup end = [&] {
    local.errand.run_if_here(id, [&](Turn& turn, Group& group) { end_cure(turn, group, needed_again); });
  };
  const Timestamp now = shards::wall_clock_now();
  if (co_await pass_consumer_through(local, id)) {
    needed_again.reset();
  } else if (co_await pass_classic_member_through(local, id, settings)) {
    needed_again = now + settings.offsets_retention / 2;
  }
  co_return needed_again != Timestamp{};
}

// Null if the response is complete without one.
Task<std::optional<SentWitness>> pass_gate(Local& local, const TxnOffsetCommitRequest& request,
                                           TxnOffsetCommitResponse& response) {
  const GroupId& id = request.group;
  for (bool resolved = false;;) {
    std::optional<SentWitness> witness;
    Settings settings;
    const Gate gate = local.run(id, [&](Turn& turn, Group& group) {
      const Gate found = witness_gate(turn, group, resolved);
      if (found == Gate::open) witness = begin_witness(turn, group, request, local.version(), response);
      if (found == Gate::cure) begin_cure(turn, group);
      settings = turn.settings;
      return found;
    });
    if (gate == Gate::open) co_return witness;
    if (gate == Gate::wait) co_await local.park(id, wait_for_gate);
    if (gate == Gate::resolve) {
      co_await resolve_pending(local, id, Stability::not_required);
      co_await resolve_pending(local, id, Stability::required);
      resolved = true;
    }
    if (gate == Gate::later || (gate == Gate::cure && !co_await cure(local, id, settings))) {
      fail_undecided(response, gate == Gate::later ? retry_soon : try_again);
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

Task<> stage(Local& local, const TxnOffsetCommitRequest& request, TxnOffsetCommitResponse& response) {
  const std::optional<SentWitness> witness = co_await pass_gate(local, request, response);
  if (!witness) co_return;
  const absl::Cleanup end = [&] {
    local.errand.run_if_here(request.group, [](Turn&, Group& group) { end_witness(group); });
  };
  // A witness names its adoption, which a crash must not undo.
  if (witness->first_of_adoption && !co_await local.wait_for_log(local.depends_on())) {
    co_return fail_undecided(response, try_again);
  }
  take_errors(co_await local.probes.call(witness->request, local.version()), response);
  local.run(request.group, [&](Turn& turn, Group& group) {
    mark_pending(turn, group, request, local.version(), witness->number, response);
  });
}

}  // namespace

Task<> serve(Local& local, TxnOffsetCommitRequest request) {
  const Owner owner = co_await find_owner_of_commit(local, request);
  if (owner.is_upstream()) co_return co_await local.forward();
  const Error error = commit_refusal(local, owner);
  TxnOffsetCommitResponse response = all_with(error, request);
  if (error != Error::none) {
    record_commit(local, request, response);
    co_return local.reply(response);
  }

  std::vector<Topic> topics = co_await local.topics.find(topics_of(request, local.version()));
  const bool refused = check_topics(topics, request, response);
  // The next transaction's end would hide the last one's from the record. That may be under way until this is staged.
  const bool recording = local.shards.recorder() != nullptr;
  if (recording) co_await resolve_pending(local, request.group, Stability::required);
  if (has_undecided(response)) co_await stage(local, request, response);
  if (recording) co_await resolve_pending(local, request.group, Stability::not_required);
  record_commit(local, request, response);
  warn_if_too_large(request.group, response);
  list_as_kafka_does(topics, refused, response);
  local.reply(response);
}

Task<bool> resolve_pending(Local& local, const GroupId& id, Stability stability) {
  constexpr int most_attempts = 5;
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    const Inquiry inquiry = local.run(id, [](Turn&, Group& group) { return inquire(group); });
    if (inquiry.empty()) co_return true;
    OffsetFetchRequest request{{{.id = id}}, stability == Stability::required};
    auto& topics = request.groups.front().topics.emplace();
    for (const auto& [at, pending] : inquiry.partitions) {
      if (topics.empty() || topics.back().name != at.first) topics.push_back({at.first});
      topics.back().partitions.push_back(at.second);
    }
    const OffsetFetchResponse response = co_await local.probes.call(request, 8);
    if (response.groups.size() != 1 || response.groups.front().error != Error::none) break;
    const Offsets& answer = response.groups.front().topics;
    if (local.run(id, [&](Turn& turn, Group& group) { return resolve(turn, group, inquiry, answer, stability); })) {
      co_return true;
    }
  }
  co_return false;
}

}  // namespace dogear::relay
