#include "proxy/relay/broker_watch.h"

#include <spdlog/spdlog.h>

#include "proxy/net/stream.h"
#include "proxy/relay/ask_versions.h"

namespace dogear::relay {
namespace {

using namespace std::chrono_literals;

constexpr auto watch_interval = 250ms;
constexpr auto quiet_time = 1s;
// The shortest usual session, 6 s, has at least 3 s left when a heartbeat is due.
constexpr auto silence_time = 2500ms;
constexpr auto check_timeout = 5s;
// Groups are walked this often to learn which brokers still matter, and more often while one is silent.
constexpr auto usual_walk_interval = 10s;
constexpr auto outage_walk_interval = 1s;

}  // namespace

BrokerWatch::BrokerWatch(const Shared& shared) : shared_(shared), running_(run()) {
  thread_->start({}, [this](const std::stop_token&) {
    loop_.run();
    return never;
  });
}

BrokerWatch::~BrokerWatch() {
  loop_.stop();
  thread_->stop();
}

Task<> BrokerWatch::run() {
  for (Instant walked;;) {
    co_await loop_.sleep(watch_interval);
    const Instant now = environment_.now();
    for (const BrokerId id : shared_.brokers.take_watched()) watched_.try_emplace(id, now).first->second.used = now;

    std::set<BrokerId> silent;
    for (auto& [id, broker] : watched_) {
      if (is_silent(id, broker)) silent.insert(id);
    }
    if (silent == silent_ && now < walked + (silent.empty() ? usual_walk_interval : outage_walk_interval)) continue;
    for (const BrokerId id : silent) {
      if (silent_.contains(id)) continue;
      spdlog::warn("{}, so members' sessions stand still until their coordinator is back",
                   id == Brokers::unknown ? "no broker answers" : fmt::format("broker {} does not answer", id));
    }
    silent_ = std::move(silent);
    tell_groups();
    walked = now;
  }
}

bool BrokerWatch::is_silent(BrokerId id, Watched& broker) {
  const Instant now = environment_.now();
  if (shared_.brokers.take_heard(id)) {
    broker.heard = now;
    broker.check_failed = false;
  }
  const bool may_ask = now >= broker.asked + (broker.check.done() ? quiet_time : check_timeout);
  if (may_ask && now >= broker.heard + quiet_time) broker.check = ask(id, broker);
  return broker.check_failed || now >= broker.heard + silence_time;
}

Task<> BrokerWatch::ask(BrokerId id, Watched& broker) {
  broker.asked = environment_.now();
  const std::vector<Brokers::Target> targets = shared_.brokers.targets(id);
  for (size_t tried = 0; tried < targets.size(); ++tried) {
    // A broker that hangs is not the first to be asked the next time.
    const Brokers::Target& target = targets[broker.next_target++ % targets.size()];
    try {
      co_await ask_versions(loop_, target.endpoint, shared_.security.for_own_connection());
    } catch (const TlsFailure&) {  // NOLINT(bugprone-empty-catch): a failed handshake shows that it is up
    } catch (const ConnectFailure&) {
      continue;
    } catch (const std::runtime_error&) {
      // A broker at its limit on connections closes new ones, and so does a balancer in front of a dead broker.
      if (target.activity == nullptr || target.activity->connections == 0) continue;
    }
    --broker.next_target;
    broker.heard = environment_.now();
    break;
  }
  broker.check_failed = broker.heard < broker.asked;
}

void BrokerWatch::tell_groups() {
  std::map<BrokerId, bool> has_left;
  for (const BrokerId id : silent_) has_left[id] = shared_.brokers.has_left(id);

  const std::set<BrokerId> in_use = report_silent_brokers(shared_.coordinator.begin(), has_left);
  const Instant recently = environment_.now() - usual_walk_interval;
  std::erase_if(watched_, [&](const auto& one) { return !in_use.contains(one.first) && one.second.used < recently; });
  for (const BrokerId id : in_use) watched_.try_emplace(id, environment_.now());
}

}  // namespace dogear::relay
