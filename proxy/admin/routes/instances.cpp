#include "proxy/admin/routes/instances.h"

#include <future>
#include <thread>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <spdlog/spdlog.h>

#include "base/limits.h"
#include "base/may_warn.h"
#include "proxy/peers/link.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

namespace {

struct CallMessage {
  std::string method;
  Bytes target;
  Bytes body;
  std::string caller;
  LogPartitions scope;

  static void fields(auto& wire, auto& self) {
    wire(self.method);
    wire(self.target);
    wire(self.body);
    wire(self.caller);
    wire(self.scope);
  }
};

struct AnswerMessage {
  int32_t status = 0;
  Bytes body;

  static void fields(auto& wire, auto& self) {
    wire(self.status);
    wire(self.body);
  }
};

// Objects are merged, lists joined and numbers added. Of other values, the first that is not null wins.
void merge(json::value& whole, json::value part) {
  if (whole.is_object() && part.is_object()) {
    for (auto& [key, value] : part.get_object()) merge(whole.get_object()[key], std::move(value));
  } else if (whole.is_array() && part.is_array()) {
    for (json::value& one : part.get_array()) whole.get_array().push_back(std::move(one));
  } else if (whole.is_number() && part.is_number()) {
    whole = whole.to_number<int64_t>() + part.to_number<int64_t>();
  } else if (whole.is_null()) {
    whole = std::move(part);
  }
}

json::object ask(const Route& route, const Call& call, const std::string& address, const LogPartitions& scope) {
  const peers::Peers* peers = call.services.peers;
  if (peers == nullptr || address == peers->directory.own_address()) {
    return route.answer({call.services, call.request, call.target, call.group,
                         call.services.coordinator.begin(&scope, call.request.caller)});
  }
  const HttpRequest& request = call.request;
  const std::string message = protocol::encode(
      CallMessage{request.method, {request.target}, {request.body}, request.caller, scope}, peers::link_format);
  const auto began = Clock::now();
  const auto still_wanted = [&] {
    return !call.job.stopping.stop_requested() && !(route.only_waits && request.caller_gone.stop_requested()) &&
           (scope.empty() ? Clock::now() < began + failover_time
                          : peers->directory.owner_of(scope.front()).value_or(address) == address);
  };
  const auto answer =
      protocol::decode<AnswerMessage>(peers::call_peer(*peers, address, message, still_wanted), peers::link_format);
  json::object body = json::parse(answer.body.data).as_object();
  if (answer.status == 200) return body;
  // An error crosses the link as only a status and a text. Earlier releases expect that, so the text gives its type.
  const std::string error(body.at("error").as_string());
  if (error == NotCoordinator().what()) throw NotCoordinator();
  throw Refusal(refusal_kind(answer.status), error);
}

// Asks the live instances that are not among `asked`. One that fails is logged and left out.
std::vector<json::object> ask_remaining_instances(const Route& route, const Call& call,
                                                  peers::Directory::Shares asked) {
  std::vector<std::pair<std::string, std::future<json::object>>> pending;
  for (const auto& instance : call.services.peers->directory.log().instances()) {
    if (!asked.try_emplace(instance.address).second) continue;
    pending.emplace_back(instance.address, std::async(std::launch::async, [&, address = instance.address] {
                           return ask(route, call, address, {});
                         }));
  }
  std::vector<json::object> answers;
  for (auto& [address, answer] : pending) {
    try {
      answers.push_back(answer.get());
    } catch (const std::runtime_error& error) {
      spdlog::log(may_warn() ? spdlog::level::warn : spdlog::level::debug, "{} /{} leaves out the instance at {}: {}",
                  route.method, route.path, address, error.what());
    }
  }
  return answers;
}

json::object ask_owners(const Route& route, const Call& call, const peers::Directory::Shares& shares) {
  std::vector<std::future<json::object>> answers;
  answers.reserve(shares.size());
  for (const auto& share : shares) {
    answers.push_back(std::async(std::launch::async, [&] { return ask(route, call, share.first, share.second); }));
  }
  json::value whole;
  for (auto& answer : answers) merge(whole, answer.get());
  if (route.includes_non_owners) {
    for (json::object& answer : ask_remaining_instances(route, call, shares)) merge(whole, std::move(answer));
  }
  return std::move(whole.as_object());
}

}  // namespace

json::object gather(const Route& route, const Call& call) {
  if (route.reach == Route::Reach::here) return route.answer(call);
  const coordinator::Coordinator& groups = call.services.coordinator;
  const bool to_owner = route.reach == Route::Reach::owner || route.reach == Route::Reach::owner_step;
  const LogPartitions partitions = to_owner ? LogPartitions{groups.partition_of(call.group)} : groups.all_partitions();
  if (call.services.peers == nullptr) return ask(route, call, "", partitions);

  // Retry until a failover is over. A change is retried only if no instance can have received it.
  std::string failure = "a partition of the log has no owner";
  for (const auto deadline = Clock::now() + failover_time;
       Clock::now() < deadline && !call.job.stopping.stop_requested(); std::this_thread::sleep_for(50ms)) {
    const auto shares = call.services.peers->directory.shares_of(partitions);
    if (!shares) continue;
    try {
      return ask_owners(route, call, *shares);
    } catch (const peers::Unreachable& error) {
      if (route.method != "GET" && (error.was_sent || shares->size() > 1)) throw;
      failure = error.what();
    } catch (const NotCoordinator&) {
      if (route.method != "GET") throw;
    }
  }
  throw Refusal(Refusal::unavailable, failure);
}

json::object gather_step(const Route& route, const Call& call, const std::string& query, const std::string& body) {
  const std::string target = "/" + std::string(route.path) + "?" + query;
  const HttpRequest request{
      .method = std::string(route.method), .target = target, .body = body, .caller = call.request.caller};
  const Target parsed = Target::parse(target).value();
  return gather(route, {call.services, request, parsed, call.group, call.job});
}

json::object gather_background_step(const Route& route, const Services& services, const std::string& query) {
  const HttpRequest request;
  const Target target;
  return gather_step(route, {services, request, target, {}, services.coordinator.begin()}, query, "");
}

std::vector<json::object> ask_other_instances(const Route& route, const Services& services, const std::string& query) {
  const HttpRequest request{.method = std::string(route.method), .target = "/" + std::string(route.path) + "?" + query};
  const Target target;
  return ask_remaining_instances(route, {services, request, target, {}, services.coordinator.begin()},
                                 {{services.peers->directory.own_address(), {}}});
}

PassedCall PassedCall::decode(std::string_view bytes) {
  auto message = protocol::decode<CallMessage>(bytes, peers::link_format);
  return {{.method = message.method,
           .target = std::move(message.target.data),
           .body = std::move(message.body.data),
           .caller = message.caller},
          std::move(message.scope)};
}

std::string encode_answer(unsigned status, const json::object& body) {
  return protocol::encode(AnswerMessage{static_cast<int32_t>(status), {json::serialize(body)}}, peers::link_format);
}

}  // namespace dogear::admin
