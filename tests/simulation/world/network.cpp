#include "tests/simulation/world/network.h"

#include <deque>

namespace dogear::simulation {

using namespace std::chrono_literals;

namespace {

Network* the_network = nullptr;

// Until then nothing passes between the two. What TCP keeps trying to send arrives afterwards.
Instant cut_until(const Process& one, const Process& other) {
  const bool are_peers = &one != &other && one.name.starts_with("dogear") && other.name.starts_with("dogear");
  return are_peers ? std::max(one.cut_from_peers_until, other.cut_from_peers_until) : Instant{};
}

bool is_cut_from(const Process& instance, const Process& server) {
  return server.name == "broker" && instance.is_cut_from_broker();
}

}  // namespace

// What a loop has to do. Timers and connections outlive their loop, so they hold this weakly.
struct WorkQueue {
  static void post(const std::weak_ptr<WorkQueue>& to, std::move_only_function<void()> work) {
    const auto queue = to.lock();
    if (!queue) return;
    queue->ready.push_back(std::move(work));
    if (queue->runner != nullptr) queue->runner->wake_by({});
  }

  std::deque<std::move_only_function<void()>> ready;
  Fiber* runner = nullptr;
  bool stopped = false;
};

struct ConnectionEnd : std::enable_shared_from_this<ConnectionEnd> {
  // Its reader runs on its own loop.
  void wake_reader() {
    WorkQueue::post(loop, [self = shared_from_this()] { self->changed.notify(); });
  }

  // In order. Null is the end of the stream.
  void send(std::optional<std::string> bytes) {
    Scheduler& scheduler = Scheduler::current();
    const auto other = peer.lock();
    const Instant leaves = std::max(scheduler.now(), other ? cut_until(*owner, *other->owner) : Instant{});
    last_arrival = std::max(last_arrival, leaves + Network::latency());
    if (delivery_time && leaves > scheduler.now() + *delivery_time) {
      scheduler.at(scheduler.now() + *delivery_time, [self = weak_from_this()] {
        if (const auto end = self.lock()) end->break_off();
      });
    }
    const bool may_be_dropped = delivery_time && leaves > scheduler.now();
    scheduler.at(last_arrival, [from = weak_from_this(), may_be_dropped, to = peer, sent = std::move(bytes)] {
      const auto end = to.lock();
      if (!end || end->ended) return;
      if (may_be_dropped && (from.expired() || from.lock()->broken)) return end->break_off();
      sent ? void(end->input += *sent) : void(end->ended = true);
      end->wake_reader();
    });
  }

  void finish_writing() {
    if (!std::exchange(finished_writing, true)) send(std::nullopt);
  }

  void break_off() {
    ended = broken = true;
    input.clear();
    wake_reader();
  }

  const Process* owner = nullptr;
  std::weak_ptr<WorkQueue> loop;
  std::weak_ptr<ConnectionEnd> peer;
  std::string input;
  Instant last_arrival;  // of what this end has sent
  std::optional<std::chrono::milliseconds> delivery_time;
  Signal changed;
  bool ended = false;  // nothing more will arrive
  bool finished_writing = false;
  bool broken = false;
  bool closed = false;
};

struct Port : std::enable_shared_from_this<Port> {
  void offer(int descriptor) {
    if (!accept) return backlog.push_back(descriptor);
    WorkQueue::post(loop, [weak = weak_from_this(), descriptor] {
      if (const auto port = weak.lock()) port->accept(descriptor);
    });
  }

  const Process* owner = nullptr;
  std::weak_ptr<WorkQueue> loop;
  uint16_t number = 0;
  std::function<void(int)> accept;
  std::vector<int> backlog;
};

Network::Network() { the_network = this; }

Network::~Network() { the_network = nullptr; }

Network& Network::current() { return *the_network; }

std::chrono::microseconds Network::latency() {
  Run& run = Scheduler::current().run;
  return 50us + (run.fault(300) ? run.up_to(400'000us) : run.up_to(1500us));
}

void Network::disconnect(const Process& process) {
  std::erase_if(ends, [](const auto& one) { return one.expired(); });
  for (const auto& one : ends) {
    const auto end = one.lock();
    if (end->owner != &process) continue;
    end->finish_writing();
    end->break_off();
  }
}

void Network::cut_from_broker(Process& process, Instant until) {
  process.cut_from_broker_until = std::max(process.cut_from_broker_until, until);
  for (const auto& one : ends) {
    const auto end = one.lock();
    const auto other = end ? end->peer.lock() : nullptr;
    if (!other || !is_cut_from(*end->owner, *other->owner)) continue;
    end->break_off();
    other->break_off();
  }
}

void Network::reset_a_connection() {
  std::erase_if(ends, [](const auto& one) { return one.expired(); });
  if (ends.empty()) return;
  const auto end = Scheduler::current().run.pick(ends).lock();
  end->break_off();
  if (const auto other = end->peer.lock()) other->break_off();
}

}  // namespace dogear::simulation

namespace dogear {

using namespace simulation;

struct Loop::State {
  std::shared_ptr<WorkQueue> queue = std::make_shared<WorkQueue>();
};

Loop::Loop() : state_(std::make_unique<State>()) {}

Loop::~Loop() = default;

void Loop::run() {
  WorkQueue& queue = *state_->queue;
  queue.runner = &Fiber::current();
  for (queue.stopped = false; !queue.stopped;) {
    if (queue.ready.empty()) {
      queue.runner->park_until(never);
      continue;
    }
    auto work = std::move(queue.ready.front());
    queue.ready.pop_front();
    work();
  }
  queue.runner = nullptr;
}

void Loop::stop() {
  post([this] { state_->queue->stopped = true; });
}

void Loop::post(std::move_only_function<void()> work) { WorkQueue::post(state_->queue, std::move(work)); }

namespace {

Task<> sleep_on(std::weak_ptr<WorkQueue> loop, std::chrono::microseconds duration) {
  const auto over = std::make_shared<Signal>();
  Scheduler& scheduler = Scheduler::current();
  scheduler.at(scheduler.now() + duration, [queue = std::move(loop), weak = std::weak_ptr(over)] {
    if (const auto signal = weak.lock()) WorkQueue::post(queue, [signal] { signal->notify(); });
  });
  co_await over->wait();
}

}  // namespace

Task<> Loop::sleep(std::chrono::milliseconds duration) { return sleep_on(state_->queue, duration); }

struct Socket::State {
  std::shared_ptr<ConnectionEnd> end = std::make_shared<ConnectionEnd>();
};

Socket::Socket(Loop& loop) : state_(std::make_shared<State>()) {
  state_->end->owner = &Process::current();
  state_->end->loop = loop.state_->queue;
}

Socket::Socket(Loop& loop, int accepted)
    : state_(std::make_shared<State>(Network::current().not_yet_accepted.extract(accepted).mapped())) {
  state_->end->loop = loop.state_->queue;
}

Socket::~Socket() {
  if (state_) close();
}

// NOLINTNEXTLINE(performance-unnecessary-value-param)
Task<> Socket::connect(Endpoint endpoint, std::chrono::milliseconds timeout) {
  const auto end = state_->end;
  co_await sleep_on(end->loop, Network::latency());
  if (end->closed) throw Disconnected("closed while connecting");
  Network& network = Network::current();
  const auto port = network.ports[endpoint.text()].lock();
  if (!port || port->owner->dead() || end->owner->dead()) throw ConnectionRefused("Connection refused");
  if (cut_until(*end->owner, *port->owner) > end->owner->now() || is_cut_from(*end->owner, *port->owner)) {
    for (auto left = timeout; left > 0ms && !end->closed; left -= 20ms) co_await sleep_on(end->loop, 20ms);
    throw ConnectFailure("Connection timed out");
  }
  const auto other = std::make_shared<ConnectionEnd>();
  other->owner = port->owner;
  other->peer = end;
  end->peer = other;
  network.ends.insert(network.ends.end(), {end, other});
  network.not_yet_accepted[++network.last_descriptor] = other;
  port->offer(network.last_descriptor);
}

Task<size_t> Socket::read_some(std::span<char> space) {
  co_await readable();
  std::string& input = state_->end->input;
  const size_t count = input.copy(space.data(), space.size());
  input.erase(0, count);
  co_return count;
}

size_t Socket::write_some(std::string_view bytes, bool /*more*/) {
  ConnectionEnd& end = *state_->end;
  if (end.closed || end.broken || end.finished_writing) throw Disconnected("Broken pipe");
  end.send(std::string(bytes));
  return bytes.size();
}

// Like Asio, it goes back to the loop even if there is input.
Task<> Socket::readable() {
  const auto end = state_->end;
  const auto ready = [&] { return !end->input.empty() || end->ended; };
  if (ready()) end->wake_reader();
  do co_await end->changed.wait();
  while (!ready());
  if (end->closed || end->broken) throw Disconnected(end->closed ? "closed" : "Connection reset by peer");
}

Task<> Socket::writable() { return {}; }

void Socket::finish_writing() { state_->end->finish_writing(); }

void Socket::close() {
  if (std::exchange(state_->end->closed, true)) return;
  finish_writing();
  state_->end->break_off();
}

void Socket::drop_late_data(std::chrono::milliseconds time) { state_->end->delivery_time = time; }

// A simulated restart keeps no socket open.
int Socket::release() {
  close();
  return -1;
}

bool Socket::hung_up() const { return state_->end->ended; }

int Socket::descriptor() const { return state_->end->closed ? -1 : std::numeric_limits<int>::max(); }

std::string Socket::peer_host() const { return "/127.0.0.1"; }

struct Listener::State : Port {};

Listener::Listener(Loop& loop, const Endpoint& endpoint) : state_(std::make_shared<State>()) {
  state_->owner = &Process::current();
  state_->loop = loop.state_->queue;
  state_->number = endpoint.port;
  if (!state_->owner->dead()) Network::current().ports[endpoint.text()] = state_;
}

Listener::Listener(Loop& /*loop*/, int /*listening*/) { throw std::runtime_error("no port outlives its process here"); }

Listener::~Listener() = default;

int Listener::descriptor() const { return state_ ? std::numeric_limits<int>::max() : -1; }

uint16_t Listener::port() const { return state_->number; }

void Listener::start(std::function<void(int)> accept) {
  state_->accept = std::move(accept);
  for (const int descriptor : std::exchange(state_->backlog, {})) state_->offer(descriptor);
}

}  // namespace dogear
