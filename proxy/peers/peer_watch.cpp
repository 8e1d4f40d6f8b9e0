#include "proxy/peers/peer_watch.h"

#include "base/limits.h"
#include "proxy/peers/ping.h"

namespace dogear::peers {

using namespace std::chrono_literals;
using storage::replicated::Contact;

namespace {

constexpr auto ping_interval = 200ms;

}  // namespace

// A thread of its own, so that busy clients do not delay the pings.
PeerWatch::PeerWatch(const Peers& peers, Environment& environment)
    : peers_(peers), thread_(environment.make_thread("peer-watch")) {
  thread_->start({}, [this](const std::stop_token&) {
    const Task<> following = follow_instances();
    loop_.run();
    return never;
  });
}

PeerWatch::~PeerWatch() {
  loop_.stop();
  thread_->stop();
}

Task<> PeerWatch::follow_instances() {
  for (std::map<std::string, Task<>> watches;; co_await loop_.sleep(50ms)) {
    std::map<std::string, Task<>> before = std::exchange(watches, {});
    for (const storage::ReplicatedLog::Instance& one : log_.instances()) {
      if (!one.pings || watches.contains(one.address)) continue;
      auto running = before.extract(one.address);
      watches.emplace(one.address, running ? std::move(running.mapped()) : watch(one.address));
    }
  }
}

Task<> PeerWatch::watch(std::string address) {
  while (true) {
    bool has_answered = false;
    try {
      Channel link(Socket(loop_), [&] { link.socket().close(); });
      co_await open_link(loop_, link, peers_, address);
      link.socket().drop_late_data(link_delivery_time);
      const Task<> pinging = keep_pinging(link);
      while (true) {
        const LinkFrame frame = co_await read_frame(link, ping_limit);
        if (frame.kind != LinkMessage::ping) throw protocol::Malformed("it has sent a message that was not due");
        take_ping(frame.body, Contact::Kind::answered, peers_.directory);
        link.consume(frame.size);
        has_answered = true;
      }
    } catch (const ConnectionRefused& error) {
      log_.note({Contact::Kind::refused, address, false, error.what()});
    } catch (const std::runtime_error& error) {
      log_.note({Contact::Kind::failed, address, false, error.what()});
    }
    co_await loop_.sleep(has_answered ? 10ms : ping_interval);
  }
}

Task<> PeerWatch::keep_pinging(Channel& link) {
  for (;; co_await loop_.sleep(ping_interval)) write_ping(link, peers_.directory);
}

}  // namespace dogear::peers
