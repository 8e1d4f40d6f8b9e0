#include "tests/simulation/world/scheduler.h"

#include <cxxabi.h>

#include <algorithm>
#include <utility>

#include "protocol/invariant.h"
#include "tests/simulation/world/network.h"

// Null unless the build has AddressSanitizer, which must be told when the stack changes.
extern "C" {
// NOLINTBEGIN(bugprone-reserved-identifier)
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** saved, const void* stack, size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* saved, const void** last_stack, size_t* last_size);
// NOLINTEND(bugprone-reserved-identifier)
}

namespace dogear::simulation {

using namespace std::chrono_literals;

namespace {

constexpr size_t stack_size = mebibyte;
constexpr auto longest_run = 1h;

Scheduler* the_scheduler = nullptr;

void leave_stack(void** saved, const void* next, size_t size) {
  if (__sanitizer_start_switch_fiber != nullptr) __sanitizer_start_switch_fiber(saved, next, size);
}

void arrive_on_stack(void* saved, const void** last, size_t* size) {
  if (__sanitizer_finish_switch_fiber != nullptr) __sanitizer_finish_switch_fiber(saved, last, size);
}

class SimulatedThread final : public BackgroundThread {
 public:
  explicit SimulatedThread(Process& process) : process_(process) {}
  ~SimulatedThread() override { stop(); }

  void start(Instant first, Round round) override {
    fiber_ = Fiber::start(process_, [this, first, work = std::move(round)] {
      for (Instant next = first; sleep_until(next);) next = work(stop_.get_token());
    });
  }

  void stop() override {
    if (!fiber_) return;
    stop_.request_stop();
    wake_by({});
    fiber_->join();
    fiber_.reset();
  }

  void wake_by(Instant time) override {
    wake_ = std::min(wake_, time);
    if (between_rounds_) fiber_->wake_by(time);
  }

 private:
  bool sleep_until(Instant latest) {
    between_rounds_ = true;
    wake_ = std::min(wake_, latest);
    if (!stop_.stop_requested()) fiber_->park_until(wake_);
    between_rounds_ = false;
    wake_ = never;
    return !stop_.stop_requested();
  }

  Process& process_;
  std::stop_source stop_;
  std::shared_ptr<Fiber> fiber_;
  Instant wake_ = never;
  bool between_rounds_ = false;
};

}  // namespace

Scheduler::Scheduler(Run& seeded) : run(seeded) { the_scheduler = this; }

Scheduler::~Scheduler() {
  events_.clear();
  the_scheduler = nullptr;
}

Scheduler& Scheduler::current() { return *the_scheduler; }

void Scheduler::at(Instant time, std::move_only_function<void()> event) {
  events_.push_back({std::max(time, now_), ++events_made_, std::move(event)});
  std::ranges::push_heap(events_, std::less{});
}

void Scheduler::finish(const Fiber& main) {
  for (const Instant deadline = now_ + longest_run; !main.ended();) {
    invariant(!events_.empty() && now_ < deadline, "no simulated thread hangs");
    std::ranges::pop_heap(events_, std::less{});
    Event event = std::move(events_.back());
    events_.pop_back();
    now_ = event.time;
    event.action();
  }
}

Fiber::Fiber(Process& owner, std::function<void()> body)
    : process(owner),
      body_(std::move(body)),
      stack_(std::make_unique_for_overwrite<char[]>(stack_size)) {  // NOLINT(modernize-avoid-c-arrays)
  getcontext(&context_);
  context_.uc_stack = {.ss_sp = stack_.get(), .ss_size = stack_size};
  makecontext(&context_, enter, 0);
}

std::shared_ptr<Fiber> Fiber::start(Process& owner, std::function<void()> body) {
  std::shared_ptr<Fiber> fiber(new Fiber(owner, std::move(body)));
  fiber->wake_by({});
  return fiber;
}

void Fiber::enter() {
  Fiber& self = current();
  arrive_on_stack(nullptr, &self.scheduler_stack_, &self.scheduler_stack_size_);
  try {
    self.body_();
  } catch (const std::exception& error) {
    Scheduler::current().run.fail(self.process.name + ": " + error.what());
  }
  self.ended_ = true;
  self.suspend();
}

void Fiber::park_until(Instant time) {
  parked_ = true;
  wake_ = never;
  wake_by(time);
  suspend();
}

void Fiber::wake_by(Instant time) {
  Scheduler& scheduler = Scheduler::current();
  time = std::max(time, scheduler.now());
  if (!parked_ || time >= wake_) return;
  wake_ = time;
  // Threads that wake together run in any order.
  const Instant when = std::max(time, process.frozen_until()) + scheduler.run.up_to(50us);
  scheduler.at(when, [weak = weak_from_this(), number = ++wake_number_] {
    const auto fiber = weak.lock();
    if (fiber && fiber->wake_number_ == number) fiber->resume();
  });
}

void Fiber::join() {
  while (!ended_) Process::current().sleep_for(5ms);
}

void Fiber::resume() {
  Scheduler& scheduler = Scheduler::current();
  if (scheduler.now() < process.frozen_until()) {
    wake_ = never;
    return wake_by({});
  }
  auto& of_the_thread = *reinterpret_cast<Exceptions*>(abi::__cxa_get_globals());
  parked_ = false;
  scheduler.running = this;
  std::swap(of_the_thread, exceptions_);
  void* saved = nullptr;
  leave_stack(&saved, stack_.get(), stack_size);
  swapcontext(&scheduler_context_, &context_);
  arrive_on_stack(saved, nullptr, nullptr);
  std::swap(of_the_thread, exceptions_);
  scheduler.running = nullptr;
}

void Fiber::suspend() {
  void* saved = nullptr;
  leave_stack(ended_ ? nullptr : &saved, scheduler_stack_, scheduler_stack_size_);
  swapcontext(&context_, &scheduler_context_);
  arrive_on_stack(saved, nullptr, nullptr);
}

void Process::freeze(std::chrono::milliseconds time) {
  const Instant from = std::max(now(), frozen_until_);
  frozen_until_ = std::max(frozen_until_, now() + time);
  if (scheduler_.run.sabotage == Sabotage::stop_frozen_clocks) time_not_counted_ += frozen_until_ - from;
}

void Process::kill() {
  died_ = std::min(died_, now());
  Network::current().disconnect(*this);
}

Timestamp Process::wall_clock() const {
  return Timestamp{std::chrono::days{20'000}} + std::chrono::floor<std::chrono::milliseconds>(now().time_since_epoch());
}

void Process::sleep_until(Instant time) {
  while (now() < time) Fiber::current().park_until(time);
}

std::unique_ptr<BackgroundThread> Process::make_thread(const char* /*thread_name*/) {
  return std::make_unique<SimulatedThread>(*this);
}

Uuid Process::random_uuid() {
  Uuid id;
  for (char& byte : id.bytes) byte = static_cast<char>(scheduler_.run.below(256));
  return id;
}

}  // namespace dogear::simulation
