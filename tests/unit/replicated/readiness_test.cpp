#include "storage/replicated/readiness.h"

#include <doctest/doctest.h>

namespace dogear::testing {

using namespace std::chrono_literals;
using namespace storage::replicated;

namespace {

// Two instances that ping each other.
struct Pair {
  enum class Reads { both, ada, neither };

  void pass(Millis time, Reads reads) {
    for (const BootInstant end = now + time; now < end; now += 100ms) {
      if (reads != Reads::neither) ada.read(now);
      if (reads == Reads::both) bob.read(now);
      bob.note({Contact::Kind::answered, "ada", ada.reads_topic(now)}, now);
      was_unready |= !why_not().empty();
    }
  }

  std::string why_not(const storage::JournalTopic::Trouble& trouble = {}) const {
    return bob.judge(registry, trouble, now).why_not;
  }

  Pair() { pass(3s, Reads::both); }

  BootInstant now{1s};
  InstanceRegistry registry{1, "bob", Role::member, 1, {}};
  Readiness ada{{}, now};
  Readiness bob{{}, now};
  bool was_unready = false;
};

}  // namespace

TEST_CASE_FIXTURE(Pair, "an instance that alone cannot read the topic is not ready, until it can") {
  pass(2500ms, Reads::ada);
  CHECK(why_not() == "it cannot read the topic, though other instances can");
  pass(100ms, Reads::both);
  CHECK(why_not() == "");
}

TEST_CASE_FIXTURE(Pair, "all stay ready through a broker's outage, though one recovers seconds before the other") {
  pass(60s, Reads::neither);
  pass(6s, Reads::ada);
  pass(1s, Reads::both);
  CHECK(!was_unready);
}

TEST_CASE_FIXTURE(Pair, "a refusal is no outage, and nor is a topic that takes writes and gives nothing back") {
  bob.written(now);
  pass(3s, Reads::neither);
  CHECK(why_not({.text = "timed out"}) == "");
  CHECK(why_not({.text = "not authorized", .refused = true}) == "not authorized");
  pass(15s, Reads::neither);
  CHECK(why_not() == "it can write the topic, but not read it");
}

}  // namespace dogear::testing
