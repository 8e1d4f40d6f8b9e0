#include "storage/local/repair.h"

#include <algorithm>

#include <doctest/doctest.h>

#include "storage/local/inspect.h"
#include "tests/unit/storage/small_log.h"

namespace dogear::storage::testing {
namespace {

struct Outcome {
  State state;
  std::string losses;
  std::string cluster_id;
};

// Repairs a damaged log, and checks what every repair promises.
Outcome repair(const SmallLog& log, int32_t configured_partitions = 50) {
  const auto disk = log.disk();
  LocalLogOptions options = tiny_options(*disk);
  options.partitions = configured_partitions;
  const RepairReport report = repair_folder(options);
  REQUIRE(report.repaired);
  CHECK(disk->files(report.originals) == log.files);

  Outcome outcome{.cluster_id = verify_folder(data_folder, *disk).cluster_id};
  outcome.state = recover_state(*disk);
  CHECK(report.records == outcome.state.size());
  for (const std::string& loss : report.losses) outcome.losses += loss + "\n";
  return outcome;
}

}  // namespace

TEST_CASE("repair leaves a sound folder alone") {
  const SmallLog log;
  const auto disk = log.disk();
  CHECK_FALSE(repair_folder(tiny_options(*disk)).repaired);
  CHECK(disk->files(data_folder) == log.files);
}

TEST_CASE("repair loses only the batches that are damaged") {
  SmallLog log;
  State expected = log.state;

  SUBCASE("in a journal, where older values then show") {
    log.files.at(SmallLog::sealed_journal)[SmallLog::first_batch + 30] ^= 1;
    Edit(0).commit("a", {0, 1}, 10, "m").apply_to(expected);
    const Outcome outcome = repair(log);
    CHECK(outcome.state == expected);
    CHECK(outcome.losses.contains("04.journal: the bytes from 64 to 192 are unreadable"));
    CHECK(outcome.losses.contains("batches 2 to 2 are lost"));
    CHECK(outcome.cluster_id == "cluster-1");
  }
  SUBCASE("in a segment's first batch") {
    Simulation clean;
    write_small_log(clean);
    clean.append({Edit(0).commit("a", {5}, 50, std::string(100, 'm')).commit("a", {6}, 60)});
    clean.close();
    log.files = clean.disk().files(data_folder);
    log.files.at("__consumer_offsets-0/00000000000000000003.log")[70] ^= 1;
    expected = clean.acknowledged();
    Edit(0).put("kept", std::nullopt).delete_offsets("a", {0, 5}).apply_to(expected);
    const Outcome outcome = repair(log);
    CHECK(outcome.state == expected);
    CHECK(outcome.losses.contains("03.log: the bytes from 0 to "));
  }
  SUBCASE("in a segment that is missing") {
    log.files.erase(SmallLog::segment);
    Edit(0).put("kept", std::nullopt).apply_to(expected);
    const Outcome outcome = repair(log);
    CHECK(outcome.state == expected);
    CHECK(outcome.losses == std::string("/data/") + SmallLog::segment + ": it is missing\n");
  }
  SUBCASE("in a journal that is missing") {
    log.files.erase(SmallLog::active_journal);
    const Outcome outcome = repair(log);
    CHECK(outcome.state == log.state_before_last_edit);
    CHECK(outcome.losses.contains("05.journal: it is missing"));
  }
  SUBCASE("in a journal that is cut short") {
    log.files.at(SmallLog::active_journal).resize(SmallLog::first_batch);
    const Outcome outcome = repair(log);
    CHECK(outcome.state == log.state_before_last_edit);
    CHECK(outcome.losses.contains("05.journal: the bytes from 64 to 512 are unreadable"));
  }
}

TEST_CASE("repair loses no record with a journal's header or the manifest") {
  SmallLog log;
  SUBCASE("a journal's header") {
    log.files.at(SmallLog::sealed_journal).replace(0, 64, 64, '?');
    const Outcome outcome = repair(log);
    CHECK(outcome.state == log.state);
    CHECK(outcome.losses == "");
  }
  SUBCASE("the manifest") {
    log.files.erase("manifest");
    const Outcome outcome = repair(log);
    CHECK(outcome.state == log.state);
    CHECK(outcome.losses.contains("the cluster id is forgotten"));
    CHECK(std::ranges::count(outcome.losses, '\n') == 1);
  }
}

TEST_CASE("repair takes the configured partition count only when no file names one") {
  SmallLog log;
  std::erase_if(log.files, [](const auto& file) { return !file.first.ends_with(".log"); });
  CHECK(repair(log, 3).state.size() == 5);
  CHECK(error_of([&] { repair(log, 1); }).contains("has more than 1 partitions"));
}

TEST_CASE("after damage anywhere, repair gives a folder that opens, and says what it lost") {
  SmallLog log;
  size_t repairs = 0;
  for (auto& file : log.files) {
    for (size_t position = 0; position < file.second.size(); position += 13) {
      INFO(file.first, " at ", position);
      file.second[position] ^= 0x10;
      if (!error_of([&] { verify_folder(data_folder, *log.disk()); }).empty()) {
        const Outcome outcome = repair(log);
        CHECK((outcome.state == log.state || outcome.losses.contains(file.first)));
        ++repairs;
      }
      file.second[position] ^= 0x10;
    }
  }
  CHECK(repairs > 50);
}

TEST_CASE("a second repair keeps the first one's originals") {
  SmallLog log;
  log.files.erase("manifest");
  const auto disk = log.disk();
  const Path first = repair_folder(tiny_options(*disk)).originals;
  disk->remove("/data/manifest");
  CHECK(repair_folder(tiny_options(*disk)).originals != first);
  CHECK(disk->files(first) == log.files);
  CHECK(recover_state(*disk) == log.state);
}

}  // namespace dogear::storage::testing
