#include "proxy/net/blocking_calls.h"

#include <latch>

#include <doctest/doctest.h>

namespace dogear {
namespace {

Task<int> then_stop(Loop& loop, Task<int> task) {
  const StopOnExit stop{loop};
  co_return co_await task;
}

TEST_CASE("blocking work runs beside the loop, and gives its result or its exception") {
  BlockingCalls calls;
  Loop loop;
  std::latch loop_ran(1);
  Task<int> result = then_stop(loop, calls.run(loop, [&] {
    loop_ran.wait();
    return 7;
  }));
  CHECK(calls.running() == 1);
  loop.post([&] { loop_ran.count_down(); });
  loop.run();
  CHECK(result.await_resume() == 7);
  CHECK(calls.running() == 0);

  Task<int> failure = then_stop(loop, calls.run(loop, []() -> int { throw std::range_error("no"); }));
  loop.run();
  CHECK_THROWS_AS(failure.await_resume(), std::range_error);
}

TEST_CASE("blocking work outlives its task and its loop") {
  BlockingCalls calls;
  std::latch both_gone(1);
  bool ended = false;
  {
    Loop loop;
    const Task<bool> task = calls.run(loop, [&] {
      both_gone.wait();
      return ended = true;
    });
  }
  CHECK(calls.running() == 1);
  both_gone.count_down();
  calls.join();
  CHECK(ended);
}

TEST_CASE("a task may be destroyed while its result is on the way") {
  BlockingCalls calls;
  Loop loop;
  const auto result = std::make_shared<int>();
  {
    const Task<std::shared_ptr<int>> task = calls.run(loop, [result] { return std::shared_ptr(result); });
    calls.join();
    CHECK_FALSE(task.done());
  }
  loop.stop();
  loop.run();
  CHECK(result.use_count() == 1);
}

}  // namespace
}  // namespace dogear
