#include "proxy/net/blocking_calls.h"

namespace dogear {
namespace {

// All that the thread and the waiting task share. Either may end first.
struct SharedWait {
  std::mutex mutex;
  Loop* loop = nullptr;  // null once the task is gone, after which the loop may be gone too
  Signal done;
};

struct LeaveWait {
  SharedWait& wait;

  ~LeaveWait() {
    const std::scoped_lock lock(wait.mutex);
    wait.loop = nullptr;
  }
};

}  // namespace

Task<> BlockingCalls::run_and_wait(Loop& loop, std::move_only_function<void()> work) {
  const auto wait = std::make_shared<SharedWait>();
  wait->loop = &loop;
  const LeaveWait leave{*wait};
  start(std::move(work), [wait] {
    const std::scoped_lock lock(wait->mutex);
    if (wait->loop != nullptr) wait->loop->post([wait] { wait->done.notify(); });
  });
  co_await wait->done.wait();
}

void BlockingCalls::start(std::move_only_function<void()> work, std::move_only_function<void()> then) {
  const std::scoped_lock lock(mutex_);
  threads_.remove_if([](const Thread& one) { return one.ended || !one.thread.joinable(); });
  Thread& entry = threads_.emplace_back();
  ++running_;
  try {
    entry.thread = std::jthread([this, &entry, work = std::move(work), then = std::move(then)]() mutable {
      work();
      work = nullptr;  // what it holds is freed before anybody hears that it has ended
      --running_;
      then();
      entry.ended = true;
    });
  } catch (const std::system_error&) {
    --running_;
    throw;
  }
}

void BlockingCalls::join() {
  const std::scoped_lock lock(mutex_);
  threads_.clear();
}

}  // namespace dogear
