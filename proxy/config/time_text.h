// Times and durations as people type and read them. The parsers throw std::invalid_argument, showing what they take.
#pragma once

#include <chrono>
#include <string>

namespace dogear::config {

using Milliseconds = std::chrono::milliseconds;
using Moment = std::chrono::sys_time<Milliseconds>;

// ISO 8601 (PT1H30M, P2D), or numbers with the units ms, s, m, h, d and w (90s, 1h30m).
Milliseconds parse_duration(const std::string& text);

// RFC 3339, in which the zone may be left out for UTC, as in Kafka's tools; epoch milliseconds; or "DURATION ago".
Moment parse_time(const std::string& text, Moment now);

std::string exact_time(Moment time);                // 2026-12-25T10:00:00.000Z
std::string exact_duration(Milliseconds duration);  // 1h 3m 20s
std::string rough_duration(Milliseconds duration);  // 1h 3m

}  // namespace dogear::config
