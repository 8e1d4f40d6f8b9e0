// A model check of the rules for transactions, on one partition. A model of the broker meets two producers, a plain
// committer, a reader, the timer, the mirror, rebalances, delayed requests and crashes: exhaustively within small
// bounds, and at random beyond them (--rand-seed=N picks other histories). No read may give an aborted offset or a
// witness, and no stable read may miss a commit.
#include <doctest/doctest.h>

#include "protocol/text.h"
#include "proxy/groups/common/witness.h"
#include "tests/simulation/transactions/model.h"

namespace dogear::testing {

using groups::Witness;

namespace {

void check_sound(const Verdict& verdict) {
  MESSAGE(verdict.states, " states");
  CHECK_MESSAGE(verdict.violation.empty(), verdict.violation, ":\n", verdict.history);
  CHECK(verdict.reads_of_transactions > 0);
}

constexpr Witness witness{0x1a2b, 0x3c, 7};
const std::string prefix = "dogear-txn:1a2b:3c:7:";

}  // namespace

TEST_CASE("every history of two producers, a plain commit and a rebalance") {
  check_sound(explore({.stagings = 2, .plain_commits = 1, .rebalances = 1, .loose_reads = true}));
  check_sound(explore({.stagings = 3, .plain_commits = 1}));
}

TEST_CASE("every history of two producers, and the timer racing the reader") {
  check_sound(explore({.stagings = 2, .plain_commits = 1, .loose_reads = true, .timer = true}));
}

TEST_CASE("every history of two producers, and a crash or a lost answer") {
  check_sound(explore({.stagings = 2, .rebalances = 1, .crashes = 1}));
  check_sound(explore({.stagings = 2, .plain_commits = 1, .lost_answers = 1}));
}

TEST_CASE("every history with the mirror") {
  check_sound(explore({.stagings = 2, .plain_commits = 1, .mirror = true}));
  check_sound(explore({.producers = 1, .stagings = 2, .plain_commits = 1, .crashes = 1, .mirror = true}));
  check_sound(explore({.producers = 1, .stagings = 1, .plain_commits = 1, .lost_answers = 1, .mirror = true}));
}

TEST_CASE("every history in which a delayed witness may join the next transaction") {
  check_sound(explore({.stagings = 2, .lost_answers = 1, .loose_reads = true, .protocol_v1 = true}));
}

TEST_CASE("long random histories with everything at once") {
  for (const bool protocol_v1 : {false, true}) {
    const uint32_t seed = doctest::getContextOptions()->rand_seed;
    CAPTURE(seed);
    CAPTURE(protocol_v1);
    const Bounds bounds{.stagings = 8,
                        .plain_commits = 3,
                        .rebalances = 2,
                        .crashes = 2,
                        .lost_answers = 3,
                        .loose_reads = true,
                        .timer = true,
                        .mirror = true,
                        .protocol_v1 = protocol_v1};
    check_sound(wander(bounds, seed, 150, 120));
  }
}

TEST_CASE("without the second member check, a fenced member commits behind its successor's read") {
  const Verdict verdict = explore({.stagings = 1, .rebalances = 1, .mistake = Mistake::no_second_member_check});
  CHECK(verdict.violation == "a stable read passed over a commit");
}

TEST_CASE("a mark that is set before the broker's success is taken for an abort") {
  const Verdict verdict = explore({.stagings = 1, .mistake = Mistake::mark_before_success});
  CHECK(verdict.violation == "a stable read passed over a commit");
}

TEST_CASE("a witness comes off as it went on") {
  constexpr int64_t largest = std::numeric_limits<int64_t>::max();
  for (const Witness one : {witness, Witness{}, Witness{largest, largest, largest}, Witness{1, 2, -1}}) {
    for (const std::string& metadata : {std::string(), std::string("a:b:"), std::string("\0x", 2), prefix}) {
      const std::string wrapped = one.wrap(metadata, 4096);
      std::string_view rest = wrapped;
      const std::optional<Witness> found = Witness::unwrap(rest);
      REQUIRE(found.has_value());
      CHECK((found->adoption == one.adoption && found->number == one.number && found->producer == one.producer));
      CHECK(std::string(rest) == metadata);
    }
  }
}

TEST_CASE("metadata gives way to the witness, by whole characters as Java counts them") {
  CHECK(witness.wrap("abc", prefix.size() + 3) == prefix + "abc");
  CHECK(witness.wrap("abc", prefix.size() + 2) == prefix + "ab");
  CHECK(witness.wrap("ééé", prefix.size() + 2) == prefix + "éé");
  CHECK(witness.wrap("a😀b", prefix.size() + 2) == prefix + "a");
  CHECK(witness.wrap("a😀b", prefix.size() + 3) == prefix + "a😀");
  CHECK(witness.wrap("abc", 10) == prefix);
}

TEST_CASE("a witness fits a protocol string however high the limit") {
  std::string metadata;
  while (metadata.size() + 3 <= protocol::max_string_size) metadata += "✓";
  CHECK(witness.wrap(metadata, 1'000'000).size() <= protocol::max_string_size);
}

TEST_CASE("text that only resembles a witness is left alone") {
  for (const std::string text : {"", "dogear-txn:", "dogear-txn:1:2:", "dogear-txn:1:2:3", "dogear-txn:1::3:",
                                 "dogear-txn:1:x:3:", " dogear-txn:1:2:3:", "dogear-txn:1:10000000000000000:3:"}) {
    std::string_view rest = text;
    CHECK_FALSE(Witness::unwrap(rest).has_value());
    CHECK(std::string(rest) == text);
  }
}

}  // namespace dogear::testing
