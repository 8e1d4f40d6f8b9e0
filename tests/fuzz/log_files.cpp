// The input is edits to a small data folder, which is then read into a coordinator, and repaired. The folder has the
// records of the kept one, written anew with checksums that always match, so that edits reach the decoders behind them.
#include <dlfcn.h>

#include <thread>

#include <spdlog/spdlog.h>

#include "proxy/groups/partition/partition_groups.h"
#include "storage/local/inspect.h"
#include "storage/local/local_log.h"
#include "storage/local/repair.h"
#include "tests/unit/storage/simulated_disk.h"

namespace {

bool real_checksums = true;

}  // namespace

// In place of ISA-L's.
extern "C" unsigned crc32_iscsi(unsigned char* bytes, int count, unsigned state) {
  static auto* const original = reinterpret_cast<decltype(&crc32_iscsi)>(dlsym(RTLD_NEXT, "crc32_iscsi"));
  return real_checksums ? original(bytes, count, state) : 1;
}

namespace dogear::storage {
namespace {

using testing::SimulatedDisk;

LocalLogOptions options_on(SimulatedDisk& disk) {
  return {.directory = "/data",
          .partitions = 1,
          .first_journal_bytes = 4096,
          .journal_bytes = 4096,
          .batch_bytes = 2048,
          .block_bytes = 64,
          .record_batch_bytes = 256,
          .file_system = &disk,
          .salt_seed = 1};
}

SimulatedDisk::Files make_folder() {
  spdlog::set_level(spdlog::level::off);
  std::vector<Change> changes;
  read_folder(KEPT_FOLDER, [&](int32_t, const Record& record) { changes.emplace_back().add(record); });
  real_checksums = false;

  SimulatedDisk disk;
  for (const bool compact : {true, false}) {
    const auto log = LocalLog::open(options_on(disk), [](int32_t, const Record&) {});
    log->bind_cluster("cluster");
    for (const Change& change : changes) {
      for (const Sequence last = log->append(0, change); log->durable() < last;) std::this_thread::yield();
    }
    if (compact) log->close();
  }
  return disk.files("/data");
}

// Each edit is a file, a position, a length, and that many bytes. A length of zero cuts the file there.
void edit(SimulatedDisk::Files& files, protocol::Reader edits) {
  while (edits.remaining().size() >= 4) {
    std::string& file = std::next(files.begin(), static_cast<ptrdiff_t>(edits.read<uint8_t>() % files.size()))->second;
    const size_t position = edits.read<uint16_t>() % (file.size() + 1);
    const size_t length = edits.read<uint8_t>() % 16;
    const std::string_view bytes = edits.take(std::min(length, edits.remaining().size()));
    file.replace(position, length == 0 ? std::string::npos : bytes.size(), bytes);
  }
}

void load(SimulatedDisk& disk) {
  groups::PartitionGroups coordinator;
  read_folder("/data", [&](int32_t, const Record& record) { coordinator.replay(record); }, disk);
  groups::Effects effects;
  const groups::Settings settings;
  groups::StepContext step{Instant{std::chrono::hours{1}}, Timestamp{std::chrono::days{30'000}}, settings, effects};
  coordinator.start(step);
  step.now += std::chrono::hours{1};
  coordinator.tick(step);
}

}  // namespace
}  // namespace dogear::storage

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace dogear::storage;
  static const SimulatedDisk::Files original = make_folder();
  SimulatedDisk::Files files = original;
  edit(files, dogear::protocol::Reader({data, size}));
  SimulatedDisk disk;
  disk.put("/data", files);
  try {
    load(disk);
    return 0;
  } catch (const std::runtime_error&) {
    dogear::invariant(files != original, "the folder loads as it was written");
  }
  try {
    repair_folder(options_on(disk));
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): a refusal is a proper outcome
  }
  return 0;
}
