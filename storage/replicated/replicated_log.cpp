#include "storage/replicated/replicated_log.h"

#include <algorithm>
#include <thread>

#include <spdlog/spdlog.h>

#include "protocol/wire.h"
#include "storage/options.h"
#include "storage/replicated/doorbell.h"
#include "storage/replicated/instance_id.h"
#include "storage/replicated/journal_topic.h"
#include "storage/replicated/ledger.h"
#include "storage/replicated/partition.h"
#include "storage/replicated/roster.h"

namespace dogear::storage {
namespace {

using namespace replicated;
using Phase = Partition::Phase;

// A sequence is a change's number in its partition, above the partition.
constexpr int partition_bits = 14;
static_assert(max_partitions <= 1 << partition_bits);

constexpr Millis longest_sleep{20};

struct Slot {
  Slot(const Tuning& tuning, std::atomic<uint64_t>& unacknowledged) : ledger(unacknowledged), machine(tuning) {}

  // For any thread.
  Ledger ledger;
  std::atomic<Instant> lease_end;
  mutable std::mutex owner_mutex;
  std::optional<std::string> owner;

  // For the log's thread.
  Partition machine;
  bool taken = false;   // and its end has not been dealt with
  bool loaded = false;  // the tenant holds records
  bool served = false;
  Instant retry_at;
  std::string refusal;
};

// Renewals that fell due together would queue up at the broker, in front of a commit.
Tuning staggered(Tuning tuning, int32_t partition, int32_t partitions) {
  tuning.renewal -= tuning.renewal * partition / (4 * partitions);
  return tuning;
}

// One thread drives all the state machines, and makes all calls to the tenant and the topic.
class ThreadedLog final : public ReplicatedLog, JournalTopic::Listener {
 public:
  ThreadedLog(std::unique_ptr<JournalTopic> topic, Options options)
      : options_(std::move(options)),
        partitions_(topic->partitions()),
        topic_(std::move(topic)),
        roster_(random_instance(), options_.address, Role::joining, partitions_, options_.tuning) {
    invariant(partitions_ > 0 && partitions_ <= max_partitions, "the partition count is within its limits");
    for (int32_t i = 0; i < partitions_; ++i) {
      slots_.emplace_back(staggered(options_.tuning, i, partitions_), unacknowledged_);
    }
  }

  ~ThreadedLog() override {
    stop(Order::halt);
    topic_->on_ready({});
  }

  void start(Tenant& tenant) override {
    tenant_ = &tenant;
    turned_at_ = current_at_ = BootClock::now();
    topic_->on_ready([this] { doorbell_.ring(); });
    thread_ = std::thread([this] { run(); });
  }

  void close() override { stop(Order::leave); }

  int32_t partitions() const override { return partitions_; }

  Sequence append(int32_t partition, const Change& change) override {
    const auto [number, first] = slots_[partition].ledger.append(change.bytes());
    if (first) doorbell_.ring();
    return number << partition_bits | static_cast<Sequence>(partition);
  }

  Fate fate(Sequence sequence) const override {
    return slots_[sequence & ((1U << partition_bits) - 1)].ledger.fate(sequence >> partition_bits);
  }

  bool leased(int32_t partition) const override {
    const Instant now = BootClock::now();
    return now < slots_[partition].lease_end.load();
  }

  Health health() const override {
    if (stopped_) return Health::failed;
    return unacknowledged_ > options_.tuning.max_unacknowledged_bytes ? Health::full : Health::writable;
  }

  void on_progress(std::function<void()> listener) override {
    const std::scoped_lock lock(listener_mutex_);
    listener_ = std::move(listener);
  }

  std::optional<std::string> owner_of(int32_t partition) const override {
    const std::scoped_lock lock(slots_[partition].owner_mutex);
    return slots_[partition].owner;
  }

  std::vector<Instance> instances() const override {
    const std::scoped_lock lock(published_mutex_);
    return instances_;
  }

  bool frozen_since(Instant time) const override { return stood_still(BootClock::now()) || thawed_at_.load() > time; }
  void reconnect() override { reconnect_ = true; }

  Stats stats() const override {
    const std::scoped_lock lock(published_mutex_);
    Stats stats = published_;
    stats.unacknowledged_bytes = unacknowledged_;
    return stats;
  }

 private:
  enum class Order { run, leave, halt };

  bool stood_still(Instant now) const {
    return !stopped_ && now - turned_at_.load() > options_.tuning.silence - options_.tuning.renewal;
  }

  void stop(Order order);
  void run();
  void turn();
  bool finished_leaving(Instant now);
  void step(int32_t partition, Instant now);
  void load(int32_t partition);
  void serve(int32_t partition, Instant now);
  void give_up(int32_t partition, Instant now);
  void evict(int32_t partition);
  void clear_up(int32_t partition, Instant now);
  void publish(Instant now);
  std::string current_failure(Instant now);
  void notify();

  void delivered(int32_t partition, uint64_t tag, std::optional<int64_t> offset) override;
  void fetched(int32_t partition, int64_t offset, std::string_view bytes) override;
  void trimmed(int32_t partition, bool succeeded) override;

  const Options options_;
  const int32_t partitions_;
  Doorbell doorbell_;
  std::atomic<uint64_t> unacknowledged_ = 0;
  std::deque<Slot> slots_;
  std::atomic<Order> order_ = Order::run;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> reconnect_ = false;
  std::atomic<Instant> turned_at_;
  std::atomic<Instant> thawed_at_;

  std::mutex listener_mutex_;
  std::function<void()> listener_;

  mutable std::mutex published_mutex_;
  Stats published_;
  std::vector<Instance> instances_{{.address = options_.address, .self = true}};

  // For the log's thread.
  std::unique_ptr<JournalTopic> topic_;
  Tenant* tenant_ = nullptr;
  Roster roster_;
  Stats stats_;
  std::string fatal_;
  std::string batch_;
  bool progressed_ = false;
  bool roster_changed_ = false;
  Instant published_at_;
  Instant current_at_;
  Instant quiet_until_;
  std::optional<Instant> leave_by_;

  std::mutex stop_mutex_;
  std::thread thread_;
};

void ThreadedLog::stop(Order order) {
  const std::scoped_lock lock(stop_mutex_);
  order_ = order;
  doorbell_.ring();
  if (thread_.joinable()) thread_.join();
  stopped_ = true;
}

void ThreadedLog::run() {
  while (order_ != Order::halt && fatal_.empty()) {
    turn();
    if (order_ == Order::leave && finished_leaving(turned_at_)) break;
    doorbell_.wait(longest_sleep);
  }
  for (int32_t partition = 0; partition < partitions_; ++partition) {
    slots_[partition].lease_end = Instant{};
    if (order_ != Order::halt) evict(partition);  // the tenant of a log that is being destroyed may be gone
    slots_[partition].ledger.close();
  }
  publish(BootClock::now());
  stopped_ = true;
  if (order_ != Order::halt) notify();
}

void ThreadedLog::turn() {
  if (reconnect_.exchange(false)) topic_->reconnect();
  topic_->poll(*this);
  if (std::exchange(progressed_, false)) notify();

  // After a freeze, a write would only disturb a successor. So it first listens for one.
  const Instant now = BootClock::now();
  if (stood_still(now)) {
    spdlog::warn("replicated log: this instance stood still for {} ms", (now - turned_at_.load()) / Millis{1});
    thawed_at_ = current_at_ = now;
    quiet_until_ = now + options_.tuning.renewal;
  }
  if (roster_.current(now)) quiet_until_ = {};
  turned_at_ = now;

  for (int32_t partition = 0; partition < partitions_; ++partition) step(partition, now);

  // One in a turn, so that the other partitions' writes and leases go on.
  const auto loading = std::ranges::find(slots_, Phase::loading, [](const Slot& slot) { return slot.machine.phase(); });
  if (loading != slots_.end()) {
    load(static_cast<int32_t>(loading - slots_.begin()));
    doorbell_.ring();
  }

  roster_.tick(now);
  topic_->perform(partitions_, roster_.effects());
  if (!roster_.failure().empty()) fatal_ = roster_.failure();
  if (roster_changed_ || now - published_at_ >= longest_sleep) publish(now);
  if (std::exchange(progressed_, false)) notify();
}

bool ThreadedLog::finished_leaving(Instant now) {
  if (!leave_by_) {
    leave_by_ = now + options_.tuning.farewell;
    roster_.become(Role::leaving);
    doorbell_.ring();
  } else if (roster_.role() == Role::leaving && std::ranges::none_of(slots_, &Slot::taken)) {
    roster_.become(Role::gone);
    doorbell_.ring();
  }
  return roster_.echoed_role() == Role::gone || now >= *leave_by_;
}

void ThreadedLog::step(int32_t partition, Instant now) {
  Slot& slot = slots_[partition];
  const Roster::Wish wish = roster_.wish(partition);
  if (wish == Roster::Wish::give_up) {
    give_up(partition, now);
  } else if (slot.taken && now >= quiet_until_) {
    if (slot.machine.phase() == Phase::serving) serve(partition, now);
    slot.machine.tick(now);
  } else if (!slot.taken && wish == Roster::Wish::own && now >= slot.retry_at && roster_.current(now)) {
    slot.taken = true;
    slot.machine.take();
  }
  const Effects effects = slot.machine.effects();
  stats_.writes += effects.writes.size();
  topic_->perform(partition, effects);
  if (slot.taken && slot.machine.phase() == Phase::idle) clear_up(partition, now);
  if (!slot.taken && wish == Roster::Wish::give_up) {
    slot.refusal.clear();
    slot.retry_at = {};
    roster_.released(partition);
  }
}

void ThreadedLog::load(int32_t partition) {
  Slot& slot = slots_[partition];
  slot.loaded = true;
  try {
    Change::read(slot.machine.records(), [&](const Record& record) { tenant_->replay(partition, record); });
    slot.machine.loaded();
  } catch (const protocol::Malformed& error) {
    slot.machine.abandon(Partition::End::refused, error.what());
  }
}

void ThreadedLog::serve(int32_t partition, Instant now) {
  Slot& slot = slots_[partition];
  if (const Instant end = slot.machine.lease_end(); end > slot.lease_end.load() && end > now) {
    const Instant old_end = slot.lease_end.exchange(end);
    if (!slot.served) {
      slot.served = true;
      slot.refusal.clear();
      slot.ledger.open();
      ++stats_.takeovers;
      tenant_->serve(partition);
      roster_.set_serving(partition, true);
    } else if (BootClock::now() >= old_end) {
      tenant_->resume(partition);
    }
  }
  if (slot.machine.ready() && slot.ledger.waiting()) {
    slot.ledger.take(batch_);
    slot.machine.send(batch_, now);
  }
}

void ThreadedLog::give_up(int32_t partition, Instant now) {
  Slot& slot = slots_[partition];
  evict(partition);
  const Phase phase = slot.machine.phase();
  // What is in flight must land before the claim goes, or it would fence the successor.
  if (phase == Phase::idle || phase == Phase::fencing || phase == Phase::confirming || phase == Phase::resigning)
    return;
  // Without a lease, a resignation would most likely land among a successor's writes.
  if (now >= slot.machine.lease_end()) return slot.machine.abandon();
  if (!slot.machine.ready()) return;
  slot.ledger.take(batch_);
  slot.machine.resign(batch_, now);
}

void ThreadedLog::evict(int32_t partition) {
  Slot& slot = slots_[partition];
  slot.lease_end = Instant{};
  slot.served = false;
  roster_.set_serving(partition, false);
  if (std::exchange(slot.loaded, false)) tenant_->drop(partition);
}

void ThreadedLog::clear_up(int32_t partition, Instant now) {
  Slot& slot = slots_[partition];
  const bool was_served = slot.served;
  evict(partition);
  slot.ledger.close();
  slot.taken = false;
  progressed_ = true;
  const std::string reason = fmt::format("partition {}: {}", partition, slot.machine.reason());
  switch (slot.machine.end()) {
    case Partition::End::released:
      break;
    case Partition::End::lost:
      slot.retry_at = now + options_.tuning.retry;
      stats_.partitions_lost += was_served ? 1 : 0;
      spdlog::log(was_served ? spdlog::level::warn : spdlog::level::debug, "replicated log: lost {}", reason);
      break;
    case Partition::End::refused:
      slot.retry_at = now + options_.tuning.patience;
      slot.refusal = "cannot serve " + reason;
      break;
    case Partition::End::rewound:
      fatal_ = "the topic has lost records: " + reason;
      break;
  }
}

void ThreadedLog::delivered(int32_t partition, uint64_t tag, std::optional<int64_t> offset) {
  if (partition == partitions_) return roster_.delivered(offset);
  Slot& slot = slots_[partition];
  if (slot.machine.delivered(tag, offset, BootClock::now()) && slot.ledger.acknowledge()) progressed_ = true;
}

void ThreadedLog::fetched(int32_t partition, int64_t offset, std::string_view bytes) {
  if (partition != partitions_) return slots_[partition].machine.fetched(offset, bytes, BootClock::now());
  roster_.fetched(offset, bytes, BootClock::now());
  roster_changed_ = true;
}

void ThreadedLog::trimmed(int32_t partition, bool succeeded) {
  if (partition != partitions_) ++(succeeded ? stats_.compactions_done : stats_.compactions_failed);
}

std::string ThreadedLog::current_failure(Instant now) {
  const JournalTopic::Trouble trouble = topic_->trouble();
  if (trouble.replaced) fatal_ = trouble.text;
  if (roster_.current(now)) current_at_ = now;
  if (!fatal_.empty()) return fatal_;
  for (const Slot& slot : slots_) {
    if (!slot.refusal.empty()) return slot.refusal;
  }
  if (!trouble.text.empty()) return trouble.text;
  if (now - current_at_ > options_.tuning.silence) return "what this instance writes to the topic does not come back";
  for (const auto& [id, peer] : roster_.peers()) {
    if (peer.heard_live && peer.presence.address == options_.address) {
      return fmt::format("another instance has the same address, {}", options_.address);
    }
  }
  return {};
}

void ThreadedLog::publish(Instant now) {
  published_at_ = now;
  roster_changed_ = false;
  if (std::string failure = current_failure(now); failure != stats_.failure) {
    failure.empty() ? spdlog::info("replicated log: working again") : spdlog::error("replicated log: {}", failure);
    stats_.failure = std::move(failure);
  }

  std::vector<Instance> instances{{.address = options_.address, .self = true}};
  std::map<const Roster::Peer*, size_t> index;
  for (const auto& [id, peer] : roster_.peers()) {
    if (peer.presence.role > Role::leaving) continue;
    index[&peer] = instances.size();
    instances.push_back({.address = peer.presence.address});
  }
  stats_.topic_bytes = 0;
  const std::vector<const Roster::Peer*> servers = roster_.servers();
  for (int32_t partition = 0; partition < partitions_; ++partition) {
    Slot& slot = slots_[partition];
    stats_.topic_bytes += slot.machine.topic_bytes();
    const Roster::Peer* server = servers[partition];
    if (slot.served) instances.front().partitions.push_back(partition);
    if (index.contains(server)) instances[index[server]].partitions.push_back(partition);
    const std::scoped_lock lock(slot.owner_mutex);
    if (server != nullptr) {
      slot.owner = server->presence.address;
    } else {
      slot.owner.reset();
    }
  }
  std::ranges::sort(instances, {}, &Instance::address);

  const std::scoped_lock lock(published_mutex_);
  published_ = stats_;
  instances_ = std::move(instances);
}

void ThreadedLog::notify() {
  const std::scoped_lock lock(listener_mutex_);
  if (listener_) listener_();
}

}  // namespace

std::unique_ptr<ReplicatedLog> ReplicatedLog::open(std::unique_ptr<JournalTopic> topic, Options options) {
  return std::make_unique<ThreadedLog>(std::move(topic), std::move(options));
}

}  // namespace dogear::storage
