#include "proxy/config/time_text.h"

#include <stdexcept>
#include <vector>

#include <doctest/doctest.h>

namespace dogear::config {
namespace {

using namespace std::chrono_literals;

constexpr Moment ten_o_clock(1'798'192'800'000ms);  // 2026-12-25, UTC

TEST_CASE("a duration is ISO 8601, or numbers with units") {
  const std::vector<std::pair<std::string, Milliseconds>> cases{
      {"PT1H30M", 90min}, {"P2D", 48h},   {"p1dt0.5s", 24h + 500ms}, {"P1W", 168h}, {"PT0S", 0s},
      {"90s", 90s},       {"15m", 15min}, {"1.5h", 90min},           {"7d", 168h},  {"250ms", 250ms},
      {" 3m 20s ", 200s}};
  for (const auto& one : cases) CHECK_MESSAGE(parse_duration(one.first).count() == one.second.count(), one.first);
}

TEST_CASE("a duration in doubt is refused") {
  for (const std::string text : {"", "90", "m", "-5m", "1M", "P1M", "P1Y", "P", "PT", "P1H", "PT-1H", "1h30", "1m1h",
                                 "1,5h", "1.2.3h", "inf", "999999d", "99999999999999999999s"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(parse_duration(text), std::invalid_argument);
  }
}

TEST_CASE("a time is UTC unless it has a zone") {
  for (const std::string text : {"2026-12-25T10:00:00.000", "2026-12-25T10:00:00.000Z", "2026-12-25T11:00:00.000+01",
                                 "2026-12-25T15:30:00+0530", "2026-12-25T02:00:00-08:00", "2026-12-25t10:00:00z",
                                 "2026-12-25 10:00", "1798192800000", "10m ago", "PT10M ago"}) {
    CHECK_MESSAGE(exact_time(parse_time(text, ten_o_clock + 10min)) == "2026-12-25T10:00:00.000Z", text);
  }
  CHECK(parse_time("2026-12-25T10:00:00.123456", {}) == ten_o_clock + 123ms);
  CHECK(parse_time("2026-12-25", {}) == ten_o_clock - 10h);
}

TEST_CASE("a time in doubt is refused") {
  for (const std::string text :
       {"", "10:00", "01/02/2026", "26-12-25", "2026-02-30T10:00:00", "2026-12-25T10:00:00 CET", "1798192800",
        "1798192800000000", "-1", "10m", "100000d ago", "infinite-future"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(parse_time(text, ten_o_clock), std::invalid_argument);
  }
}

TEST_CASE("durations print in units that people read") {
  CHECK(rough_duration(0ms) == "0s");
  CHECK(rough_duration(999ms) == "999ms");
  CHECK(rough_duration(1500ms) == "1s");
  CHECK(rough_duration(200s) == "3m 20s");
  CHECK(rough_duration(1h + 20s) == "1h");
  CHECK(rough_duration(241h + 5min) == "10d 1h");
  CHECK(exact_duration(25h + 20s + 5ms) == "1d 1h 20s 5ms");
}

}  // namespace
}  // namespace dogear::config
