#include "proxy/coordinator/requests/client_comparison.h"

#include "proxy/coordinator/requests/client_adoption.h"
#include "proxy/groups/offsets/offset_rules.h"

namespace dogear::coordinator {

using namespace groups;
using namespace std::chrono_literals;

namespace {

enum class Attempt { done, out_of_date, failed };

// As with dogear's own client, a stable read comes first, since only that waits for a new coordinator to catch up.
Task<Offsets> read_copy(RequestContext& context, const GroupId& id) {
  Offsets offsets = co_await read_offsets_as_client(context, id, /*require_stable=*/true);
  const auto has_error = [](const auto& topic) {
    return std::ranges::any_of(topic.partitions, [](const auto& one) { return one.error != Error::none; });
  };
  if (std::ranges::any_of(offsets, has_error)) offsets = co_await read_offsets_as_client(context, id, false);
  co_return offsets;
}

Task<Attempt> attempt_comparison(RequestContext& context, const GroupId& id, Arrival arrival) {
  const absl::Cleanup end = [&] {
    context.access.run_if_here(id, [](StepContext&, Group& group) { group.mirror.comparing = false; });
  };
  std::vector<std::string> names;
  const CopyStamp stamp = context.run(id, [&](StepContext&, Group& group) {
    names = topics_to_fetch(group);
    return stamp_of(group);
  });
  bool has_members = false;
  Offsets offsets;
  try {
    has_members = (co_await describe_as_client(context, id)).has_members();
    offsets = co_await read_copy(context, id);
  } catch (const NotCoordinator&) {
    throw;
  } catch (const Refusal& refusal) {
    // A client that may not describe the group cannot fetch its offsets either.
    co_return refusal.kind == Refusal::unavailable ? Attempt::failed : Attempt::done;
  }
  for (const auto& topic : offsets) names.push_back(topic.name);
  TopicStates topics;
  bool partial = false;
  for (const Topic& topic : co_await context.topics.find(as_set(std::move(names)))) {
    if (topic.error == try_again) co_return Attempt::failed;
    partial |= topic.error == Error::topic_authorization_failed;
    if (topic.error == Error::none) topics[topic.name].id = topic.id;
  }
  const bool current = context.run(id, [&](StepContext& step, Group& group) {
    return compare(step, group, {stamp, has_members, {offsets, topics}, partial}, arrival);
  });
  co_return current ? Attempt::done : Attempt::out_of_date;
}

}  // namespace

Task<bool> compare_as_client(RequestContext& context, const GroupId& id, Arrival arrival) {
  const Instant deadline = context.environment.now() + 2s;
  for (bool failed = false, shared = false;; co_await context.executor.sleep(5ms)) {
    bool own_turn = false;
    const Comparison need = context.run(id, [&](StepContext& step, Group& group) {
      // Consumers that arrive together share one comparison.
      const bool has_had_one = failed || (shared && !group.mirror.comparing);
      Comparison found = comparison_for(step, group, arrival);
      if (found == Comparison::useful && has_had_one) found = Comparison::needless;
      own_turn = found != Comparison::needless && !failed && !std::exchange(group.mirror.comparing, true);
      return found;
    });
    if (need == Comparison::needless) co_return true;
    shared = !own_turn;
    if (own_turn) {
      const Attempt attempt = co_await attempt_comparison(context, id, arrival);
      if (attempt == Attempt::done) co_return true;
      // This may not be the coordinator's connection. The mirror asks the coordinator itself, so that is waited for.
      failed = attempt == Attempt::failed;
    }
    if (context.environment.now() >= deadline) co_return need != Comparison::required;
  }
}

}  // namespace dogear::coordinator
