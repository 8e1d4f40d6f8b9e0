#include "storage/replicated/tuning.h"

#include <ctime>

namespace dogear::storage::replicated {

BootInstant BootClock::now() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return BootInstant{std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec}};
}

}  // namespace dogear::storage::replicated
