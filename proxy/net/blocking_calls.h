#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <thread>

#include "proxy/net/socket.h"

namespace dogear {

// Keeps blocking work away from an event loop, by giving each call a thread of its own. Several loops may share one.
class BlockingCalls {
 public:
  // Gives the work's result or its exception, on the loop's thread. Destroying the task does not wait: the work runs
  // on, and its result is dropped. So the work must own what it uses, except for what lasts until `join`.
  template <class Work, class Result = std::invoke_result_t<Work&>>
  Task<Result> run(Loop& loop, Work work) {
    std::promise<Result> promise;
    std::future<Result> result = promise.get_future();
    Task<> running = run_and_wait(loop, [work = std::move(work), promise = std::move(promise)]() mutable {
      std::exception_ptr failure;
      try {
        return promise.set_value(work());
      } catch (...) {
        failure = std::current_exception();
      }
      promise.set_exception(std::move(failure));
    });
    co_await running;
    co_return result.get();
  }

  // How many calls are under way, including those whose tasks have been destroyed.
  size_t running() const { return running_; }

  // Waits for all work. No loop may be calling `run` any more. The destructor does this too.
  void join();

 private:
  struct Thread {
    std::atomic<bool> ended = false;
    std::jthread thread;
  };

  Task<> run_and_wait(Loop& loop, std::move_only_function<void()> work);
  void start(std::move_only_function<void()> work, std::move_only_function<void()> then);

  std::atomic<size_t> running_ = 0;
  std::mutex mutex_;
  std::list<Thread> threads_;
};

}  // namespace dogear
