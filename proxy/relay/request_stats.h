#pragma once

#include <array>
#include <atomic>
#include <chrono>

#include "protocol/apis.h"

namespace dogear::relay {

// One network thread's requests. Only that thread counts, so counting takes no locked instruction; any thread may read.
class RequestStats {
 public:
  using Clock = std::chrono::steady_clock;

  enum class Handling { answered, relayed, passed_on };  // by this instance, to a broker, or to another instance
  static constexpr size_t ways = 3;

  // The upper bounds of the latency histogram's buckets, in seconds.
  static constexpr auto bounds =
      std::to_array<double>({0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10});

  class Counter {
   public:
    void add(uint64_t amount = 1) { value_.store(get() + amount, std::memory_order_relaxed); }
    uint64_t get() const { return value_.load(std::memory_order_relaxed); }

   private:
    std::atomic<uint64_t> value_ = 0;
  };

  struct Row {
    Counter requests;
    std::array<Counter, bounds.size() + 1> timed;  // a count for each bucket, not cumulative
    Counter nanoseconds;
    Counter request_bytes;  // these two only if it is relayed
    Counter response_bytes;

    void time(Clock::time_point began) {
      const std::chrono::nanoseconds took = Clock::now() - began;
      size_t bucket = 0;
      while (bucket < bounds.size() && std::chrono::duration<double>(took).count() > bounds[bucket]) ++bucket;
      timed[bucket].add();
      nanoseconds.add(took.count());
    }
  };

  Row& of(protocol::ApiKey key, Handling handling) {
    return rows_[static_cast<size_t>(key)][static_cast<size_t>(handling)];
  }
  const Row& of(size_t key, size_t way) const { return rows_[key][way]; }

 private:
  std::array<std::array<Row, ways>, protocol::api_key_count> rows_;
};

}  // namespace dogear::relay
