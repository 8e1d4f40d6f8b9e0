#include "proxy/coordinator/requests/first_offsets.h"

#include <spdlog/spdlog.h>

#include "base/may_warn.h"
#include "proxy/coordinator/requests/responder.h"
#include "proxy/coordinator/starts/log_lookups.h"
#include "proxy/coordinator/starts/start_watch.h"

namespace dogear::coordinator {

using namespace std::chrono_literals;
using groups::Group;
using groups::StepContext;

namespace {

constexpr auto policy_timeout = 10s;
constexpr auto warning_timeout = 1s;   // without a policy, only a warning depends on the lookup
constexpr auto metadata_timeout = 3s;  // for a partition that the consumer has heard of before this broker

bool has_no_offset(const protocol::OffsetFetchResponse::Partition& one) {
  return one.offset < 0 && one.error == Error::none;
}

std::vector<int32_t> without_offset(const protocol::OffsetFetchResponse::Topic& topic) {
  std::vector<int32_t> indexes;
  for (const auto& one : topic.partitions) {
    if (has_no_offset(one)) indexes.push_back(one.index);
  }
  std::ranges::sort(indexes);
  return indexes;
}

// Finds the first offsets for one topic of one request.
struct FirstOffsets {
  RequestContext& context;
  const GroupId& id;
  FetchGroup fetch;
  std::string name;
  std::vector<int32_t> asked;  // in order, and without offsets
  groups::GuardRails rails;

  // False if a policy applies to a partition that was asked for, and its offset cannot be told yet.
  Task<bool> settle(Instant deadline) {
    const std::vector<Topics::Wanted> wanted{{&name, {}, asked.back()}};
    const Topic topic = (co_await context.topics.find(wanted, Topics::Age::remembered)).front();
    if (topic.refusal() != Error::none) co_return topic.error != try_again;
    if (asked.back() >= topic.partitions && rails.fixes_starts() &&
        context.environment.now() < context.began + metadata_timeout)
      co_return false;
    const groups::TopicSize size{name, topic.id, topic.partitions};
    const std::vector<int32_t> unstarted = context.run(id, [&](StepContext& step, Group& group) {
      return group.takes_changes() ? unstarted_partitions(step, group, size) : std::vector<int32_t>{};
    });
    if (unstarted.empty()) co_return true;

    // The cluster may have an offset that was never imported, or a transaction may be about to commit one.
    const AskedOffsets others{.id = id, .topics = {{{name, topic.id, unstarted}}}};
    const std::optional<AnsweredOffsets> answer = co_await fetch(context, others, /*require_stable=*/true);
    if (!answer || answer->error != Error::none || answer->topics.size() != 1) co_return false;
    const auto time = rails.start > 0 ? std::optional{rails.start} : std::nullopt;
    const auto lookup = context.lookups.begin(size, without_offset(answer->topics.front()), time);
    for (; !lookup->done; co_await context.executor.sleep(2ms)) {
      if (context.environment.now() >= deadline) co_return false;
    }

    std::vector<int32_t> left;
    for (const auto& one : answer->topics.front().partitions) {
      if (one.offset < 0 && !lookup->found.contains(one.index)) left.push_back(one.index);
    }
    context.start_watch.keep_at_stake(id, name, context.run(id, [&](StepContext& step, Group& group) {
      return start_partitions(step, group, size, lookup->found, left.empty());
    }));
    co_return std::ranges::none_of(left, [&](int32_t index) { return std::ranges::binary_search(asked, index); });
  }
};

// A consumer would act on "no offset", so it is told to ask again.
AnsweredOffsets still_loading(AnsweredOffsets answer) {
  answer.error = Error::coordinator_load_in_progress;
  for (auto& topic : answer.topics) {
    for (auto& one : topic.partitions) one = {.index = one.index, .error = answer.error};
  }
  return answer;
}

}  // namespace

bool lacks_offsets(const AskedOffsets& asked, const AnsweredOffsets& answer) {
  return asked.topics && answer.error == Error::none && std::ranges::any_of(answer.topics, [](const auto& topic) {
           return std::ranges::any_of(topic.partitions, has_no_offset);
         });
}

Task<AnsweredOffsets> with_first_offsets(RequestContext& context, const AskedOffsets& asked, AnsweredOffsets answer,
                                         bool require_stable, FetchGroup fetch) {
  const bool is_tool = context.is_tool();
  groups::GuardRails rails;
  bool has_members = false;
  std::map<std::string, std::vector<int32_t>> topics;
  context.run(asked.id, [&](StepContext& step, Group& group) {
    step.caller.is_tool = is_tool;
    rails = group.guard_rails;
    has_members = group.has_members();
    for (const auto& topic : answer.topics) {
      if (std::ranges::any_of(topic.partitions, has_no_offset) && may_start_on(step, group, topic.name))
        topics[topic.name] = without_offset(topic);
    }
  });
  if (topics.empty()) co_return answer;
  // A client that may only describe the group must not store offsets by fetching.
  const Error right = co_await context.acl.check(asked.id, protocol::Operation::read);
  if (right == try_again && rails.fixes_starts()) co_return still_loading(std::move(answer));
  if (right != Error::none) co_return answer;

  const Instant deadline = context.began + (rails.fixes_starts() ? policy_timeout : warning_timeout);
  for (const auto& [name, partitions] : topics) {
    FirstOffsets first{context, asked.id, fetch, name, partitions, rails};
    while (!co_await first.settle(deadline) && rails.fixes_starts()) {
      if (context.environment.now() >= deadline) {
        if (may_warn()) {
          spdlog::warn(
              "group {}: its policy needs the logs of topic {}, which dogear's own client cannot find just now",
              protocol::quoted(asked.id.text), protocol::quoted(name));
        }
        co_return still_loading(std::move(answer));
      }
      co_await context.executor.sleep(100ms);
    }
  }
  // Another member's request may have fixed them since they were read.
  if (rails.fixes_starts()) {
    std::optional<AnsweredOffsets> again = co_await fetch(context, asked, require_stable);
    answer = again ? std::move(*again) : still_loading(std::move(answer));
  }
  for (const auto& topic : answer.topics) {
    if (has_members && !is_tool && topics.contains(topic.name))
      context.start_watch.expect({context.client_id(), context.client_host}, asked.id, topic.name,
                                 without_offset(topic));
  }
  co_return answer;
}

Task<bool> adopt_for_start(RequestContext& context, const AskedOffsets& asked, AnsweredOffsets& answer) {
  if (!lacks_offsets(asked, answer) || context.is_tool()) co_return false;
  const auto has_policy = [&](StepContext&, Group&, const groups::PartitionGroups& state) {
    return state.policies().guard_rails_of(asked.id).start != groups::Policy::off;
  };
  if (!context.access.run_with_partition(asked.id, has_policy).value) co_return false;
  const Responder responder =
      co_await find_responder(context, asked.id, groups::Intent::claim, protocol::Operation::read);
  if (responder.error == try_again) answer = still_loading(std::move(answer));
  co_return responder.error == Error::none && !responder.is_upstream();
}

}  // namespace dogear::coordinator
