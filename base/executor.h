#pragma once

#include <chrono>
#include <functional>

#include "base/task.h"

namespace dogear {

// The thread that some coroutines run on.
class Executor {
 public:
  virtual ~Executor() = default;

  virtual void post(std::move_only_function<void()> work) = 0;  // from any thread
  virtual Task<> sleep(std::chrono::milliseconds duration) = 0;
};

}  // namespace dogear
