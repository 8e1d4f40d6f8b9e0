#include "proxy/faults/intercept.h"

#include <absl/cleanup/cleanup.h>
#include <spdlog/spdlog.h>

#include "protocol/errors.h"
#include "protocol/text.h"
#include "proxy/coordinator/api_traits.h"

namespace dogear::faults {

using namespace protocol;
using namespace std::chrono_literals;
using Action = FaultRule::Action;

namespace {

bool fails_in_part(const FaultRule& rule) { return rule.action == Action::error && !rule.partitions.empty(); }

Task<Subject> read_subject(const Client& client, const RequestFrame& request, Faults::Interest interest) {
  const SubjectApi* api = find_subject(request.head.key);
  if (api == nullptr) co_return {};
  Subject subject = api->read(request);
  const bool by_id = !subject.topics.empty() && !subject.topics.front().id.empty();
  const bool is_logged_with_topics = !subject.offsets.empty() || request.head.key == ApiKey::produce;
  if (!by_id || (interest != Faults::Interest::in_topics && !is_logged_with_topics)) co_return subject;
  std::vector<Uuid> ids;
  std::ranges::transform(subject.topics, std::back_inserter(ids), &Subject::Topic::id);
  for (size_t index = 0; auto& topic : co_await client.handler.find_topics(ids, request.client_id))
    subject.topics[index++].name = std::move(topic.name);
  co_return subject;
}

void record(const Client& client, const RequestFrame& request, const Subject& subject, const FaultRule& rule) {
  const std::string outcome =
      rule.action == Action::error ? protocol::name_of(rule.error) : std::string(name_of(rule.action));
  const std::string_view name = api(request.head.key).name;
  spdlog::debug("fault {}: {} on {} of client {}", protocol::quoted(rule.id), outcome, name,
                protocol::quoted(request.client_id));
  coordinator::EventLog::Entry entry{.kind = "fault",
                                     .api = name,
                                     .outcome = outcome,
                                     .client_id = std::string(request.client_id),
                                     .generation = subject.generation,
                                     .text = rule.id};
  if (!subject.members.empty()) entry.member = MemberId{subject.members.front()};
  for (const Subject::Offset& one : subject.offsets) {
    const std::string& topic = subject.topics[one.topic].name;
    if (!fails_in_part(rule) || (topic == rule.topic && rule.partitions.contains(one.partition)))
      entry.offsets.push_back({topic, one.partition, one.offset, rule.error});
  }
  for (const GroupId& group : subject.groups) client.events.add(group, entry);
  if (!subject.groups.empty()) return;
  for (const Subject::Topic& topic : subject.topics) {
    for (const int32_t index : topic.partitions) entry.partitions.emplace_back(topic.name, index);
  }
  client.events.add_for_client(entry);
}

// First lets the replies to earlier requests go out, and waits until what this request has written is durable.
Task<> close_connection(const Client& client) {
  Channel& channel = client.channel;
  co_await channel.drain(0);
  while (channel.holds() > 0) co_await client.executor.sleep(1ms);
  throw Disconnected("a fault rule closed the connection");
}

// Serves the request, and returns the reply instead of sending it to the client.
Task<std::string> serve_without_replying(const Client& client, std::string_view frame, const LogPartitions* scope,
                                         const Subject& subject) {
  if (!coordinator::is_answered(read_request_head(frame))) {
    Task<std::string> response = client.broker.exchange(frame, coordinator::BrokerConnection::Deadline::unlimited);
    if (!subject.has_response) co_return "";
    co_return co_await response;
  }
  Buffer reply;
  client.handler.divert_replies(&reply);
  const absl::Cleanup restore = [&] { client.handler.divert_replies(nullptr); };
  co_await client.handler.serve(frame, scope);
  co_return std::string(reply.view());
}

Task<> fail(const Client& client, const RequestFrame& request, std::string_view frame, const LogPartitions* scope,
            const Subject& subject, const FaultRule& rule) {
  const SubjectApi& api = *find_subject(request.head.key);
  const bool in_part = fails_in_part(rule) || api.refuse == nullptr;
  const auto topic = std::ranges::find(subject.topics, rule.topic, &Subject::Topic::name);
  const Part part{rule.topic, topic != subject.topics.end() ? topic->id : Uuid{}, rule.partitions, rule.error};
  const std::string served = rule.is_applied ? std::string(frame) : in_part ? api.without(request, frame, part) : "";
  std::string reply;
  if (!served.empty()) reply = co_await serve_without_replying(client, served, scope, subject);
  // That is how a broker refuses a producer that wants no response.
  if (!subject.has_response) co_await close_connection(client);
  if (!in_part) co_return api.refuse(request, rule.error, client.channel.output());
  Buffer edited;
  api.refuse_part(request, reply, part, edited);
  client.pass_on(edited.view(), request.head);
}

Task<> hold(const Client& client, Faults& faults, const Faults::Hit& hit) {
  const absl::Cleanup end = [&] { faults.end_hold(hit); };
  while (*hit.outcome == Faults::HoldOutcome::held) co_await client.executor.sleep(2ms);
  if (*hit.outcome == Faults::HoldOutcome::dropped) co_await close_connection(client);
}

}  // namespace

Task<bool> serve_with_faults(Client client, Faults& faults, std::string_view frame, const LogPartitions* scope) {
  while (faults.awaits_copies()) co_await client.executor.sleep(10ms);
  const RequestFrame request = split_request(frame);
  const Faults::Interest interest = faults.interest_in(request.head.key, request.client_id);
  const Subject subject =
      interest != Faults::Interest::none ? co_await read_subject(client, request, interest) : Subject{};
  if (const auto hit =
          interest != Faults::Interest::none ? faults.fire(request, subject, client.broker.broker()) : std::nullopt) {
    record(client, request, subject, hit->rule);
    const bool is_served_first = hit->rule.action == Action::drop_reply || hit->rule.action == Action::error;
    if (!is_served_first) faults.count(*hit);
    const absl::Cleanup count = [&] {
      if (is_served_first) faults.count(*hit);
    };
    switch (hit->rule.action) {
      case Action::error:
        co_await fail(client, request, frame, scope, subject, hit->rule);
        co_return true;
      case Action::delay:
        co_await client.executor.sleep(hit->rule.delay);
        break;
      case Action::hold:
        co_await hold(client, faults, *hit);
        break;
      case Action::drop_reply:
        co_await serve_without_replying(client, frame, scope, subject);
        [[fallthrough]];
      case Action::close:
        co_await close_connection(client);
    }
  }
  if (!coordinator::is_answered(request.head)) co_return false;
  co_await client.handler.serve(frame, scope);
  co_return true;
}

}  // namespace dogear::faults
