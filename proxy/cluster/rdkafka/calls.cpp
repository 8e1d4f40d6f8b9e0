#include "proxy/cluster/rdkafka/calls.h"

#include <algorithm>
#include <bit>

namespace dogear::cluster {

Failure failure(rd_kafka_resp_err_t code, const char* message) {
  if (code == RD_KAFKA_RESP_ERR__PARTIAL)
    message = "the cluster's answer is incomplete, as when a broker has just started";
  const bool from_broker = code >= RD_KAFKA_RESP_ERR_UNKNOWN;
  return {from_broker ? static_cast<Error>(code) : Error::request_timed_out,
          message != nullptr && *message != '\0' ? message : rd_kafka_err2str(code)};
}

Calls::Calls(Client& client, std::chrono::milliseconds timeout)
    : client_(client), handle_(client.handle()), timeout_(timeout), queue_(rd_kafka_queue_new(handle_.get())) {}

Calls::Options Calls::next_options() {
  Options options(rd_kafka_AdminOptions_new(handle_.get(), RD_KAFKA_ADMIN_OP_ANY));
  rd_kafka_AdminOptions_set_request_timeout(options.get(), static_cast<int>(timeout_.count()), nullptr, 0);
  rd_kafka_AdminOptions_set_opaque(options.get(), std::bit_cast<void*>(started_++));
  return options;
}

std::vector<Result<Event>> Calls::finish(Patience patience) {
  constexpr int poll_ms = 100;
  std::vector<Result<Event>> results;
  results.reserve(started_);
  for (size_t i = 0; i < started_; ++i) {
    results.emplace_back(std::unexpect, Failure{Error::request_timed_out, "no answer came from the cluster"});
  }

  // librdkafka has its own timeout, but some of its calls restart it at each step.
  const auto deadline =
      std::chrono::steady_clock::now() + (patience == Patience::brief ? brief_patience : 3 * timeout_);
  for (size_t left = started_; left > 0 && !client_.interrupted_ && std::chrono::steady_clock::now() < deadline;) {
    Client::serve_callbacks(handle_);
    Event event(rd_kafka_queue_poll(queue_.get(), poll_ms), {handle_});
    if (!event) continue;
    --left;
    Result<Event>& result = results.at(std::bit_cast<size_t>(rd_kafka_event_opaque(event.get())));
    if (const rd_kafka_resp_err_t code = rd_kafka_event_error(event.get())) {
      result = std::unexpected(client_.explain(failure(code, rd_kafka_event_error_string(event.get()))));
    } else {
      result = std::move(event);
    }
  }
  return results;
}

Result<Event> call_describe_topics(Client& client, std::vector<const char*> names, WithRights with_rights) {
  Result<Event> event = call(client, call_timeout, [&](auto* handle, auto* options, auto* queue) {
    const Owned<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> topics(
        rd_kafka_TopicCollection_of_topic_names(names.data(), names.size()));
    if (with_rights == WithRights::yes) rd_kafka_AdminOptions_set_include_authorized_operations(options, 1);
    rd_kafka_DescribeTopics(handle, topics.get(), options, queue);
  });
  // librdkafka leaves a null for each topic that the answer skips.
  if (event && std::ranges::count(items(rd_kafka_DescribeTopics_result_topics, event->get()), nullptr) > 0)
    return std::unexpected(failure(RD_KAFKA_RESP_ERR__PARTIAL));
  return event;
}

Result<rd_kafka_resp_err_t> call_create_topic(Client& client, const std::string& topic, int32_t partitions,
                                              Creation creation) {
  const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> wanted(
      rd_kafka_NewTopic_new(topic.c_str(), partitions, -1, nullptr, 0));
  const Result<Event> event =
      call(client, creation == Creation::trial ? call_timeout : 4 * call_timeout,
           [&](auto* handle, auto* options, auto* queue) {
             auto* one = wanted.get();
             rd_kafka_AdminOptions_set_validate_only(options, creation == Creation::trial ? 1 : 0, nullptr, 0);
             rd_kafka_CreateTopics(handle, &one, 1, options, queue);
           });
  if (!event) return std::unexpected(event.error());
  const auto results = items(rd_kafka_CreateTopics_result_topics, event->get());
  if (results.empty()) return std::unexpected(failure(RD_KAFKA_RESP_ERR__PARTIAL));
  return rd_kafka_topic_result_error(results.front());
}

}  // namespace dogear::cluster
