// Power losses and failing disks at every operation, each compared with a plain map.
#include <algorithm>
#include <set>

#include <doctest/doctest.h>

#include "storage/local/repair.h"
#include "tests/unit/storage/simulation.h"

namespace dogear::storage::testing {
namespace {

using Step = std::function<void(Simulation&)>;

// The faults fall in `action`.
struct Story {
  std::string name;
  Step setup;
  Step action;
  bool repeats_operations = false;  // of another story, from another state, so only power losses are new
};

void start(Simulation& log) { log.restart(); }

void start_and_write(Simulation& log) {
  log.restart();
  log.bind_cluster();
  log.append({Edit(0).commit("a", {0, 1}, 1)});
}

void append_across_files(Simulation& log) {
  log.append(
      {Edit(0).commit("a", {0, 1}, 2), Edit(1).commit("b", {0}, 2, std::string(150, 'm')), Edit(2).put("k", "v")});
  log.append({Edit(2).put("larger than a file", std::string(600, 'x'))});
  log.append({Edit(0).delete_offsets("a", {0}).commit("a", {1}, 3)});
}

// One partition to rewrite, one to empty and one that is new.
void prepare_compaction(Simulation& log) {
  write_small_log(log);
  log.append({Edit(1).delete_offsets("b", {0, 1})});
  log.fill_journal();
}

void tear_last_batch(Simulation& log) {
  write_small_log(log);
  const auto before = log.disk().files(data_folder);
  log.append_and_kill(Edit(0).commit("a", {0}, 12, std::string(100, 'm')));
  const auto whole = log.disk().files(data_folder);
  uint32_t seed = 0;
  for (auto found = before; found == before || found == whole;) {
    found = log.disk().after_power_loss(Keep::random, ++seed)->files(data_folder);
  }
  log.lose_power(Keep::random, seed);
}

// Fails the sync of the folder that follows the renaming of the manifest.
void leave_manifest_in_doubt(Simulation& log, const Step& step) {
  log.disk().set_hook([renamed = false](const Operation& operation) mutable {
    if (operation.type == Operation::change && operation.path.filename() == "manifest") renamed = true;
    return renamed && operation.type == Operation::sync ? EIO : SimulatedDisk::succeed;
  });
  REQUIRE(error_of([&] { step(log); }) != "");
  log.disk().set_hook(nullptr);
}

void fail_a_sync(Simulation& log) {
  write_small_log(log);
  log.disk().set_hook([](const Operation& operation) { return operation.type == Operation::sync ? EIO : 0; });
  REQUIRE(error_of([&] { log.append({Edit(0).commit("a", {0}, 12, std::string(180, 'm'))}); }) != "");
  log.disk().set_hook(nullptr);
}

// Bytes after a segment's end are damage from which repair saves everything.
void damage_a_segment(Simulation& log) {
  write_small_log(log);
  log.kill();
  const std::string name = "__consumer_offsets-0/00000000000000000000.log";
  log.disk().put(data_folder, {{name, log.disk().files(data_folder).at(name) + "junk"}});
  log.lose_power(Keep::everything);
  log.before_start = [originals = log.disk().files(data_folder)](SimulatedDisk& disk) {
    auto files = disk.files(data_folder);
    for (const auto& [file, bytes] : originals) {
      const bool saved = files["before-repair-1/" + file] == bytes || files["before-repair-2/" + file] == bytes;
      if (files[file] != bytes && !saved) throw Violation("repair destroyed " + file);
    }
    repair_folder(tiny_options(disk));
  };
}

const std::vector<Story>& stories() {
  static const std::vector<Story> all{
      {"a first start", [](Simulation&) {}, start_and_write},
      {"appends", start_and_write, append_across_files},
      {"a compaction", prepare_compaction, &Simulation::compact},
      {"a clean stop", write_small_log, &Simulation::close},
      {"recovery of a torn batch", tear_last_batch, start},
      {"recovery after a failed sync", fail_a_sync, start, true},
      {"recovery of a copied folder",
       [](Simulation& log) {
         write_small_log(log);
         log.copy_to_new_disk();
       },
       start, true},
      {"recovery of a manifest in doubt",
       [](Simulation& log) {
         write_small_log(log);
         leave_manifest_in_doubt(log, &Simulation::close);
       },
       start, true},
      {"compaction after a manifest in doubt",
       [](Simulation& log) {
         prepare_compaction(log);
         leave_manifest_in_doubt(log, &Simulation::compact);
         log.fill_journal();
       },
       &Simulation::compact},
      {"a backup", write_small_log, &Simulation::backup},
      {"a repair", damage_a_segment, [](Simulation& log) { repair_folder(tiny_options(log.disk())); }},
  };
  return all;
}

void check_power_losses(const Simulation& log, uint32_t seed) {
  for (const Keep keep : {Keep::nothing, Keep::names, Keep::newest_name, Keep::random, Keep::everything}) {
    log.check_power_loss(keep, seed);
  }
}

// Cuts the power before each operation that writes or syncs, and at the end. Gives the callers of the syncs.
std::set<std::string> cut_power_everywhere(const Story& story, const std::string& left_out = "") {
  Simulation log;
  story.setup(log);
  std::set<std::string> callers;
  uint32_t seed = 0;
  log.disk().set_hook([&](const Operation& operation) {
    if (operation.type == Operation::read) return SimulatedDisk::succeed;
    if (left_out.empty() || callers.contains(left_out)) check_power_losses(log, ++seed);
    if (operation.type != Operation::sync) return SimulatedDisk::succeed;
    callers.insert(operation.caller);
    return operation.caller == left_out ? SimulatedDisk::leave_out : SimulatedDisk::succeed;
  });
  story.action(log);
  if (left_out.empty() || callers.contains(left_out)) check_power_losses(log, 0);
  return callers;
}

// Fails the action's operation number `first`, and all later ones if the fault lasts. False if there are fewer.
bool fail_operation(const Story& story, int first, int error, bool lasting) {
  Simulation log;
  story.setup(log);
  int count = 0;
  log.disk().set_hook([&](const Operation& operation) {
    if (operation.type == Operation::read && error == ENOSPC) return SimulatedDisk::succeed;
    const int number = count++;
    return number == first || (lasting && number > first) ? error : SimulatedDisk::succeed;
  });
  const std::string reported = error_of([&] { story.action(log); });
  log.disk().set_hook(nullptr);
  if (count <= first) return false;
  CHECK(reported.contains(std::generic_category().message(error)));
  log.check_power_loss(Keep::random, first);

  // The disk is well again. A process that can carry on does, and any other is restarted with its cache intact.
  if (log.before_start) log.before_start(log.disk());
  if (!log.can_write()) log.restart();
  log.append({Edit(0).commit("a", {0}, 99)});
  log.compact();
  log.check_power_loss(Keep::nothing);
  return true;
}

}  // namespace

TEST_CASE("a power loss at any operation keeps all that was acknowledged, and any sync left out breaks that") {
  std::map<std::string, std::vector<const Story*>> stories_by_sync;
  for (const Story& story : stories()) {
    CAPTURE(story.name);
    for (const std::string& caller : cut_power_everywhere(story)) stories_by_sync[caller].push_back(&story);
  }

  CHECK(stories_by_sync.size() == 15);  // every call of `sync` and `sync_directory` in storage/
  for (const auto& [caller, users] : stories_by_sync) {
    const std::string& left_out = caller;
    CAPTURE(left_out);
    CHECK(std::ranges::any_of(users, [&](const Story* story) {
      try {
        cut_power_everywhere(*story, left_out);
        return false;
      } catch (const Violation&) {
        return true;
      }
    }));
  }
}

TEST_CASE("EIO or ENOSPC at any operation is reported and loses nothing") {
  for (const Story& story : stories()) {
    if (story.repeats_operations) continue;
    CAPTURE(story.name);
    // The lasting fault also fails whatever is done to clean up.
    for (const auto& fault : {std::pair{EIO, false}, {ENOSPC, true}}) {
      const int error = fault.first;
      CAPTURE(error);
      int operation = 0;
      for (bool more = true; more; ++operation) {
        CAPTURE(operation);
        more = fail_operation(story, operation, error, fault.second);
      }
      CHECK(operation > 10);
    }
  }
}

TEST_CASE("a batch that a failed sync left only in the cache is durable once a restart has shown it") {
  Simulation log;
  fail_a_sync(log);
  const State before = log.acknowledged();
  REQUIRE(recover_state(*log.disk().after_power_loss(Keep::everything)) == before);

  log.restart();
  REQUIRE(log.acknowledged() != before);
  CHECK(recover_state(*log.disk().after_power_loss(Keep::nothing)) == log.acknowledged());
}

TEST_CASE("however a batch is torn, those before it are whole") {
  Simulation log;
  write_small_log(log);
  log.append_and_kill(Edit(0).commit("a", {0}, 12, std::string(150, 'm')));
  for (uint32_t seed = 0; seed < 100; ++seed) CHECK_NOTHROW(log.check_power_loss(Keep::random, seed));
}

}  // namespace dogear::storage::testing
