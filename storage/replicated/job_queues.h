#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "base/environment.h"

namespace dogear::storage::replicated {

// Threads for work that grows with the data, which must not hold up the thread that renews leases. The jobs of one
// queue run in order, one at a time.
class JobQueues {
 public:
  // `on_done` is called on those threads, after each job.
  JobQueues(Environment& environment, const char* name, size_t threads, size_t queues, std::function<void()> on_done);
  ~JobQueues() { stop(); }

  void add(size_t queue, std::move_only_function<void()> job);

  // If so, the caller sees all that the queue's jobs have done.
  bool idle(size_t queue) const { return queues_[queue].unfinished == 0; }

  // Waits for the jobs that have begun, and drops the others.
  void stop();

 private:
  struct Queue {
    std::deque<std::move_only_function<void()>> jobs;
    std::atomic<size_t> unfinished = 0;
  };

  bool run_one();

  std::mutex mutex_;
  std::deque<Queue> queues_;
  std::deque<size_t> ready_;  // the queues that have jobs, of which none is running
  std::function<void()> on_done_;
  std::vector<std::unique_ptr<BackgroundThread>> threads_;
};

}  // namespace dogear::storage::replicated
