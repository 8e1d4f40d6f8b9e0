// Coroutines for one thread. Asio's own would put its headers, and 15 seconds of compiling, into every handler.
#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

#include <boost/intrusive/list.hpp>

#include "base/frame_pool.h"
#include "protocol/invariant.h"

namespace dogear {

template <class T>
struct TaskResult {
  std::optional<T> value;
  void return_value(T result) { value.emplace(std::move(result)); }
};

template <>
struct TaskResult<void> {
  void return_void() {}
};

// A coroutine that starts at once and runs until it has to wait. Awaiting it gives its result or its exception, so
// several can be started and then awaited. Destroying a task that waits cancels it.
template <class T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : TaskResult<T> {
    std::coroutine_handle<> awaiter = std::noop_coroutine();
    std::exception_ptr exception;

    static void* operator new(size_t size) { return FramePool::take(size); }
    static void operator delete(void* frame, size_t size) { FramePool::give_back(frame, size); }

    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_never initial_suspend() { return {}; }
    void unhandled_exception() { exception = std::current_exception(); }

    auto final_suspend() noexcept {
      struct ResumeAwaiter : std::suspend_always {
        std::coroutine_handle<> await_suspend(Handle self) noexcept { return self.promise().awaiter; }
      };
      return ResumeAwaiter{};
    }
  };

  // A task that is already done.
  Task()
    requires std::is_void_v<T>
  = default;

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Task() {
    if (handle_) handle_.destroy();
  }

  bool done() const { return !handle_ || handle_.done(); }

  bool await_ready() const { return done(); }
  void await_suspend(std::coroutine_handle<> awaiter) { handle_.promise().awaiter = awaiter; }
  T await_resume() {
    if (handle_ && handle_.promise().exception) std::rethrow_exception(handle_.promise().exception);
    if constexpr (!std::is_void_v<T>) return std::move(*handle_.promise().value);
  }

 private:
  using Handle = std::coroutine_handle<promise_type>;

  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

// The result of a coroutine that never suspends, because everything that it awaits blocks the thread instead.
template <class T>
T result_of_blocking(Task<T> task) {
  invariant(task.done(), "a coroutine that only blocks has ended when it returns");
  return task.await_resume();
}

// Like a condition variable: `while (!ready) co_await signal.wait();`. Waiters run inside `notify`.
class Signal {
  using Hook = boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

 public:
  struct Waiter : Hook, std::suspend_always {
    explicit Waiter(Signal& awaited) : signal(awaited) {}

    void await_suspend(std::coroutine_handle<> suspended) {
      handle = suspended;
      signal.waiters_.push_back(*this);
    }

    Signal& signal;
    std::coroutine_handle<> handle;
  };

  Waiter wait() { return Waiter(*this); }

  void notify() {
    if (waiters_.empty()) return;
    for (Waiters woken = std::move(waiters_); !woken.empty();) {
      const std::coroutine_handle<> handle = woken.front().handle;
      woken.pop_front();
      handle.resume();
    }
  }

 private:
  using Waiters = boost::intrusive::list<Waiter, boost::intrusive::constant_time_size<false>>;

  Waiters waiters_;
};

}  // namespace dogear
