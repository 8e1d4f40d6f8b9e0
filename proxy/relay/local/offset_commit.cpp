#include "proxy/groups/offset_rules.h"
#include "proxy/relay/local/commit_topics.h"
#include "proxy/relay/local/handlers.h"

namespace dogear::relay {

Task<> serve(Local& local, protocol::OffsetCommitRequest request) {
  const Owner owner = co_await find_owner_of_commit(local, request);
  if (owner.is_upstream()) co_return co_await local.forward();
  const Error error = commit_refusal(local, owner);
  protocol::OffsetCommitResponse response = all_with(error, request);
  if (error != Error::none) {
    record_commit(local, request, response);
    co_return local.reply(response);
  }

  std::vector<Topic> topics = co_await local.topics.find(topics_of(request, local.version()));
  const bool refused = check_topics(topics, request, response);
  local.run(request.group, [&](groups::Turn& turn, groups::Group& group) {
    groups::commit(turn, group, request, local.version(), response);
    record_commit(local, request, response);
  });
  warn_if_too_large(request.group, response);
  list_as_kafka_does(topics, refused, response);
  local.reply(response);
}

}  // namespace dogear::relay
