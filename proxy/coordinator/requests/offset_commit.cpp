#include "proxy/coordinator/requests/commit_topics.h"
#include "proxy/coordinator/requests/handlers.h"
#include "proxy/groups/offsets/offset_rules.h"
#include "proxy/groups/starts/start_rules.h"

namespace dogear::coordinator {
namespace {

// Whether the connection's last commit with a generation was by the same member in the same one. Notes this commit.
bool has_committed_in_generation(RequestContext& context, const protocol::OffsetCommitRequest& request) {
  if (request.generation < 0) return false;
  const auto committer = std::tie(request.group, request.member, request.generation);
  if (context.last_committer == committer) return true;
  context.last_committer = committer;
  return false;
}

// A member that continues from its last commit still reads the same topics, so cached answers will do. Any other commit
// may be the first for a recreated topic, and asks the broker. With several instances so does every commit by name,
// since this instance does not see all the Metadata that would reveal a recreation.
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

// Tells a tool's reset from a consumer's commit without a generation. A tool describes the group before each reset. A
// program that commits more often than it describes is a consumer.
void describe_committer(RequestContext& context, const GroupId& group, groups::Caller& caller) {
  RequestContext::LastCommit& last = context.last_without_generation;
  caller.is_first_commit = last.group != group;
  last.by_tool = caller.is_first_commit ? context.is_tool() : last.by_tool && context.describes > last.describes;
  caller.is_tool = last.by_tool || context.is_named_as_tool();
  last.describes = context.describes;
  if (caller.is_first_commit) last.group = group;
}

// The commit's topics in which the group has no offsets yet. `check_topics` has put their names into the request.
std::vector<groups::TopicSize> without_offsets(const groups::Group& group, const protocol::OffsetCommitRequest& request,
                                               const std::vector<Topic>& topics) {
  std::vector<groups::TopicSize> sizes;
  for (size_t i = 0; i < topics.size(); ++i) {
    if (topics[i].error == Error::none && group.offsets.of(request.topics[i].name).empty())
      sizes.push_back({request.topics[i].name, topics[i].id, topics[i].partitions});
  }
  return sizes;
}

}  // namespace

Task<> serve(RequestContext& context, protocol::OffsetCommitRequest request) {
  const Responder responder = co_await find_responder_of_commit(context, request);
  if (responder.is_upstream()) co_return co_await context.forward();
  const Error error = commit_refusal(context, responder);
  protocol::OffsetCommitResponse response = response_with_error(error, request);
  if (error != Error::none) {
    record_commit(context, request, response);
    co_return context.reply(response);
  }

  std::vector<Topic> topics = co_await find_topics_of(context, request);
  const bool refused = check_topics(topics, request, response);
  context.run(request.group, [&](groups::StepContext& step, groups::Group& group) {
    if (request.generation < 0) describe_committer(context, request.group, step.caller);
    const std::vector<groups::TopicSize> first = without_offsets(group, request, topics);
    groups::commit(step, group, request, context.version(), response);
    for (const groups::TopicSize& topic : first) note_first_offsets(step, group, topic);
    record_commit(context, request, response);
  });
  warn_if_too_large(request.group, response);
  list_as_kafka_does(topics, refused, response);
  context.reply(response);
}

}  // namespace dogear::coordinator
