#include "proxy/coordinator/requests/commit_topics.h"
#include "proxy/coordinator/requests/handlers.h"
#include "proxy/groups/offsets/offset_rules.h"

namespace dogear::coordinator {

Task<> serve(RequestContext& context, protocol::OffsetCommitRequest request) {
  const Responder responder = co_await find_responder_of_commit(context, request);
  if (responder.is_upstream()) co_return co_await context.forward();
  const Error error = commit_refusal(context, responder);
  protocol::OffsetCommitResponse response = all_with(error, request);
  if (error != Error::none) {
    record_commit(context, request, response);
    co_return context.reply(response);
  }

  std::vector<Topic> topics = co_await context.topics.find(topics_of(request, context.version()));
  const bool refused = check_topics(topics, request, response);
  context.run(request.group, [&](groups::StepContext& step, groups::Group& group) {
    groups::commit(step, group, request, context.version(), response);
    record_commit(context, request, response);
  });
  warn_if_too_large(request.group, response);
  list_as_kafka_does(topics, refused, response);
  context.reply(response);
}

}  // namespace dogear::coordinator
