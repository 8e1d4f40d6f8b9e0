#pragma once

#include <thread>

#include <absl/cleanup/cleanup.h>
#include <fmt/core.h>

#include "proxy/admin/routes/body.h"

namespace dogear::admin {

// Below the HTTP port's limit on calls, so that waits leave room for metrics and commands.
constexpr size_t max_waits = HttpServer::max_calls - 16;

// Polls `look` until it reports its goal as reached. After the body's timeout_ms, throws a Refusal with the last state.
inline boost::json::object wait_until(const Call& call, const Fields& body, const std::string& what,
                                      const std::function<coordinator::Progress()>& look) {
  using Clock = std::chrono::steady_clock;
  const std::chrono::milliseconds timeout{body.has("timeout_ms") ? body.number("timeout_ms", 0, 3'600'000) : 30'000};
  const bool has_room = ++call.services.waits <= max_waits;
  const absl::Cleanup leave = [&] { --call.services.waits; };
  for (const Clock::time_point began = Clock::now();;) {
    const coordinator::Progress seen = look();
    const auto waited = std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - began);
    if (seen.reached) return {{"result", json_text(seen.state)}, {"waited_ms", waited.count()}};
    if (call.job.stopping.stop_requested()) throw Refusal(Refusal::unavailable, "dogear is stopping");
    if (waited >= timeout)
      throw Refusal(Refusal::timed_out, fmt::format("waited {} ms for {}, but {}", timeout.count(), what, seen.state));
    if (call.request.caller_gone.stop_requested())
      throw Refusal(Refusal::unavailable, "the caller has closed its connection");
    if (!has_room)
      throw Refusal(Refusal::unavailable,
                    fmt::format("dogear is busy with {} waits, which is the limit; try again", max_waits));
    std::this_thread::sleep_for(seen.pause);
  }
}

}  // namespace dogear::admin
