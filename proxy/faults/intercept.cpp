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

Task<Subject> read_subject(const Client& client, const RequestFrame& request, Faults::Interest interest) {
  const SubjectApi* api = find_subject(request.head.key);
  if (api == nullptr) co_return {};
  Subject subject = api->read(request);
  const bool by_id = !subject.topics.empty() && !subject.topics.front().id.empty();
  if (!by_id || (interest != Faults::Interest::in_topics && subject.offsets.empty())) co_return subject;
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
  for (const GroupId& group : subject.groups) {
    coordinator::EventLog::Entry entry{.kind = "fault",
                                       .api = name,
                                       .outcome = outcome,
                                       .client_id = std::string(request.client_id),
                                       .generation = subject.generation,
                                       .text = rule.id};
    if (!subject.members.empty()) entry.member = MemberId{subject.members.front()};
    entry.offsets.reserve(subject.offsets.size());
    for (const Subject::Offset& one : subject.offsets)
      entry.offsets.push_back({subject.topics[one.topic].name, one.partition, one.offset, rule.error});
    client.events.add(group, std::move(entry));
  }
}

// The replies to earlier requests still go out, and this one's is lost only once it is durable.
Task<> close_connection(const Client& client) {
  Channel& channel = client.channel;
  co_await channel.drain(0);
  while (channel.holds() > 0) co_await client.executor.sleep(1ms);
  throw Disconnected("a fault rule closed the connection");
}

Task<> drop_reply(const Client& client, std::string_view frame, const LogPartitions* scope, const Subject& subject) {
  if (coordinator::is_answered(read_request_head(frame))) {
    client.handler.drop_replies();
    co_await client.handler.serve(frame, scope);
  } else {
    Task<std::string> response = client.broker.exchange(frame, coordinator::BrokerConnection::Deadline::unlimited);
    if (subject.has_response) co_await response;
  }
  co_await close_connection(client);
}

Task<> hold(const Client& client, Faults& faults, const Faults::Hit& hit) {
  const absl::Cleanup end = [&] { faults.end_hold(hit); };
  while (faults.holds(hit)) co_await client.executor.sleep(2ms);
}

}  // namespace

Task<bool> serve_with_faults(Client client, Faults& faults, std::string_view frame, const LogPartitions* scope) {
  const RequestFrame request = split_request(frame);
  const Faults::Interest interest = faults.interest_in(request.head.key, request.client_id);
  const Subject subject =
      interest != Faults::Interest::none ? co_await read_subject(client, request, interest) : Subject{};
  if (const auto hit = interest != Faults::Interest::none ? faults.fire(request, subject) : std::nullopt) {
    record(client, request, subject, hit->rule);
    if (hit->rule.action != Action::drop_reply) faults.count(*hit);
    switch (hit->rule.action) {
      case Action::error:
        // That is how a broker refuses a producer that wants no response.
        if (!subject.has_response) co_await close_connection(client);
        find_subject(request.head.key)->refuse(request, hit->rule.error, client.channel.output());
        co_return true;
      case Action::delay:
        co_await client.executor.sleep(hit->rule.delay);
        break;
      case Action::hold:
        co_await hold(client, faults, *hit);
        break;
      case Action::drop_reply: {
        const absl::Cleanup count = [&] { faults.count(*hit); };
        co_await drop_reply(client, frame, scope, subject);
        break;
      }
      case Action::close:
        co_await close_connection(client);
    }
  }
  if (!coordinator::is_answered(request.head)) co_return false;
  co_await client.handler.serve(frame, scope);
  co_return true;
}

}  // namespace dogear::faults
