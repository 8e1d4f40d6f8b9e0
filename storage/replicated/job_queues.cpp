#include "storage/replicated/job_queues.h"

namespace dogear::storage::replicated {

JobQueues::JobQueues(Environment& environment, const char* name, size_t threads, size_t queues,
                     std::function<void()> on_done)
    : queues_(queues), on_done_(std::move(on_done)) {
  while (threads_.size() < threads) {
    threads_.push_back(environment.make_thread(name));
    threads_.back()->start(never, [this](const std::stop_token& stop) {
      while (!stop.stop_requested() && run_one()) on_done_();
      return never;
    });
  }
}

void JobQueues::add(size_t queue, std::move_only_function<void()> job) {
  {
    const std::scoped_lock lock(mutex_);
    queues_[queue].jobs.push_back(std::move(job));
    if (queues_[queue].unfinished++ > 0) return;
    ready_.push_back(queue);
  }
  for (const auto& thread : threads_) thread->wake_by({});
}

bool JobQueues::run_one() {
  std::unique_lock lock(mutex_);
  if (ready_.empty()) return false;
  const size_t index = ready_.front();
  ready_.pop_front();
  Queue& queue = queues_[index];
  std::move_only_function<void()> job = std::move(queue.jobs.front());
  queue.jobs.pop_front();
  lock.unlock();
  job();
  job = nullptr;
  lock.lock();
  if (--queue.unfinished > 0) ready_.push_back(index);
  return true;
}

void JobQueues::stop() {
  for (const auto& thread : threads_) thread->stop();
}

}  // namespace dogear::storage::replicated
