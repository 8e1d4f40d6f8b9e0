// What a data folder accepts and refuses, and what it keeps on disk.
#include <algorithm>

#include <doctest/doctest.h>

#include "storage/local/envelope.h"
#include "storage/local/inspect.h"
#include "storage/local/repair.h"
#include "tests/unit/storage/small_log.h"

namespace dogear::storage::testing {
namespace {

void ignore(int32_t, const Record&) {}

size_t total_size(const SimulatedDisk::Files& files) {
  size_t total = 0;
  for (const auto& file : files) total += file.second.size();
  return total;
}

// Sets the version in a file's envelope, with a checksum to match.
void set_version(std::string& file, char version) {
  file[11] = version;
  const size_t checked = 16 + protocol::decode<uint32_t>(file.substr(12, 4), {});
  file.replace(checked, 4, protocol::encode(crc32c(file.substr(0, checked)), {}));
}

}  // namespace

TEST_CASE("a changed or impossible partition count is refused") {
  const SmallLog log;
  const auto disk = log.disk();
  LocalLogOptions options = tiny_options(*disk);
  options.partitions = 4;
  CHECK(error_of([&] { Store(options, ignore); }).contains("has 3 partitions, but 4 are configured"));
  options.partitions = 0;
  CHECK(error_of([&] { Store(options, ignore); }).contains("from 1 to 10000 partitions, not 0"));
  CHECK(disk->files(data_folder) == log.files);
}

TEST_CASE("another cluster is refused, and the folder still serves its own") {
  Simulation log;
  write_small_log(log);
  log.restart();
  const auto before = log.disk().files(data_folder);
  const std::string error = error_of([&] { log.store().bind_cluster("cluster-2"); });
  CHECK(error.contains(R"(belongs to cluster "cluster-1", but the upstream is cluster "cluster-2")"));
  CHECK(log.disk().files(data_folder) == before);
  log.restart();
  CHECK_NOTHROW(log.bind_cluster());
}

TEST_CASE("a newer format is refused by name, by repair too") {
  for (const char* name : {"manifest", SmallLog::active_journal}) {
    SmallLog log;
    set_version(log.files.at(name), 2);
    const auto disk = log.disk();
    const std::string expected = std::string(name) + " has format version 2, which is newer than version 1";
    CHECK(error_of([&] { recover_state(*disk); }).contains(expected));
    CHECK(error_of([&] { repair_folder(tiny_options(*disk)); }).contains(expected));
    CHECK(disk->files(data_folder) == log.files);
  }
}

TEST_CASE("a record that the reader rejects is refused with its file and position") {
  const SmallLog log;
  const auto disk = log.disk();
  const auto reject = [&](auto is_rejected) {
    return error_of([&] {
      Store(tiny_options(*disk), [&](int32_t, const Record& record) {
        if (is_rejected(record)) throw protocol::Malformed("not for me");
      });
    });
  };
  CHECK(reject([](const Record& record) {
          return std::holds_alternative<KeyValue>(record);
        }).contains("00.log has an unreadable record in the batch at position 0: not for me"));
  CHECK(reject([](const Record& record) {
          return std::holds_alternative<OffsetsDeleted>(record);
        }).contains("04.journal has an unreadable record in the batch at position 64: not for me"));
  CHECK(disk->files(data_folder) == log.files);
}

TEST_CASE("reading a stopped folder gives what a start would, and writes nothing") {
  const SmallLog log;
  const auto disk = log.disk();
  disk->set_hook([](const Operation& operation) { return operation.type == Operation::read ? 0 : EROFS; });
  State found;
  const FolderReport report = read_folder(data_folder, replay_into(found), *disk);
  CHECK(found == log.state);
  CHECK(report.cluster_id == "cluster-1");
  CHECK(report.partitions == 3);
  CHECK(report.segments == 2);
  CHECK(report.segment_records == 5);
  CHECK(report.journals == 4);
  CHECK(report.journal_batches == 3);
  CHECK(report.segment_bytes + report.journal_bytes + log.files.at("manifest").size() == total_size(log.files));
  CHECK_FALSE(report.torn);
}

TEST_CASE("verify and repair refuse a folder that is missing, empty or in use") {
  Simulation log;
  const auto both_say = [&](std::string_view text) {
    return error_of([&] { verify_folder(data_folder, log.disk()); }).contains(text) &&
           error_of([&] { repair_folder(tiny_options(log.disk())); }).contains(text);
  };
  CHECK(both_say("/data does not exist"));
  log.disk().create_directory(data_folder);
  CHECK(both_say("/data holds no log"));
  log.restart();
  CHECK(both_say("/data is locked by another process"));
}

TEST_CASE("files that are not the log's are left alone") {
  const SimulatedDisk::Files others{
      {"notes.txt", "a"}, {"1.journal", "b"}, {"lost+found/1", "c"}, {"__consumer_offsets-0/00.log.copy", "d"}};
  Simulation log;
  write_small_log(log);
  log.disk().put(data_folder, others);
  log.restart();
  log.close();
  CHECK(std::ranges::includes(log.disk().files(data_folder), others));
}

TEST_CASE("a clean stop leaves only live records, all in segments") {
  Simulation log;
  write_small_log(log);
  log.append({Edit(1).delete_offsets("b", {0, 1})});
  log.close();
  const FolderReport report = verify_folder(data_folder, log.disk());
  CHECK(report.journal_batches == 0);
  CHECK(report.segment_records == log.acknowledged().size());
  CHECK(log.disk().files("/data/__consumer_offsets-1").empty());
  CHECK(log.disk().files(data_folder).size() == 4);  // the manifest, an empty journal and two segments
}

TEST_CASE("compaction rewrites only the partitions that changed") {
  Simulation log;
  write_small_log(log);
  log.close();
  log.restart();
  const auto before = log.disk().files(data_folder);
  log.append({Edit(2).commit("c", {0}, 31)});
  log.close();
  for (const auto& [name, bytes] : log.disk().files(data_folder)) {
    if (name.ends_with(".log")) CHECK(before.contains(name) != name.starts_with("__consumer_offsets-2"));
  }
}

TEST_CASE("a compaction that fails or is stopped removes what it wrote") {
  Simulation log;
  write_small_log(log);
  const auto before = log.disk().files(data_folder);
  std::stop_source stop;
  int error = 0;
  log.disk().set_hook([&](const Operation& operation) {
    if (operation.type != Operation::sync || operation.path.extension() != ".log") return 0;
    stop.request_stop();
    return error;
  });
  SUBCASE("stopped") { CHECK_FALSE(log.store().compact(stop.get_token())); }
  SUBCASE("failed") {
    error = ENOSPC;
    CHECK_THROWS(log.compact());
  }
  CHECK(log.disk().files(data_folder) == before);
}

TEST_CASE("disk use follows live keys, not commits or restarts") {
  Simulation log;
  log.restart();
  size_t peak = 0;
  for (int step = 0; step < 400; ++step) {
    if (step < 300) {
      log.append({Edit(step % 3).commit("a", {0, 1}, step)});
    } else {
      log.restart();
    }
    if (log.store().compaction_due()) log.compact();
    peak = std::max(peak, total_size(log.disk().files(data_folder)));
  }
  CHECK(peak < 4500);
}

TEST_CASE("compaction waits longer as the segments grow") {
  Simulation log;
  log.restart();
  log.append({Edit(0).put("large", std::string(20'000, 'x'))});
  log.close();
  log.restart();
  while (!log.store().compaction_due()) log.fill_journal();
  CHECK(log.store().journal().status().sealed_bytes >= 10'000);
  CHECK(log.store().journal().status().sealed_bytes < 11'000);
}

TEST_CASE("space is low below the reserve plus the size of the segments") {
  Simulation log;
  write_small_log(log);
  const uint64_t needed = LocalLogOptions{}.reserve_bytes + log.store().segment_bytes();
  log.disk().set_free_space(needed);
  CHECK_FALSE(log.store().low_on_space());
  log.disk().set_free_space(needed - 1);
  CHECK(log.store().low_on_space());
}

TEST_CASE("a backup refuses a folder that holds anything") {
  Simulation log;
  write_small_log(log);
  const auto before = log.disk().files(data_folder);
  CHECK(error_of([&] { log.store().backup(data_folder); }).contains("/data is not empty"));
  CHECK(error_of([&] { log.store().backup("/data/manifest"); }).contains("/data/manifest is not a folder"));
  CHECK(log.disk().files(data_folder) == before);
}

}  // namespace dogear::storage::testing
