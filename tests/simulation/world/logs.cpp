#include "tests/simulation/world/logs.h"

#include "storage/replicated/format.h"
#include "tests/simulation/world/network.h"

namespace dogear::simulation {

using namespace std::chrono_literals;
using storage::replicated::Pace;

namespace {

// Small files, so that a short run has many compactions.
storage::LocalLogOptions small_folder(storage::testing::SimulatedDisk& disk) {
  return {.directory = "/data",
          .partitions = log_partitions,
          .compaction_bytes = 16 * kibibyte,
          .first_journal_bytes = 2 * kibibyte,
          .journal_bytes = 8 * kibibyte,
          .batch_bytes = 2 * kibibyte,
          .block_bytes = storage::testing::SimulatedDisk::sector_size,
          .file_system = &disk,
          .salt_seed = 1};
}

}  // namespace

DiskLog::DiskLog(Process& process, storage::testing::SimulatedDisk& disk, const storage::Replay& replay)
    : process_(process), store_(small_folder(disk), replay) {
  writer_->start(never, [this](const std::stop_token&) {
    write_waiting();
    return durable_ < appended_ && !process_.dead() ? Instant{} : never;
  });
}

storage::Sequence DiskLog::append(int32_t partition, const storage::Change& change) {
  storage::append_entry(waiting_, {partition, change.bytes()});
  writer_->wake_by({});
  return ++appended_;
}

storage::Log::WriteStatus DiskLog::status(storage::Sequence sequence) const {
  if (sequence <= durable_ || Scheduler::current().run.sabotage == Sabotage::reveal_early) return WriteStatus::durable;
  return process_.dead() ? WriteStatus::lost : WriteStatus::pending;
}

// A crash may come before the write, or between it and the news of it.
void DiskLog::write_waiting() {
  Run& run = Scheduler::current().run;
  const auto take_a_while = [&] { process_.sleep_for(run.fault(30) ? run.up_to(1500ms) : run.up_to(2ms)); };
  take_a_while();
  const size_t count = appended_ - durable_;
  if (count == 0 || process_.dead()) return;
  storage::Journal& journal = store_.journal();
  if (!journal.has_spare()) journal.prepare_spare();
  const storage::Journal::Written written = journal.write(waiting_.view(), count);
  waiting_.consume(written.bytes);
  take_a_while();
  if (process_.dead()) return;
  durable_ += written.entries;
  if (listener_) listener_();
  if (store_.compaction_due() && store_.compact()) run.count("compactions");
}

class LogTopic::Connection final : public storage::JournalTopic {
 public:
  Connection(LogTopic& topic, Process& process) : topic_(topic), process_(process) {}

  int32_t partitions() const override { return log_partitions; }
  Trouble trouble() const override { return {}; }
  void on_ready(std::function<void()> wake) override { reports_->wake = std::move(wake); }

  void read(int32_t partition, storage::replicated::Reading reading) override {
    readers_.erase(partition);
    if (reading.pace == Pace::stopped) return;
    readers_[partition] = {reading, {}, reading.pace == Pace::prompt ? wake_when_it_grows(partition) : Task<>{}};
  }

  bool at_end(int32_t partition) const override {
    return readers_.contains(partition) && readers_.at(partition).fetched_at != Instant{};
  }

  void write(int32_t partition, uint64_t tag, std::string_view bytes) override {
    if (process_.dead()) return;
    Scheduler& scheduler = Scheduler::current();
    Run& run = scheduler.run;
    if (run.fault(1500)) {
      run.count("failed log writes");
      report(run.up_to(3000ms), {partition, tag});
      if (run.one_in(2))
        scheduler.at(scheduler.now() + run.up_to(9000ms),
                     [&topic = topic_, partition, record = std::string(bytes)] { land(topic, partition, record); });
      return;
    }
    Instant& arrival = last_arrivals_[partition];
    arrival = std::max(arrival, std::max(scheduler.now(), process_.cut_from_broker_until) + Network::latency());
    scheduler.at(arrival, [&topic = topic_, to = reports_, partition, tag, record = std::string(bytes)] {
      const std::optional<int64_t> offset = land(topic, partition, record);
      report(to, offset ? Network::latency() : 1s, {partition, tag, offset});
    });
  }

  void trim(int32_t partition, int64_t before) override {
    if (process_.dead() || process_.is_cut_from_broker() || !topic_.reachable()) return;
    for (Partition& stored = topic_.partitions_[partition]; stored.start < before; ++stored.start)
      stored.records.pop_front();
    if (partition != log_partitions) Scheduler::current().run.count("compactions of the topic");
  }

  void poll(Listener& listener) override {
    // After a freeze, a real client must connect again before it hears anything.
    if (process_.dead() || process_.now() < process_.frozen_until() + 300ms || process_.is_cut_from_broker()) return;
    for (const Report& one : std::exchange(reports_->ready, {})) listener.delivered(one.partition, one.tag, one.offset);
    if (!topic_.reachable()) return;
    for (auto& [partition, reader] : readers_) {
      if (reader.next.pace == Pace::lazy && process_.now() < reader.fetched_at + 500ms) continue;
      reader.fetched_at = process_.now();
      const Partition& stored = topic_.partitions_[partition];
      int64_t& offset = reader.next.from;
      for (offset = std::max(offset, stored.start); offset < stored.start + std::ssize(stored.records); ++offset)
        listener.fetched(partition, offset, stored.records[offset - stored.start]);
    }
  }

 private:
  struct Report {
    int32_t partition = 0;
    uint64_t tag = 0;
    std::optional<int64_t> offset;
  };

  // Writes outlive their connection.
  struct Reports {
    std::vector<Report> ready;
    std::array<Instant, log_partitions + 1> last;  // a partition's come in order
    std::function<void()> wake;
  };

  struct Reader {
    storage::replicated::Reading next;
    Instant fetched_at;
    Task<> waking;
  };

  static std::optional<int64_t> land(LogTopic& topic, int32_t partition, const std::string& record) {
    if (!topic.reachable()) return std::nullopt;
    Partition& stored = topic.partitions_[partition];
    const storage::replicated::TopicRecord decoded = storage::replicated::decode(record);
    if (const auto* write = std::get_if<storage::replicated::Write>(&decoded); write != nullptr && write->is_piece)
      Scheduler::current().run.count("pieces of snapshots");
    stored.records.push_back(record);
    stored.grown.notify();
    return stored.start + std::ssize(stored.records) - 1;
  }

  static void report(const std::shared_ptr<Reports>& to, std::chrono::microseconds delay, Report what) {
    Scheduler& scheduler = Scheduler::current();
    Instant& time = to->last[what.partition];
    time = std::max(time, scheduler.now() + delay);
    scheduler.at(time, [to, what] {
      to->ready.push_back(what);
      if (to->wake) to->wake();
    });
  }
  void report(std::chrono::microseconds delay, Report what) { report(reports_, delay, what); }

  Task<> wake_when_it_grows(int32_t partition) {
    while (true) {
      if (reports_->wake) reports_->wake();
      co_await topic_.partitions_[partition].grown.wait();
    }
  }

  LogTopic& topic_;
  Process& process_;
  std::shared_ptr<Reports> reports_ = std::make_shared<Reports>();
  std::array<Instant, log_partitions + 1> last_arrivals_;
  std::map<int32_t, Reader> readers_;
};

std::unique_ptr<storage::JournalTopic> LogTopic::connect(Process& process) {
  return std::make_unique<Connection>(*this, process);
}

}  // namespace dogear::simulation
