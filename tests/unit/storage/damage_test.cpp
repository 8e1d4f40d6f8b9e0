// Recovery tells a torn tail from damage.
#include <algorithm>

#include <doctest/doctest.h>

#include "storage/local/envelope.h"
#include "storage/local/inspect.h"
#include "storage/local/recovery.h"
#include "tests/unit/storage/small_log.h"

namespace dogear::storage::testing {
namespace {

// The error of a start, which must then have changed nothing.
std::string refusal(const SmallLog& log) {
  const auto disk = log.disk();
  std::string error = error_of([&] { recover_state(*disk); });
  CHECK(disk->files(data_folder) == log.files);
  CHECK_FALSE(error.contains('\n'));
  return error;
}

bool names_damage(const std::string& error, const std::string& file) {
  return error.contains(file + " is damaged at position ") && error.contains("dogear log repair");
}

}  // namespace

TEST_CASE("a file that is truncated at any byte is refused by name") {
  SmallLog log;
  for (auto& file : log.files) {
    const std::string whole = file.second;
    for (size_t size = 0; size < whole.size(); ++size) {
      file.second = whole.substr(0, size);
      const std::string error = error_of([&] { recover_state(*log.disk()); });
      CHECK_MESSAGE(names_damage(error, file.first), file.first, " cut to ", size, ": ", error);
    }
    file.second = whole;
  }
}

TEST_CASE("a bit flipped at any byte is refused by name, or harmless, or tears the last batch") {
  SmallLog log;
  size_t refused = 0;
  size_t torn = 0;
  for (auto& file : log.files) {
    for (size_t position = 0; position < file.second.size(); ++position) {
      INFO(file.first, " at ", position);
      const char original = file.second[position];
      file.second[position] = static_cast<char>(original ^ 1 << position % 8);
      const auto disk = log.disk();
      file.second[position] = original;

      State found;
      if (const std::string error = error_of([&] { found = recover_state(*disk); }); !error.empty()) {
        CHECK_MESSAGE(names_damage(error, file.first), error);
        ++refused;
      } else if (found != log.state) {
        CHECK(file.first == SmallLog::active_journal);
        CHECK(found == log.state_before_last_edit);
        CHECK(disk->kind(Folder(*disk, data_folder).torn_tail(5)) == FileSystem::Kind::file);
        ++torn;
      } else {
        CHECK(file.first.ends_with(".journal"));  // only journals have padding
      }
    }
  }
  CHECK(refused > 700);
  CHECK(torn == batch_header_size + 2 + last_edit().change().bytes().size());
}

TEST_CASE("a torn tail is reported by verify, then saved and dropped by a start") {
  SmallLog log;
  std::string& journal = log.files.at(SmallLog::active_journal);
  journal[SmallLog::first_batch + 30] ^= 1;
  const auto disk = log.disk();

  const auto reported = verify_folder(data_folder, *disk).torn;
  REQUIRE(reported);
  CHECK(reported->file.filename() == SmallLog::active_journal);
  CHECK(reported->position == SmallLog::first_batch);
  CHECK(disk->files(data_folder) == log.files);

  CHECK(recover_state(*disk) == log.state_before_last_edit);
  FileReader file(*disk, "/data/00000000000000000005.torn");
  const auto saved = unwrap<TornTail>(file);
  CHECK(saved.position == SmallLog::first_batch);
  CHECK(saved.bytes.data == journal.substr(SmallLog::first_batch, reported->bytes));
  CHECK(reported->bytes > 30);
  CHECK_FALSE(verify_folder(data_folder, *disk).torn);
}

TEST_CASE("what no crash can leave is refused, with its position") {
  SmallLog log;
  std::string& sealed = log.files.at(SmallLog::sealed_journal);
  std::string& active = log.files.at(SmallLog::active_journal);

  SUBCASE("a wiped batch before another in its file") {
    sealed.replace(SmallLog::first_batch, 128, 128, '\0');
    CHECK(refusal(log).contains("04.journal is damaged at position 64"));
  }
  SUBCASE("a wiped batch at the end of a sealed file") {
    std::fill(sealed.begin() + SmallLog::second_batch, sealed.end(), '\0');
    CHECK(refusal(log).contains("05.journal is damaged at position 64: batch 4 is where batch 3 belongs"));
  }
  SUBCASE("a batch that was written to the wrong place as well") {
    active.replace(128, 64, active.substr(SmallLog::first_batch, 64));
    CHECK(refusal(log).contains("05.journal is damaged at position 128: batch 4 is where batch 5 belongs"));
  }
  SUBCASE("bytes beyond the end of a torn batch") {
    active[SmallLog::first_batch + 30] ^= 1;
    active[260] = 1;
    CHECK(refusal(log).contains("05.journal is damaged at position 64"));
  }
  SUBCASE("bytes beyond the largest batch") {
    active.back() = 1;
    CHECK(refusal(log).contains("more than a crash can tear"));
  }
  SUBCASE("two torn files") {
    active[SmallLog::first_batch + 30] ^= 1;
    log.files.at(SmallLog::spare_journal)[SmallLog::first_batch] = 1;
    CHECK(refusal(log).contains("05.journal is damaged at position 64"));
  }
  SUBCASE("a journal under another's name") {
    active = log.files.at(SmallLog::spare_journal);
    CHECK(refusal(log).contains("05.journal is damaged at position 0: it is journal 6"));
  }
  SUBCASE("a last batch that a restart has already closed") {
    const auto disk = log.disk();
    recover_state(*disk);
    log.files = disk->files(data_folder);
    log.files.at(SmallLog::active_journal)[SmallLog::first_batch + 30] ^= 1;
    CHECK(refusal(log).contains("05.journal is damaged at position 64"));
  }
}

TEST_CASE("a missing file is refused by name") {
  for (const char* name :
       {"manifest", SmallLog::segment, SmallLog::first_journal, SmallLog::sealed_journal, SmallLog::active_journal}) {
    SmallLog log;
    REQUIRE(log.files.erase(name) == 1);
    CHECK(refusal(log).contains(std::string(name) + " is missing"));
  }
}

TEST_CASE("a batch inside a client's bytes is not taken for one") {
  protocol::Buffer entries;
  append_entry(entries, {0, Edit(0).put("forged", "").change().bytes()});
  protocol::Buffer forged;
  encode_batch(forged, {.block_size = 64, .salt = 0}, 2, entries.view());

  // One of these paddings puts the forgery on a block boundary.
  for (size_t padding = 0; padding < 64; ++padding) {
    Simulation log;
    log.restart();
    log.append({Edit(0).put("k", std::string(padding, '.') + std::string(forged.view()))});
    auto files = log.disk().files(data_folder);
    files.at("00000000000000000001.journal")[64] ^= 1;
    SimulatedDisk disk;
    disk.put(data_folder, files);
    CHECK(recover_state(disk).empty());
  }
}

TEST_CASE("damage in a running log stops compaction and backup, which keep the damaged files") {
  for (const bool wiped : {false, true}) {
    Simulation log;
    write_small_log(log);
    std::string sealed = log.disk().files(data_folder).at(SmallLog::sealed_journal);
    std::fill(sealed.begin() + SmallLog::second_batch + (wiped ? 0 : 30), sealed.end(), '\0');
    log.disk().put(data_folder, {{SmallLog::sealed_journal, sealed}});
    const auto before = log.disk().files(data_folder);

    CHECK(error_of([&] { log.compact(); }).contains("04.journal is damaged at position 192"));
    CHECK(error_of([&] { log.backup(); }).contains("is damaged"));
    CHECK(log.disk().files(data_folder) == before);
    CHECK(error_of([&] { recover_state(log.disk(), backup_folder); }).contains("manifest is missing"));
  }
}

}  // namespace dogear::storage::testing
