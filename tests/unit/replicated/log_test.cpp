// The whole log, with its thread and the real clock.
#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include <doctest/doctest.h>

#include "protocol/wire.h"
#include "storage/records/key_value.h"
#include "storage/records/operator_records.h"
#include "storage/replicated/import.h"
#include "storage/replicated/replicated_log.h"
#include "tests/unit/replicated/memory_topic.h"
#include "tests/unit/replicated/records.h"

namespace dogear::testing {

using namespace std::chrono_literals;
using namespace storage;
using WriteStatus = Log::WriteStatus;

namespace {

constexpr int32_t partitions = 4;
constexpr replicated::Tuning quick{.lease = 300ms,
                                   .renewal = 60ms,
                                   .beat = 50ms,
                                   .silence = 500ms,
                                   .retry = 10ms,
                                   .release = 20s,
                                   .write_bytes = 1000,
                                   .compaction_bytes = 4000,
                                   .max_unacknowledged_bytes = 20'000};

bool eventually(const std::function<bool()>& holds) {
  for (const auto end = std::chrono::steady_clock::now() + 20s; std::chrono::steady_clock::now() < end;) {
    if (holds()) return true;
    std::this_thread::sleep_for(1ms);
  }
  return false;
}

class Instance final : public StateMachine {
 public:
  Instance(MemoryTopic& topic, const std::string& name, bool hold_loading = false, replicated::Tuning tuning = quick)
      : log(ReplicatedLog::open(topic.connect(name), {.address = name, .tuning = tuning})), loading_held(hold_loading) {
    log->on_progress([this] { ++progress; });
    log->start(*this);
  }
  ~Instance() override {
    let_it_load();
    log.reset();
  }

  void let_it_load() {
    loading_held = false;
    loading_held.notify_all();
  }

  bool serves(int count) {
    return eventually([&] {
      const std::scoped_lock lock(mutex_);
      return std::ranges::count(served_, true) == count;
    });
  }

  State state(int32_t partition) {
    const std::scoped_lock lock(mutex_);
    return states_[partition];
  }

  std::optional<Sequence> put(int32_t partition, const State& values) {
    const std::scoped_lock lock(mutex_);
    if (!served_[partition]) return std::nullopt;
    return log->append(partition, change_of(values));
  }

  WriteStatus outcome(std::optional<Sequence> sequence) const {
    eventually([&] { return log->status(sequence.value()) != WriteStatus::pending; });
    return log->status(sequence.value());
  }

  std::unique_ptr<ReplicatedLog> log;
  std::atomic<int> progress = 0;
  std::atomic<int> resumes = 0;
  std::atomic<int> drops = 0;
  std::atomic<bool> loading_held = false;

 private:
  void replay(int32_t partition, const Record& record) override {
    if (std::get<KeyValue>(record).key == "poison") throw protocol::Malformed("it is poison");
    loading_held.wait(true);
    const std::scoped_lock lock(mutex_);
    apply_to(states_[partition], record);
  }
  void serve(int32_t partition) override {
    const std::scoped_lock lock(mutex_);
    served_[partition] = true;
  }
  void resume(int32_t /*partition*/) override { ++resumes; }
  void stop_serving(int32_t partition) override {
    const std::scoped_lock lock(mutex_);
    served_[partition] = false;
  }
  void drop(int32_t partition) override {
    const std::scoped_lock lock(mutex_);
    served_[partition] = false;
    states_[partition].clear();
    ++drops;
  }

  std::mutex mutex_;
  std::array<State, partitions> states_;
  std::array<bool, partitions> served_{};
};

struct Lone {
  Lone() { REQUIRE(ada.serves(partitions)); }

  MemoryTopic topic{partitions};
  Instance ada{topic, "ada"};
};

void import_folder(MemoryTopic& topic) {
  const auto folder = [](const Replay& replay) {
    for (int32_t partition = 0; partition < partitions; ++partition) {
      replay(partition, KeyValue{"key", "old"});
      replay(partition, KeyValue{"key", std::to_string(partition)});
    }
  };
  import_into(*topic.connect("import"), folder, quick);
}

}  // namespace

TEST_CASE_FIXTURE(Lone, "closing makes pending changes durable, even one larger than a write") {
  const State large{{"key", std::string(5000, 'x')}};
  REQUIRE(eventually([&] { return ada.log->leased(2); }));
  const Sequence sequence = ada.put(2, large).value();
  ada.log->close();
  CHECK(ada.log->status(sequence) == WriteStatus::durable);
  CHECK(ada.log->status(0) == WriteStatus::durable);
  CHECK(ada.log->health() == Log::Health::failed);
  CHECK(!ada.log->leased(2));
  CHECK(ada.log->status(ada.log->append(2, change_of(large))) == WriteStatus::lost);

  Instance bob(topic, "bob");
  REQUIRE(bob.serves(partitions));
  CHECK(bob.state(2) == large);
}

TEST_CASE_FIXTURE(Lone, "partitions are handed to a newcomer in the middle of appends, with all that was durable") {
  std::array<std::vector<Sequence>, partitions> sequences;
  std::vector<std::jthread> writers;
  writers.reserve(partitions);
  for (int32_t partition = 0; partition < partitions; ++partition) {
    writers.emplace_back([&, partition](const std::stop_token& stop) {
      for (auto& mine = sequences[partition]; !stop.stop_requested(); std::this_thread::sleep_for(100us)) {
        if (const auto sequence = ada.put(partition, {{"key", std::to_string(mine.size())}})) mine.push_back(*sequence);
      }
    });
  }
  REQUIRE(eventually([&] { return ada.log->stats().compactions_done > 20; }));
  Instance bob(topic, "bob");
  REQUIRE(bob.serves(2));
  writers.clear();

  REQUIRE(eventually([&] { return ada.log->instances().back().partitions.size() == 2; }));
  const auto moved = ada.log->instances().back().partitions;
  for (const int32_t partition : moved) {
    CHECK(ada.log->owner_of(partition) == "bob");
    CHECK(!bob.log->owner_of(partition));
    CHECK(!ada.log->leased(partition));
    CHECK(ada.log->status(sequences[partition].back()) == WriteStatus::durable);
    CHECK(bob.state(partition) == State{{"key", std::to_string(sequences[partition].size() - 1)}});
    CHECK(eventually([&] { return topic.bytes(partition) < 2 * quick.compaction_bytes; }));
  }
}

TEST_CASE_FIXTURE(Lone,
                  "an owner serves on until its successor has loaded, which stays alive however long that takes") {
  for (int32_t partition = 0; partition < partitions; ++partition)
    REQUIRE(ada.outcome(ada.put(partition, {{"key", "1"}})) == WriteStatus::durable);
  Instance bob(topic, "bob", /*hold_loading=*/true);
  REQUIRE(eventually([&] { return ada.log->instances().size() == 2; }));
  std::this_thread::sleep_for(2 * quick.silence);
  CHECK(eventually([&] { return ada.log->instances().size() == 2; }));
  CHECK(bob.log->stats().takeovers == 0);

  bob.let_it_load();
  REQUIRE(bob.serves(2));
  CHECK(eventually([&] { return bob.log->stats().standbys == 2 && ada.log->stats().standbys == 2; }));
  for (int32_t partition = 0; partition < partitions; ++partition)
    CHECK(eventually([&] { return bob.state(partition) == State{{"key", "1"}}; }));
}

TEST_CASE_FIXTURE(Lone, "newer records are not written beside an instance of the first release, even a silent one") {
  Instance bob(topic, "bob");
  REQUIRE(bob.serves(2));
  REQUIRE(eventually([&] { return ada.log->common_level() == Log::newest_level; }));

  const auto old = topic.connect("old");
  const replicated::Presence presence{.instance = 0x1234'5678'9ABC'DEF0, .address = "old"};
  struct : JournalTopic::Listener {
    void delivered(int32_t /*partition*/, uint64_t /*tag*/, std::optional<int64_t> offset) override { CHECK(offset); }
    void fetched(int32_t /*partition*/, int64_t /*offset*/, std::string_view /*bytes*/) override {}
    void trimmed(int32_t /*partition*/, bool /*succeeded*/) override {}
  } listener;
  old->on_ready([] {});
  old->write(partitions, 0, replicated::encode(presence));
  old->poll(listener);
  REQUIRE(eventually([&] { return ada.log->common_level() == 1; }));
  std::this_thread::sleep_for(2 * quick.silence);
  CHECK(ada.log->common_level() == 1);
}

TEST_CASE_FIXTURE(Lone, "a slow cluster lapses the lease and fills the log, but costs no state") {
  topic.cut_off("ada");
  const auto sequence = ada.put(0, {{"key", std::string(quick.max_unacknowledged_bytes, 'x')}});
  CHECK(ada.log->health() == Log::Health::full);
  CHECK(eventually([&] { return !ada.log->leased(0) && !ada.log->stats().failure.empty(); }));
  CHECK(ada.log->status(*sequence) == WriteStatus::pending);

  const int progress = ada.progress;
  topic.reconnect("ada");
  CHECK(ada.outcome(sequence) == WriteStatus::durable);
  CHECK(eventually(
      [&] { return ada.resumes >= partitions && ada.progress > progress && ada.log->stats().failure.empty(); }));
  CHECK(ada.log->health() == Log::Health::writable);
  CHECK(ada.drops == 0);
}

TEST_CASE_FIXTURE(Lone, "an owner that was cut off acknowledges nothing that its successor lacks") {
  const auto kept = ada.put(0, {{"key", "kept"}});
  REQUIRE(ada.outcome(kept) == WriteStatus::durable);
  topic.cut_off("ada");
  const auto late = ada.put(0, {{"key", "late"}});
  Instance bob(topic, "bob");
  REQUIRE(bob.serves(partitions));
  CHECK(!ada.log->leased(0));

  topic.reconnect("ada");
  CHECK(ada.outcome(late) == WriteStatus::lost);
  CHECK(ada.log->status(*kept) == WriteStatus::durable);
  bob.log->close();
  REQUIRE(ada.serves(partitions));
  CHECK(ada.state(0) == State{{"key", "kept"}});
  CHECK(ada.outcome(ada.put(0, {{"key", "new"}})) == WriteStatus::durable);
  CHECK(ada.log->status(*late) == WriteStatus::lost);
  CHECK(ada.log->stats().unacknowledged_bytes == 0);
}

TEST_CASE("a claim is not dropped while its barrier is in flight, which would fence the successor") {
  MemoryTopic topic(partitions);
  topic.delay_changes("ada");
  replicated::Tuning patient = quick;
  patient.silence = 20s;
  Instance ada(topic, "ada", false, patient);
  REQUIRE(eventually([&] { return ada.log->stats().writes == partitions; }));

  Instance bob(topic, "bob", false, patient);
  REQUIRE(eventually([&] { return ada.log->instances().size() == 2; }));
  std::this_thread::sleep_for(4 * quick.beat);
  CHECK(bob.log->stats().writes == 0);

  topic.reconnect("ada");
  CHECK(ada.serves(2));
  CHECK(bob.serves(2));
  CHECK(bob.log->stats().partitions_lost == 0);
}

TEST_CASE_FIXTURE(Lone, "a record that the state machine refuses stops its partition alone") {
  REQUIRE(ada.outcome(ada.put(1, {{"poison", ""}})) == WriteStatus::durable);
  ada.log->close();
  Instance bob(topic, "bob");
  CHECK(bob.serves(partitions - 1));
  CHECK(eventually([&] { return bob.log->stats().failure == "cannot serve partition 1: it is poison"; }));
}

TEST_CASE_FIXTURE(Lone, "a topic that is created again under an instance is not served as empty") {
  topic.recreate();
  REQUIRE(eventually([&] { return ada.log->health() == Log::Health::failed; }));
  CHECK(ada.log->stats().failure.starts_with("the topic has lost records"));
  CHECK(ada.serves(0));
}

TEST_CASE_FIXTURE(Lone, "an import is refused while an instance runs, and into a log with records") {
  CHECK_THROWS_WITH(import_folder(topic), "ada is running: stop every instance first");
  REQUIRE(ada.outcome(ada.put(3, {{"key", "mine"}})) == WriteStatus::durable);
  ada.log->close();
  CHECK_THROWS_WITH(import_folder(topic), "the replicated log already holds records");
  Instance bob(topic, "bob");
  REQUIRE(bob.serves(partitions));
  CHECK(bob.state(3) == State{{"key", "mine"}});
}

TEST_CASE("a folder is not imported until its unfinished import of offsets is taken back") {
  MemoryTopic topic(partitions);
  const std::string key = encode_key<OpenImportRecord>({}, int64_t{7});
  const auto crashed = [&](const Replay& replay) { replay(0, KeyValue{key, encode_value(OpenImportRecord{})}); };
  CHECK_THROWS_WITH(
      import_into(*topic.connect("import"), crashed, quick),
      "an import of offsets into the data folder was cut short: serve the folder once, which takes it back");
  CHECK(topic.bytes(0) == 0);

  const auto taken_back = [&](const Replay& replay) {
    crashed(replay);
    replay(0, KeyValue{key});
  };
  CHECK_NOTHROW(import_into(*topic.connect("import"), taken_back, quick));
}

TEST_CASE("half an import is not served, and running it again completes it") {
  MemoryTopic topic(partitions);
  topic.fail_after(2);
  CHECK_THROWS(import_folder(topic));
  topic.fail_after(1000);
  {
    Instance early(topic, "ada");
    REQUIRE(eventually([&] { return early.log->health() == Log::Health::failed; }));
    CHECK(early.log->stats().failure.starts_with("an import into the topic has not finished"));
    CHECK(early.log->stats().takeovers == 0);
  }
  import_folder(topic);
  Instance ada(topic, "ada");
  REQUIRE(ada.serves(partitions));
  for (int32_t partition = 0; partition < partitions; ++partition) {
    CHECK(ada.state(partition) == State{{"key", std::to_string(partition)}});
  }
}

}  // namespace dogear::testing
