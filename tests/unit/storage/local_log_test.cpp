// The log with its threads, on a real disk and on one that stalls and fails.
#include "storage/local/local_log.h"

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <thread>

#include <doctest/doctest.h>

#include "storage/local/inspect.h"
#include "tests/unit/storage/simulation.h"

namespace dogear::storage::testing {
namespace {

using Health = Log::Health;

// The limit only turns a hang into a failure.
bool eventually(const std::function<bool()>& condition) {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > limit) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

struct TemporaryFolder {
  Path path;

  TemporaryFolder() {
    std::string name = std::filesystem::temp_directory_path() / "dogear-test-XXXXXX";
    REQUIRE(mkdtemp(name.data()) != nullptr);
    path = name;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { std::filesystem::remove_all(path); }
};

// An open log, the state that its appends should give, and what its listener last saw.
struct OpenLog {
  State state;
  std::atomic<Sequence> told_durable = 0;
  std::atomic<Health> told_health = Health::writable;
  std::unique_ptr<LocalLog> log;

  explicit OpenLog(const LocalLogOptions& options) : log(LocalLog::open(options, replay_into(state))) {
    log->bind_cluster("cluster-1");
    log->on_progress([this, opened = log.get()] {
      told_durable = opened->durable();
      told_health = opened->health();
    });
  }

  LocalLog* operator->() const { return log.get(); }

  Sequence append(const Edit& edit) {
    edit.apply_to(state);
    return log->append(edit.partition(), edit.change());
  }

  void store(const Edit& edit) {
    const Sequence sequence = append(edit);
    REQUIRE(eventually([&] { return told_durable >= sequence; }));
  }

  bool becomes(Health health) const {
    return eventually([&] { return told_health == health; });
  }
};

// Stalls or fails the operations that `matches` picks, until it is lifted.
class Fault {
 public:
  static constexpr int stall = 0;

  Fault(SimulatedDisk& disk, int error, const std::function<bool(const Operation&)>& matches) {
    disk.set_hook([shared = shared_, error, matches](const Operation& operation) {
      if (shared->lifted || !matches(operation)) return SimulatedDisk::succeed;
      shared->reached = true;
      if (error == stall) shared->lifted.wait(false);
      return error;
    });
  }
  Fault(const Fault&) = delete;
  Fault& operator=(const Fault&) = delete;
  ~Fault() { lift(); }

  bool is_reached() const {
    return eventually([&] { return shared_->reached.load(); });
  }

  void lift() {
    shared_->lifted = true;
    shared_->lifted.notify_all();
  }

 private:
  struct Shared {
    std::atomic<bool> reached;
    std::atomic<bool> lifted;
  };
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

bool is_batch_sync(const Operation& operation) { return operation.caller.starts_with("journal.cpp"); }
bool is_new_journal(const Operation& operation) {
  return operation.type == Operation::change && operation.path.extension() == ".journal";  // its renaming
}
bool is_segment_write(const Operation& operation) {
  return operation.type == Operation::change && operation.path.extension() == ".log";
}

Edit large_edit(int64_t offset) { return Edit(0).commit("a", {0}, offset, std::string(150, 'm')); }

State after_power_loss(const SimulatedDisk& disk) { return recover_state(*disk.after_power_loss(Keep::nothing)); }

}  // namespace

TEST_CASE("on a real disk, appends from several threads survive compactions, a stop and a close") {
  const TemporaryFolder folder;
  const LocalLogOptions options{.directory = folder.path / "new" / "data/",
                                .partitions = 4,
                                .compaction_bytes = 32 * kibibyte,
                                .first_journal_bytes = 8 * kibibyte,
                                .journal_bytes = 16 * kibibyte};
  constexpr int per_thread = 300;
  State expected;
  {
    OpenLog log(options);
    std::vector<State> states(options.partitions);
    std::vector<std::jthread> threads;
    threads.reserve(options.partitions);
    for (int32_t partition = 0; partition < options.partitions; ++partition) {
      threads.emplace_back([&, partition] {
        for (int i = 0; i < per_thread; ++i) {
          const Edit edit = Edit(partition).commit("g", {i % 7, 7}, i).delete_offsets("g", {i % 5});
          edit.apply_to(states[partition]);
          const Sequence sequence = log->append(partition, edit.change());
          if (i % 10 == 0) eventually([&] { return log->durable() >= sequence; });
        }
      });
    }
    threads.clear();
    for (State& state : states) expected.merge(state);
    CHECK(eventually([&] { return log.told_durable == Sequence{4} * per_thread; }));
    CHECK(eventually([&] { return log->stats().compactions_done > 0; }));
  }

  OpenLog log(options);
  CHECK(log.state == expected);
  CHECK(log.append(Edit(3).put("larger than a batch", std::string(3 * mebibyte, 'x'))) == 1);
  log->close();
  CHECK(log->durable() == 1);
  CHECK(log->health() == Health::failed);
  const LocalLogStats stats = log->stats();
  log.log.reset();

  State found;
  const FolderReport report = read_folder(options.directory, replay_into(found));
  CHECK((found == log.state));
  CHECK(report.journal_batches == 0);
  CHECK(stats.segment_bytes == report.segment_bytes);
  CHECK(stats.journal_bytes == report.journal_bytes);
}

TEST_CASE("a folder that cannot be used is refused with the cause") {
  const TemporaryFolder folder;
  const auto refusal = [](const LocalLogOptions& options) { return error_of([&] { OpenLog{options}; }); };
  const std::string file = folder.path / "file";
  std::ofstream(file) << "text";
  CHECK(refusal({.directory = file}) == file + " is not a folder");
  CHECK(refusal({.directory = file + "/below"}) == file + " is not a folder");
  CHECK(refusal({.directory = ""}) == "the data folder's name is empty");
  {
    const OpenLog first({.directory = folder.path});
    CHECK(refusal({.directory = folder.path}) ==
          "data folder " + folder.path.native() + " is locked by another process");
    CHECK(error_of([&] { verify_folder(folder.path); }).contains("is locked"));
  }
  CHECK(refusal({.directory = folder.path}) == "");

  SimulatedDisk disk;
  const Fault denied(disk, EACCES, [](const Operation& operation) { return operation.type == Operation::change; });
  CHECK(refusal(tiny_options(disk)).starts_with("data folder /data is not writable: "));
}

TEST_CASE("an existing folder may be in a parent that cannot be read") {
  SimulatedDisk disk;
  disk.create_directory(data_folder);
  const Fault denied(disk, EACCES, [](const Operation& one) { return one.type == Operation::sync && one.path == "/"; });
  CHECK_NOTHROW(OpenLog{tiny_options(disk)});
  CHECK_THROWS(OpenLog{tiny_options(disk, "/other")});
}

TEST_CASE("nothing is durable before its sync, and one sync covers all that waited") {
  SimulatedDisk disk;
  OpenLog log(tiny_options(disk));
  Fault stalled(disk, Fault::stall, is_batch_sync);
  log.append(Edit(0).put("k", "first"));
  REQUIRE(stalled.is_reached());
  for (int i = 0; i < 9; ++i) log.append(Edit(i % 3).put("k", std::to_string(i)));
  CHECK(log->durable() == 0);

  stalled.lift();
  REQUIRE(eventually([&] { return log.told_durable == 10; }));
  CHECK(log->stats().syncs == 2);
  CHECK(after_power_loss(disk) == log.state);
}

TEST_CASE("the log is full while too much waits for a stalled disk") {
  SimulatedDisk disk;
  LocalLogOptions options = tiny_options(disk);
  options.max_unsynced_bytes = 500;
  OpenLog log(options);
  Fault stalled(disk, Fault::stall, is_batch_sync);
  log.append(large_edit(1));
  log.append(large_edit(2));
  CHECK(log->health() == Health::writable);
  log.append(large_edit(3));
  CHECK(log->health() == Health::full);
  CHECK(log->stats().unsynced_bytes > 500);
  CHECK(log.becomes(Health::full));
  stalled.lift();
  CHECK(log.becomes(Health::writable));
}

TEST_CASE("the log is full while space is low, and still stores what it is given") {
  SimulatedDisk disk;
  OpenLog log(tiny_options(disk));
  disk.set_free_space(1000);
  CHECK(log.becomes(Health::full));
  log.store(large_edit(1));
  disk.set_free_space(UINT64_MAX);
  CHECK(log.becomes(Health::writable));
}

TEST_CASE("on a disk with no space at all, changes wait") {
  SimulatedDisk disk;
  OpenLog log(tiny_options(disk));
  Fault full(disk, ENOSPC, is_new_journal);
  Sequence last = 0;
  for (int i = 0; i < 10; ++i) last = log.append(large_edit(i));
  CHECK(log.becomes(Health::full));
  CHECK(log->durable() < last);

  SUBCASE("until space returns") {
    full.lift();
    CHECK(eventually([&] { return log.told_durable == last; }));
    CHECK(log.becomes(Health::writable));
    CHECK(after_power_loss(disk) == log.state);
  }
  SUBCASE("and a close says that they are not stored") {
    CHECK(error_of([&] { log->close(); }).contains("the last changes are not stored"));
  }
}

TEST_CASE("after a failed sync nothing is written or acknowledged, though the disk is well again") {
  SimulatedDisk disk;
  OpenLog log(tiny_options(disk));
  log.store(Edit(0).put("k", "1"));
  Fault failing(disk, EIO, is_batch_sync);
  log.append(Edit(0).put("k", "2"));
  REQUIRE(log.becomes(Health::failed));
  failing.lift();

  CHECK(log.append(Edit(0).put("k", "3")) == 3);
  CHECK(error_of([&] { log->close(); }).contains("Input/output error"));
  CHECK(log->stats().failure.contains("1.journal: Input/output error"));
  CHECK(log->durable() == 1);
  log.log.reset();
  CHECK(recover_state(disk).at("0 key k") != "3");
}

TEST_CASE("commits carry on while compaction is stalled or failing, and both show") {
  SimulatedDisk disk;
  OpenLog log(tiny_options(disk));
  int error = Fault::stall;
  SUBCASE("stalled") {}
  SUBCASE("failing") { error = EIO; }
  Fault fault(disk, error, is_segment_write);
  for (int i = 0; i < 20; ++i) log.store(large_edit(i));
  REQUIRE(fault.is_reached());
  for (int i = 0; i < 5; ++i) log.store(large_edit(i));

  if (error == Fault::stall) {
    CHECK(log->stats().compaction_running);
  } else {
    CHECK(eventually([&] { return log->stats().compactions_failed >= 2; }));
    CHECK(log->stats().last_compaction_error.contains("Input/output error"));
  }
  CHECK(log->stats().compactions_done == 0);
  CHECK(log->health() == Health::writable);

  fault.lift();
  CHECK(eventually([&] { return log->stats().compactions_done > 0; }));
  CHECK(log->stats().last_compaction_error == "");
  CHECK(after_power_loss(disk) == log.state);
}

TEST_CASE("a backup holds what was durable at the call, while appends carry on") {
  SimulatedDisk disk;
  OpenLog log(tiny_options(disk));
  for (int i = 0; i < 20; ++i) log.store(large_edit(i).commit("b", {i}, i));
  REQUIRE(eventually([&] { return log->stats().compactions_done > 0; }));
  const State at_the_call = log.state;

  std::string error;
  {
    std::jthread copier;
    const Fault stalled(disk, Fault::stall, [](const Operation& operation) {
      return is_segment_write(operation) && operation.path.native().starts_with(backup_folder);
    });
    copier = std::jthread([&] { error = error_of([&] { log->backup(backup_folder); }); });
    REQUIRE(stalled.is_reached());
    for (int i = 0; i < 20; ++i) log.store(large_edit(100 + i));
  }
  CHECK(error == "");
  const auto restored = disk.after_power_loss(Keep::nothing);
  CHECK(verify_folder(backup_folder, *restored).cluster_id == "cluster-1");
  CHECK(recover_state(*restored, backup_folder) == at_the_call);
}

}  // namespace dogear::storage::testing
