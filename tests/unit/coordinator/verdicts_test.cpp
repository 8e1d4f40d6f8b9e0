#include <doctest/doctest.h>

#include "proxy/coordinator/verdicts/verdict_share.h"

namespace dogear::coordinator {
namespace {

using namespace std::chrono_literals;
using protocol::Operation;

constexpr Instant start{1h};
constexpr int32_t may_read = 1 << 3;
constexpr int32_t may_describe = 1 << 8;

struct InSteadyUse : Verdicts {
  const GroupId group{"g"};

  InSteadyUse() : Verdicts(10) {
    allow(group, Operation::read, start);
    learn({.name = "t", .may_read = true, .asked = start});
    find(group, Operation::read, start + 1s);
    find("t", start + 1s);
  }
};

TEST_CASE_FIXTURE(InSteadyUse, "what is in steady use is given out for a refresh once, before it expires") {
  allow(GroupId{"used once"}, Operation::read, start);
  CHECK(take_due(start + 3s).groups.empty());
  const Due due = take_due(start + 4s);
  CHECK(due.groups == std::vector{group});
  CHECK(due.topics.size() == 1);
  CHECK(take_due(start + 4100ms).groups.empty());
}

TEST_CASE_FIXTURE(InSteadyUse, "a refresh renews exactly what the broker allows") {
  CHECK(!find(group, Operation::describe, start + 1s));
  learn(group, Error::none, may_read | may_describe, start + 4s);
  CHECK(find(group, Operation::read, start + 5s) == start + 4s);
  CHECK(!find(group, Operation::remove, start + 5s));

  learn(group, Error::none, may_describe, start + 8s);
  CHECK(!find(group, Operation::read, start + 9s));
  CHECK(find(group, Operation::describe, start + 9s) == start + 8s);
}

TEST_CASE_FIXTURE(InSteadyUse, "an answer with any error allows nothing, whatever its bits") {
  for (const Error error : {Error::not_coordinator, Error::coordinator_load_in_progress}) {
    allow(group, Operation::read, start);
    learn(group, error, -1, start + 4s);
    CHECK(!find(group, Operation::read, start + 4s));
  }
}

TEST_CASE_FIXTURE(InSteadyUse, "a group that may not be described is left out of further refreshes") {
  learn(group, Error::group_authorization_failed, 0, start + 1s);
  allow(group, Operation::read, start + 2s);
  CHECK(take_due(start + 6s).groups.empty());
}

TEST_CASE_FIXTURE(InSteadyUse, "refreshing ends when the use does") {
  Instant last = start;
  for (Instant now = start; now < start + 60s; now += 500ms) {
    if (take_due(now).groups.empty()) continue;
    learn(group, Error::none, may_read, last = now);
  }
  CHECK(last == start + 12s);
}

TEST_CASE("only equal keys share, and only while a connection lasts") {
  VerdictsByIdentity all(10);
  auto alice = all.of("alice");
  CHECK(all.of("alice") == alice);
  CHECK(all.of("bob") != alice);
  const auto unknown = all.of("");
  CHECK(all.of("") != unknown);

  alice->allow(GroupId{"g"}, Operation::read, start);
  alice.reset();
  CHECK(!all.of("alice")->find(GroupId{"g"}, Operation::read, start));
}

TEST_CASE("a connection shares only within its own login, once the broker has allowed it something") {
  VerdictShare share(std::make_shared<Verdicts>(10), start, start + 60s);
  CHECK(share.verdicts(start) == nullptr);
  share.note_allowed();
  CHECK(share.verdicts(start) != nullptr);
  CHECK(share.verdicts(start + 60s) == nullptr);

  CHECK(share.expiry_of(start - 1ms) < start);
  CHECK(share.expiry_of(start) == start + 5s);
  CHECK(share.expiry_of(start + 58s) == start + 60s);
}

}  // namespace
}  // namespace dogear::coordinator
