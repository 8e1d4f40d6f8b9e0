#include "tests/unit/storage/simulation.h"

#include <spdlog/spdlog.h>

namespace dogear::storage::testing {
namespace {

constexpr std::string_view cluster_id = "cluster-1";

std::string text_of(const State& state) {
  std::string text;
  for (const auto& [key, value] : state) {
    text.append("\n  ").append(key).append(" = ").append(value.substr(0, std::min<size_t>(value.find('\0'), 60)));
  }
  return text;
}

}  // namespace

LocalLogOptions tiny_options(SimulatedDisk& disk, const Path& directory) {
  spdlog::set_level(spdlog::level::off);  // thousands of torn tails would each get a warning
  return {.directory = directory,
          .partitions = 3,
          .compaction_bytes = 2048,
          .first_journal_bytes = 256,
          .journal_bytes = 512,
          .batch_bytes = 256,
          .block_bytes = SimulatedDisk::sector_size,
          .record_batch_bytes = 100,
          .check_interval = std::chrono::milliseconds(2),
          .file_system = &disk,
          .salt_seed = 1};
}

State recover_state(SimulatedDisk& disk, const Path& directory) {
  State state;
  const Store store(tiny_options(disk, directory), replay_into(state));
  return state;
}

Simulation::Simulation() : disk_(std::make_unique<SimulatedDisk>()) {}

void Simulation::restart() {
  kill();
  State found;
  store_.emplace(tiny_options(*disk_), replay_into(found));
  check(found);
  acknowledged_ = std::move(found);  // clients can now read it
  unanswered_.clear();
  write_failed_ = false;
  promised_ = true;
}

void Simulation::lose_power(Keep keep, uint32_t seed) {
  kill();
  disk_ = disk_->after_power_loss(keep, seed);
}

void Simulation::copy_to_new_disk() {
  kill();
  const auto files = disk_->files(data_folder);
  disk_ = std::make_unique<SimulatedDisk>();
  disk_->put(data_folder, files);
  promised_ = false;
}

void Simulation::bind_cluster() {
  store_->bind_cluster(cluster_id);
  bound_ = true;
}

void Simulation::append(const std::vector<Edit>& edits) {
  protocol::Buffer entries;
  for (const Edit& edit : edits) append_entry(entries, {edit.partition(), edit.change().bytes()});
  unanswered_ = edits;
  while (!unanswered_.empty()) {
    write_failed_ = true;
    const Journal::Written written = store_->journal().write(entries.view(), unanswered_.size());
    write_failed_ = false;
    entries.consume(written.bytes);
    for (size_t i = 0; i < written.entries; ++i) unanswered_[i].apply_to(acknowledged_);
    unanswered_.erase(unanswered_.begin(), unanswered_.begin() + static_cast<ptrdiff_t>(written.entries));
    if (!store_->journal().has_spare()) store_->journal().prepare_spare();
  }
}

void Simulation::fill_journal() {
  const uint64_t file = store_->journal().status().active.file;
  while (store_->journal().status().active.file == file) {
    append({Edit(0).put("filler", std::to_string(++filler_) + std::string(120, '.'))});
  }
}

void Simulation::close() {
  write_failed_ = true;
  store_->journal().seal();
  store_->compact();
  kill();
}

void Simulation::backup() {
  backed_up_ = acknowledged_;
  store_->backup(backup_folder);
  backup_finished_ = true;
}

void Simulation::append_and_kill(const Edit& edit) {
  struct Killed {};
  disk_->set_hook([](const Operation& operation) -> int {
    if (operation.type == Operation::sync) throw Killed{};
    return SimulatedDisk::succeed;
  });
  try {
    append({edit});
  } catch (const Killed&) {
    disk_->set_hook(nullptr);
    kill();
  }
}

void Simulation::check(const State& found) const {
  State allowed = acknowledged_;
  for (const Edit& edit : unanswered_) {
    if (found == allowed) return;
    edit.apply_to(allowed);
  }
  if (found != allowed)
    throw Violation("recovery found" + text_of(found) + "\nafter acknowledging" + text_of(acknowledged_));
}

void Simulation::check_backup(SimulatedDisk& disk) const {
  const bool claims_to_be_whole = disk.kind(Folder(disk, backup_folder).manifest()) == FileSystem::Kind::file;
  if (!backup_finished_ && !claims_to_be_whole) return;
  if (recover_state(disk, backup_folder) != *backed_up_) throw Violation("the backup differs from the log");
}

void Simulation::check_power_loss(Keep keep, uint32_t seed) const {
  if (!promised_) return;
  const auto disk = disk_->after_power_loss(keep, seed);
  const std::string error = error_of([&] {
    if (before_start) before_start(*disk);
    check(recover_state(*disk));
    if (bound_ && read_manifest({*disk, data_folder}).cluster_id != cluster_id)
      throw Violation("the cluster id is lost");
    if (backed_up_) check_backup(*disk);
  });
  if (!error.empty()) throw Violation("a start was refused after a power loss: " + error);
}

Edit last_edit() { return Edit(1).commit("b", {0, 1}, 40); }

void write_small_log(Simulation& log) {
  log.restart();
  log.bind_cluster();
  log.append({Edit(0).commit("a", {0, 1}, 10, "m").put("kept", "1"), Edit(1).commit("b", {0}, 20).put("gone", "2")});
  log.close();
  log.restart();
  log.append({Edit(0).commit("a", {0}, 11, "enough for two sectors").delete_offsets("a", {1})});
  log.append({Edit(1).put("gone", std::nullopt), Edit(2).commit("c", {0}, 30)});
  log.append({last_edit()});
}

}  // namespace dogear::storage::testing
