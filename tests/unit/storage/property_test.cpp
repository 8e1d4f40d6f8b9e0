#include "tests/unit/property.h"

#include <doctest/doctest.h>

#include "tests/unit/storage/simulation.h"

namespace dogear::storage::testing {
namespace {

using dogear::testing::holds;

void ignore_record(const Record&) {}

// One random step. One in four meets a fault, at a random operation.
void take_step(Simulation& log, uint32_t seed) {
  std::minstd_rand random(seed + 1);
  random.discard(3);
  if (random() % 4 == 0) {
    log.disk().set_hook([left = static_cast<int>(random() % 30), error = random() % 2 == 0 ? EIO : ENOSPC](
                            const Operation&) mutable { return left-- == 0 ? error : SimulatedDisk::succeed; });
  }
  const auto action = random() % 12;
  const std::string error = error_of([&] {
    if (!log.can_write() || action == 0) return log.restart();
    if (action == 1) return log.close();
    if (action <= 3) return log.compact();
    if (action == 4) return log.append_and_kill(random_edit(random, 3));
    log.append({random_edit(random, 3), random_edit(random, 3), random_edit(random, 3)});
  });
  RC_ASSERT(error.empty() || error.ends_with("Input/output error") || error.ends_with("No space left on device"));
  log.disk().set_hook(nullptr);
  if (random() % 8 == 0) log.lose_power(Keep::random, seed);
}

}  // namespace

TEST_CASE("any history of appends, compactions, faults and crashes recovers to the plain map") {
  CHECK(holds("history", [] {
    Simulation log;
    const auto seeds = *rc::gen::scale(
        0.4, rc::gen::container<std::vector<uint32_t>>(rc::gen::resize(100, rc::gen::arbitrary<uint32_t>())));
    for (const uint32_t seed : seeds) take_step(log, seed);
    log.check_power_loss(Keep::nothing);
    log.restart();
  }));
}

TEST_CASE("every field of a record survives the journal and a segment") {
  using Partition = std::tuple<int32_t, int32_t, int64_t, std::string>;
  CHECK(holds("fields", [](const std::string& group, const std::string& topic, const std::array<char, 16>& id,
                           int64_t commit_time, bool expires, int64_t expire_time, const std::string& value) {
    const auto partitions = *rc::gen::scale(
        0.2, rc::gen::container<std::vector<Partition>>(rc::gen::resize(100, rc::gen::arbitrary<Partition>())));
    std::vector<PartitionOffset> offsets;
    offsets.reserve(partitions.size());
    for (const auto& [partition, epoch, offset, metadata] : partitions)
      offsets.push_back({partition, epoch, offset, metadata});
    OffsetsCommitted record{group, topic, Uuid{id}, Timestamp{std::chrono::milliseconds{commit_time}}, {}, offsets};
    if (expires) record.expire_time = Timestamp{std::chrono::milliseconds{expire_time}};

    Simulation log;
    log.restart();
    log.append({Edit(2).add(record).put("k" + group, value)});
    log.restart();
    log.close();
    RC_ASSERT(recover_state(log.disk()) == log.acknowledged());
  }));
}

TEST_CASE("a change with wrong bytes is read or called malformed, and what is read can be stored") {
  size_t malformed = 0;
  CHECK(holds("garbling", [&](uint32_t seed) {
    std::minstd_rand random(seed);
    const std::string whole(random_edit(random, 1).change().bytes());
    for (int attempt = 0; attempt < 20; ++attempt) {
      std::string bytes = whole.substr(0, attempt % 2 == 0 ? whole.size() : 1 + random() % whole.size());
      bytes[random() % bytes.size()] = static_cast<char>(random());
      try {
        Change copy;
        Change::read(bytes, [&](const Record& record) { copy.add(record); });
        Change::read(copy.bytes(), ignore_record);
        RC_ASSERT(copy.bytes().size() <= bytes.size());
      } catch (const protocol::Malformed&) {
        ++malformed;
      }
    }
  }));
  CHECK(malformed > 100);
}

}  // namespace dogear::storage::testing
