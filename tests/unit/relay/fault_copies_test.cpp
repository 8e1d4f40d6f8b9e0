#include <doctest/doctest.h>

#include "proxy/faults/rules.h"

namespace dogear::faults {
namespace {

using namespace std::chrono_literals;

std::string ids_in(const Faults& faults) {
  std::string ids;
  for (const Faults::Counted& one : faults.list()) ids += one.rule.id;
  return ids;
}

TEST_CASE("what changes while an instance waits for the others' rules stays so") {
  Faults faults;
  faults.await_copies();
  CHECK(faults.interest_in(protocol::ApiKey::produce, "") == Faults::Interest::some);
  faults.add({.id = "d"});
  faults.remove("b", Faults::HoldOutcome::applied);

  CHECK(faults.take_copies({{{.id = "a"}}, {{.id = "b"}}, {{.id = "c"}}, {{.id = "d"}}}) == 2);
  CHECK(ids_in(faults) == "acd");
  CHECK(!faults.awaits_copies());
}

TEST_CASE("rules that were cleared meanwhile are not copied") {
  Faults faults;
  faults.await_copies();
  faults.remove(std::nullopt, Faults::HoldOutcome::applied);

  CHECK(faults.take_copies({{{.id = "a"}}}) == 0);
  CHECK(faults.interest_in(protocol::ApiKey::produce, "") == Faults::Interest::none);
}

TEST_CASE("a copy has only the times and the lifetime that were left") {
  Faults faults;
  faults.take_copies({{{.id = "a", .times = 2, .lifetime = 2h}, {.fired = 1, .time = 1h}},
                      {{.id = "b", .times = 2}, {.fired = 2}},
                      {{.id = "c", .lifetime = 1h}, {.time = 1h}}});

  const std::vector<Faults::Counted> rules = faults.list();
  CHECK(!rules.at(0).spent);
  CHECK(rules.at(0).hits == 0);
  CHECK(rules.at(0).used.time >= 1h);
  CHECK(rules.at(1).spent);
  CHECK(rules.at(2).spent);
}

}  // namespace
}  // namespace dogear::faults
