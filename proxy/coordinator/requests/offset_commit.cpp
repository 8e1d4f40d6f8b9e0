#include "proxy/coordinator/requests/commit_topics.h"
#include "proxy/coordinator/requests/handlers.h"
#include "proxy/groups/offsets/offset_rules.h"

namespace dogear::coordinator {
namespace {

bool has_committed_in_generation(RequestContext& context, const protocol::OffsetCommitRequest& request) {
  if (request.generation < 0) return false;
  const auto committer = std::tie(request.group, request.member, request.generation);
  if (context.last_committer == committer) return true;
  context.last_committer = committer;
  return false;
}

// A member that carries on where it was is still reading the same topics. Any other commit may be the first for a topic
// that has been created anew. So may any by name where there are several instances, since this one does not see all the
// Metadata that would tell of that.
Task<std::vector<Topic>> find_topics_of(RequestContext& context, const protocol::OffsetCommitRequest& request) {
  const std::vector<Topics::Wanted> wanted = topics_of(request, context.version());
  const bool sees_new_topics = !context.replicated || protocol::OffsetCommitRequest::by_topic_id.has(context.version());
  if (sees_new_topics && has_committed_in_generation(context, request)) {
    std::vector<Topic> topics = co_await context.topics.find(wanted, Topics::Age::remembered);
    const bool will_do = context.run(request.group, [&](groups::StepContext&, groups::Group& group) {
      return std::ranges::equal(topics, request.topics, [&](const Topic& topic, const auto& committed) {
        return topic.asked >= context.began || groups::carries_on(group, topic.name, topic.id, committed.partitions);
      });
    });
    if (will_do) co_return topics;
  }
  co_return co_await context.topics.find(wanted);
}

// A program that looks at groups and also commits again and again is a consumer.
void describe_committer(RequestContext& context, const GroupId& group, groups::Caller& caller) {
  caller.is_first_commit = context.last_group_without_generation != group;
  caller.is_tool = caller.is_first_commit ? context.is_tool() : context.is_named_as_tool();
  if (caller.is_first_commit) context.last_group_without_generation = group;
}

}  // namespace

Task<> serve(RequestContext& context, protocol::OffsetCommitRequest request) {
  const Responder responder = co_await find_responder_of_commit(context, request);
  if (responder.is_upstream()) co_return co_await context.forward();
  const Error error = commit_refusal(context, responder);
  protocol::OffsetCommitResponse response = all_with(error, request);
  if (error != Error::none) {
    record_commit(context, request, response);
    co_return context.reply(response);
  }

  std::vector<Topic> topics = co_await find_topics_of(context, request);
  const bool refused = check_topics(topics, request, response);
  context.run(request.group, [&](groups::StepContext& step, groups::Group& group) {
    if (request.generation < 0) describe_committer(context, request.group, step.caller);
    groups::commit(step, group, request, context.version(), response);
    record_commit(context, request, response);
  });
  warn_if_too_large(request.group, response);
  list_as_kafka_does(topics, refused, response);
  context.reply(response);
}

}  // namespace dogear::coordinator
