#include "proxy/relay/faults/intercept.h"

#include <absl/cleanup/cleanup.h>
#include <spdlog/spdlog.h>

#include "protocol/errors.h"
#include "protocol/text.h"

namespace dogear::relay {

using namespace protocol;
using namespace std::chrono_literals;
using Action = FaultRule::Action;

namespace {

Task<Subject> read_subject(Local& local, const RequestFrame& request, Faults::Interest interest) {
  const SubjectApi* api = find_subject(request.head.key);
  if (api == nullptr) co_return {};
  Subject subject = api->read(request);
  const bool by_id = !subject.topics.empty() && !subject.topics.front().id.empty();
  if (!by_id || (interest != Faults::Interest::in_topics && subject.offsets.empty())) co_return subject;
  std::vector<Topics::Wanted> wanted;
  wanted.reserve(subject.topics.size());
  for (const Subject::Topic& topic : subject.topics) wanted.push_back({.id = topic.id});
  local.probes.client_id = request.client_id;
  for (size_t index = 0; Topic & topic : co_await local.topics.find(wanted))
    subject.topics[index++].name = std::move(topic.name);
  co_return subject;
}

void record(Local& local, const RequestFrame& request, const Subject& subject, const FaultRule& rule) {
  const std::string outcome =
      rule.action == Action::error ? protocol::name_of(rule.error) : std::string(name_of(rule.action));
  const std::string_view name = api(request.head.key).name;
  spdlog::debug("fault {}: {} on {} of client {}", protocol::quoted(rule.id), outcome, name,
                protocol::quoted(request.client_id));
  for (const GroupId& group : subject.groups) {
    shards::Recorder::Entry entry{.kind = "fault",
                                  .api = name,
                                  .outcome = outcome,
                                  .client_id = std::string(request.client_id),
                                  .generation = subject.generation,
                                  .text = rule.id};
    if (!subject.members.empty()) entry.member = MemberId{subject.members.front()};
    entry.offsets.reserve(subject.offsets.size());
    for (const Subject::Offset& one : subject.offsets)
      entry.offsets.push_back({subject.topics[one.topic].name, one.partition, one.offset, rule.error});
    local.shards.recorder()->add(group, std::move(entry));
  }
}

// The replies to earlier requests still go out, and this one's is lost only once it is durable.
Task<> close_connection(Local& local) {
  Channel& channel = local.connection().channel();
  co_await channel.drain(0);
  while (channel.holds() > 0) co_await local.loop.sleep(1ms);
  throw Disconnected("a fault rule closed the connection");
}

Task<> drop_reply(Local& local, std::string_view frame, const shards::Errand::Partitions* scope,
                  const Subject& subject) {
  if (Local::takes(read_request_head(frame))) {
    local.drop_replies();
    co_await local.serve(frame, scope);
  } else {
    Task<std::string> response = local.probes.upstream.exchange(frame, BrokerLine::Patience::unlimited);
    if (subject.has_response) co_await response;
  }
  co_await close_connection(local);
}

Task<> hold(Local& local, Faults& faults, const Faults::Hit& hit) {
  const absl::Cleanup end = [&] { faults.end_hold(hit); };
  while (faults.holds(hit)) co_await local.loop.sleep(2ms);
}

}  // namespace

Task<bool> serve_with_faults(Local& local, Faults& faults, std::string_view frame,
                             const shards::Errand::Partitions* scope) {
  const RequestFrame request = split_request(frame);
  const Faults::Interest interest = faults.interest_in(request.head.key, request.client_id);
  const Subject subject =
      interest != Faults::Interest::none ? co_await read_subject(local, request, interest) : Subject{};
  if (const auto hit = interest != Faults::Interest::none ? faults.fire(request, subject) : std::nullopt) {
    record(local, request, subject, hit->rule);
    if (hit->rule.action != Action::drop_reply) faults.count(*hit);
    switch (hit->rule.action) {
      case Action::error:
        // That is how a broker refuses a producer that wants no response.
        if (!subject.has_response) co_await close_connection(local);
        find_subject(request.head.key)->refuse(request, hit->rule.error, local.connection().channel().output());
        co_return true;
      case Action::delay:
        co_await local.loop.sleep(hit->rule.delay);
        break;
      case Action::hold:
        co_await hold(local, faults, *hit);
        break;
      case Action::drop_reply: {
        const absl::Cleanup count = [&] { faults.count(*hit); };
        co_await drop_reply(local, frame, scope, subject);
        break;
      }
      case Action::close:
        co_await close_connection(local);
    }
  }
  if (!Local::takes(request.head)) co_return false;
  co_await local.serve(frame, scope);
  co_return true;
}

}  // namespace dogear::relay
