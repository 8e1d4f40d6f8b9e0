// The promises of `dogear verify`, without a service.
#include "proxy/verify/oracles.h"

#include <array>

#include <doctest/doctest.h>

#include "tests/unit/property.h"

namespace dogear::verify {
namespace {

// Partition 0 has inputs 0, 2 and 3 from offset 10, and partition 1 has input 1 at offset 0.
struct FourInputs {
  Oracles oracles{{10, 0}};

  FourInputs() {
    for (const int32_t partition : {0, 1, 0, 0}) oracles.add_input(partition);
  }

  std::optional<Promise> commit(int32_t partition, int64_t offset, const std::string& member = "ada") {
    try {
      oracles.see_stored({partition, offset, member}, {}, {});
      return std::nullopt;
    } catch (const Broken& broken) {
      return broken.promise;
    }
  }
};

TEST_CASE_FIXTURE(FourInputs, "a commit is in doubt until every input below it has its effect") {
  commit(0, 12);
  CHECK(oracles.oldest_suspected_loss({1, 0, 0, 1}).value().place.offset == 11);
  CHECK(!oracles.oldest_suspected_loss({1, 0, 1, 0}));
}

TEST_CASE_FIXTURE(FourInputs, "a commit may reach the end and be repeated, but not pass it or go back") {
  CHECK(commit(0, 13) == std::nullopt);
  CHECK(commit(0, 13) == std::nullopt);
  CHECK(commit(1, 2) == Promise::commits_within_log);
  CHECK(commit(0, 12) == Promise::commits_go_forwards);
}

TEST_CASE_FIXTURE(FourInputs, "a client may send a commit again that had no answer, once, even after a later one") {
  oracles.see_unanswered({0, 11, "ada"});
  commit(0, 13);
  CHECK(commit(0, 11, "bob") == Promise::commits_go_forwards);
  CHECK(commit(0, 11) == std::nullopt);
  commit(0, 13);
  CHECK(commit(0, 11) == Promise::commits_go_forwards);
}

TEST_CASE_FIXTURE(FourInputs, "commits that stop one short are told from those that have not begun") {
  CHECK(!oracles.is_one_short_everywhere());
  commit(0, 12);
  CHECK(oracles.is_one_short_everywhere());
  commit(0, 13);
  CHECK(oracles.first_uncommitted().value().partition == 1);
  commit(1, 1);
  CHECK(!oracles.first_uncommitted());
}

TEST_CASE_FIXTURE(FourInputs, "an input may have as many effects as each had without a fault") {
  CHECK_NOTHROW(oracles.check_duplicates({2, 2, 1}, 2));
  CHECK_THROWS_WITH_AS(oracles.check_duplicates({2, 3}, 2), "the record at offset 0 of partition 1 has had 3 effects",
                       Broken);
}

TEST_CASE("there is a doubt exactly when a commit has passed an input without an effect") {
  CHECK(testing::holds("doubts", [](const std::vector<std::pair<uint8_t, uint8_t>>& moves) {
    Oracles oracles({0, 0});
    std::array<std::vector<size_t>, 2> inputs;
    std::array<size_t, 2> committed{};
    EffectCounts effects;
    for (const auto& [kind, choice] : moves) {
      const int32_t partition = kind % 2;
      if (kind % 3 == 0) {
        inputs[partition].push_back(effects.size());
        effects.push_back(0);
        oracles.add_input(partition);
      } else if (kind % 3 == 1 && !effects.empty()) {
        ++effects[choice % effects.size()];
      } else {
        committed[partition] = std::min<size_t>(committed[partition] + choice % 3, inputs[partition].size());
        oracles.see_stored({partition, static_cast<int64_t>(committed[partition])}, {}, {});
      }
      bool is_passed = false;
      for (const size_t one : {0, 1}) {
        for (size_t offset = 0; offset < committed[one]; ++offset) is_passed |= effects[inputs[one][offset]] == 0;
      }
      RC_ASSERT(oracles.oldest_suspected_loss(effects).has_value() == is_passed);
    }
  }));
}

}  // namespace
}  // namespace dogear::verify
