#include "storage/replicated/replicated_log.h"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "protocol/wire.h"
#include "storage/local/options.h"
#include "storage/replicated/instance_registry.h"
#include "storage/replicated/journal_topic.h"
#include "storage/replicated/partition.h"
#include "storage/replicated/pending_writes.h"

namespace dogear::storage {
namespace {

using namespace replicated;
using Phase = Partition::Phase;

// A sequence is a change's number in its partition, above the partition.
constexpr int partition_bits = 14;
static_assert(max_partitions <= 1 << partition_bits);

constexpr Millis longest_sleep{20};

struct Slot {
  Slot(const Tuning& tuning, std::atomic<uint64_t>& unacknowledged) : writes(unacknowledged), machine(tuning) {}

  // For any thread.
  PendingWrites writes;
  std::atomic<BootInstant> lease_end;
  mutable std::mutex owner_mutex;
  std::optional<std::string> owner;

  // For the log's thread.
  Partition machine;
  bool taken = false;   // and its end has not been dealt with
  bool loaded = false;  // the state machine holds records
  bool served = false;
  BootInstant retry_at;
  std::string refusal;
};

// Renewals that fell due together would queue up at the broker, in front of a commit.
Tuning staggered(Tuning tuning, int32_t partition, int32_t partitions) {
  tuning.renewal -= tuning.renewal * partition / (4 * partitions);
  return tuning;
}

// One thread drives the partitions and the registry, and makes all calls to the state machine and the topic.
class TopicLog final : public ReplicatedLog, JournalTopic::Listener {
 public:
  TopicLog(std::unique_ptr<JournalTopic> topic, Options options)
      : options_(std::move(options)),
        partitions_(topic->partitions()),
        topic_(std::move(topic)),
        registry_(instance_id(newest_level, options_.environment.random_number()), options_.address, Role::joining,
                  partitions_, options_.tuning) {
    invariant(partitions_ > 0 && partitions_ <= max_partitions, "the partition count is within its limits");
    for (int32_t i = 0; i < partitions_; ++i) {
      slots_.emplace_back(staggered(options_.tuning, i, partitions_), unacknowledged_);
    }
  }

  ~TopicLog() override {
    stop(Order::halt);
    topic_->on_ready({});
  }

  void start(StateMachine& state_machine) override {
    state_machine_ = &state_machine;
    last_round_ = current_at_ = boot_time();
    topic_->on_ready([this] { wake(); });
    thread_->start({}, [this](const std::stop_token&) {
      if (stopped_) return never;
      run_once();
      if (!fatal_.empty() || (order_ == Order::leave && finished_leaving(last_round_))) finish();
      return options_.environment.now() + longest_sleep;
    });
  }

  void close() override { stop(Order::leave); }

  int32_t partitions() const override { return partitions_; }

  Sequence append(int32_t partition, const Change& change) override {
    const auto [number, first] = slots_[partition].writes.append(change.bytes());
    if (first) wake();
    return number << partition_bits | static_cast<Sequence>(partition);
  }

  WriteStatus status(Sequence sequence) const override {
    return slots_[sequence & ((1U << partition_bits) - 1)].writes.status(sequence >> partition_bits);
  }

  bool leased(int32_t partition) const override {
    const BootInstant now = boot_time();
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

  int common_level() const override { return common_level_; }
  bool frozen_since(BootInstant time) const override { return stood_still(boot_time()) || thawed_at_.load() > time; }
  void reconnect() override { reconnect_ = true; }

  Stats stats() const override {
    const std::scoped_lock lock(published_mutex_);
    Stats stats = published_;
    stats.unacknowledged_bytes = unacknowledged_;
    return stats;
  }

 private:
  enum class Order { run, leave, halt };

  bool stood_still(BootInstant now) const {
    return !stopped_ && now - last_round_.load() > options_.tuning.silence - options_.tuning.renewal;
  }

  BootInstant boot_time() const { return BootClock::now(options_.environment); }
  void wake() { thread_->wake_by({}); }
  void stop(Order order);
  void finish();
  void run_once();
  bool finished_leaving(BootInstant now);
  void step(int32_t partition, BootInstant now);
  void load(int32_t partition);
  void serve(int32_t partition, BootInstant now);
  void give_up(int32_t partition, BootInstant now);
  void evict(int32_t partition);
  void clear_up(int32_t partition, BootInstant now);
  void publish(BootInstant now);
  std::string current_failure(BootInstant now);
  void notify();

  void delivered(int32_t partition, uint64_t tag, std::optional<int64_t> offset) override;
  void fetched(int32_t partition, int64_t offset, std::string_view bytes) override;
  void trimmed(int32_t partition, bool succeeded) override;

  const Options options_;
  const int32_t partitions_;
  const std::unique_ptr<BackgroundThread> thread_ = options_.environment.make_thread("log");
  std::atomic<uint64_t> unacknowledged_ = 0;
  std::deque<Slot> slots_;
  std::atomic<Order> order_ = Order::run;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> reconnect_ = false;
  std::atomic<BootInstant> last_round_;
  std::atomic<BootInstant> thawed_at_;

  std::mutex listener_mutex_;
  std::function<void()> listener_;

  std::atomic<int> common_level_ = 1;
  BootInstant older_until_;  // for the log's thread
  mutable std::mutex published_mutex_;
  Stats published_;
  std::vector<Instance> instances_{{.address = options_.address, .self = true}};

  // For the log's thread.
  std::unique_ptr<JournalTopic> topic_;
  StateMachine* state_machine_ = nullptr;
  InstanceRegistry registry_;
  Stats stats_;
  std::string fatal_;
  std::string batch_;
  bool progressed_ = false;
  bool registry_changed_ = false;
  BootInstant published_at_;
  BootInstant current_at_;
  BootInstant quiet_until_;
  std::optional<BootInstant> leave_by_;

  std::mutex stop_mutex_;
};

void TopicLog::stop(Order order) {
  const std::scoped_lock lock(stop_mutex_);
  order_ = order;
  wake();
  while (order == Order::leave && state_machine_ != nullptr && !stopped_) options_.environment.sleep_for(Millis{1});
  thread_->stop();
  if (!stopped_) finish();
}

void TopicLog::finish() {
  for (int32_t partition = 0; partition < partitions_; ++partition) {
    slots_[partition].lease_end = BootInstant{};
    if (order_ != Order::halt) evict(partition);  // the state machine of a log that is being destroyed may be gone
    slots_[partition].writes.close();
  }
  publish(boot_time());
  stopped_ = true;
  if (order_ != Order::halt) notify();
}

void TopicLog::run_once() {
  if (reconnect_.exchange(false)) topic_->reconnect();
  topic_->poll(*this);
  if (std::exchange(progressed_, false)) notify();

  // After a freeze, a write would only disturb a successor. So it first listens for one.
  const BootInstant now = boot_time();
  if (stood_still(now)) {
    spdlog::warn("replicated log: this instance stood still for {} ms", (now - last_round_.load()) / Millis{1});
    thawed_at_ = current_at_ = now;
    quiet_until_ = now + options_.tuning.renewal;
  }
  if (registry_.current(now)) quiet_until_ = {};
  last_round_ = now;

  for (int32_t partition = 0; partition < partitions_; ++partition) step(partition, now);

  // One in a round, so that the other partitions' writes and leases go on.
  const auto loading = std::ranges::find(slots_, Phase::loading, [](const Slot& slot) { return slot.machine.phase(); });
  if (loading != slots_.end()) {
    load(static_cast<int32_t>(loading - slots_.begin()));
    wake();
  }

  registry_.tick(now);
  topic_->perform(partitions_, registry_.actions());
  if (!registry_.failure().empty()) fatal_ = registry_.failure();
  if (registry_changed_ || now - published_at_ >= longest_sleep) publish(now);
  if (std::exchange(progressed_, false)) notify();
}

bool TopicLog::finished_leaving(BootInstant now) {
  if (!leave_by_) {
    leave_by_ = now + options_.tuning.farewell;
    registry_.become(Role::leaving);
    wake();
  } else if (registry_.role() == Role::leaving && std::ranges::none_of(slots_, &Slot::taken)) {
    registry_.become(Role::gone);
    wake();
  }
  return registry_.echoed_role() == Role::gone || now >= *leave_by_;
}

void TopicLog::step(int32_t partition, BootInstant now) {
  Slot& slot = slots_[partition];
  const InstanceRegistry::DesiredState desired = registry_.desired(partition);
  if (desired == InstanceRegistry::DesiredState::give_up) {
    give_up(partition, now);
  } else if (slot.taken && now >= quiet_until_) {
    if (slot.machine.phase() == Phase::serving) serve(partition, now);
    slot.machine.tick(now);
  } else if (!slot.taken && desired == InstanceRegistry::DesiredState::own && now >= slot.retry_at &&
             registry_.current(now)) {
    slot.taken = true;
    slot.machine.take();
  }
  const TopicActions actions = slot.machine.actions();
  stats_.writes += actions.writes.size();
  topic_->perform(partition, actions);
  if (slot.taken && slot.machine.phase() == Phase::idle) clear_up(partition, now);
  if (!slot.taken && desired == InstanceRegistry::DesiredState::give_up) {
    slot.refusal.clear();
    slot.retry_at = {};
    registry_.released(partition);
  }
}

void TopicLog::load(int32_t partition) {
  Slot& slot = slots_[partition];
  slot.loaded = true;
  try {
    Change::read(slot.machine.records(), [&](const Record& record) { state_machine_->replay(partition, record); });
    slot.machine.loaded();
  } catch (const protocol::Malformed& error) {
    slot.machine.abandon(Partition::End::refused, error.what());
  }
}

void TopicLog::serve(int32_t partition, BootInstant now) {
  Slot& slot = slots_[partition];
  if (const BootInstant end = slot.machine.lease_end(); end > slot.lease_end.load() && end > now) {
    const BootInstant old_end = slot.lease_end.exchange(end);
    if (!slot.served) {
      slot.served = true;
      slot.refusal.clear();
      slot.writes.open();
      ++stats_.takeovers;
      state_machine_->serve(partition);
      registry_.set_serving(partition, true);
    } else if (boot_time() >= old_end) {
      state_machine_->resume(partition);
    }
  }
  if (slot.machine.ready() && slot.writes.waiting()) {
    slot.writes.take(batch_);
    slot.machine.send(batch_, now);
  }
}

void TopicLog::give_up(int32_t partition, BootInstant now) {
  Slot& slot = slots_[partition];
  evict(partition);
  const Phase phase = slot.machine.phase();
  // What is in flight must land before the claim goes, or it would fence the successor.
  if (phase == Phase::idle || phase == Phase::fencing || phase == Phase::confirming || phase == Phase::resigning)
    return;
  // Without a lease, a resignation would most likely land among a successor's writes.
  if (now >= slot.machine.lease_end()) return slot.machine.abandon();
  if (!slot.machine.ready()) return;
  slot.writes.take(batch_);
  slot.machine.resign(batch_, now);
}

void TopicLog::evict(int32_t partition) {
  Slot& slot = slots_[partition];
  slot.lease_end = BootInstant{};
  slot.served = false;
  registry_.set_serving(partition, false);
  if (std::exchange(slot.loaded, false)) state_machine_->drop(partition);
}

void TopicLog::clear_up(int32_t partition, BootInstant now) {
  Slot& slot = slots_[partition];
  const bool was_served = slot.served;
  evict(partition);
  slot.writes.close();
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
      slot.retry_at = now + options_.tuning.stall_timeout;
      slot.refusal = "cannot serve " + reason;
      break;
    case Partition::End::rewound:
      fatal_ = "the topic has lost records: " + reason;
      break;
  }
}

void TopicLog::delivered(int32_t partition, uint64_t tag, std::optional<int64_t> offset) {
  if (partition == partitions_) return registry_.delivered(offset);
  Slot& slot = slots_[partition];
  if (slot.machine.delivered(tag, offset, boot_time()) && slot.writes.acknowledge()) progressed_ = true;
}

void TopicLog::fetched(int32_t partition, int64_t offset, std::string_view bytes) {
  if (partition != partitions_) return slots_[partition].machine.fetched(offset, bytes, boot_time());
  registry_.fetched(offset, bytes, boot_time());
  registry_changed_ = true;
}

void TopicLog::trimmed(int32_t partition, bool succeeded) {
  if (partition != partitions_) ++(succeeded ? stats_.compactions_done : stats_.compactions_failed);
}

std::string TopicLog::current_failure(BootInstant now) {
  const JournalTopic::Trouble trouble = topic_->trouble();
  if (trouble.replaced) fatal_ = trouble.text;
  if (registry_.current(now)) current_at_ = now;
  if (!fatal_.empty()) return fatal_;
  for (const Slot& slot : slots_) {
    if (!slot.refusal.empty()) return slot.refusal;
  }
  if (!trouble.text.empty()) return trouble.text;
  if (now - current_at_ > options_.tuning.silence) return "what this instance writes to the topic does not come back";
  for (const auto& [id, peer] : registry_.peers()) {
    if (peer.heard_live && peer.presence.address == options_.address) {
      return fmt::format("another instance has the same address, {}", options_.address);
    }
  }
  return {};
}

void TopicLog::publish(BootInstant now) {
  published_at_ = now;
  registry_changed_ = false;
  if (std::string failure = current_failure(now); failure != stats_.failure) {
    failure.empty() ? spdlog::info("replicated log: working again") : spdlog::error("replicated log: {}", failure);
    stats_.failure = std::move(failure);
  }

  std::vector<Instance> instances{{.address = options_.address, .self = true}};
  std::map<const InstanceRegistry::Peer*, size_t> index;
  for (const auto& [id, peer] : registry_.peers()) {
    if (peer.presence.role > Role::leaving) continue;
    index[&peer] = instances.size();
    instances.push_back({.address = peer.presence.address});
  }
  stats_.topic_bytes = 0;
  const std::vector<const InstanceRegistry::Peer*> servers = registry_.servers();
  for (int32_t partition = 0; partition < partitions_; ++partition) {
    Slot& slot = slots_[partition];
    stats_.topic_bytes += slot.machine.topic_bytes();
    const InstanceRegistry::Peer* server = servers[partition];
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
  // Before its own presence has come back, it may not have heard of the others.
  int level = registry_.echoed_role() == Role::member ? newest_level : 1;
  for (const auto& [id, peer] : registry_.peers()) {
    if (peer.presence.role <= Role::leaving) level = std::min(level, level_of(id));
  }
  // An older instance that has fallen silent may only be frozen, or restarting as it was.
  if (level < newest_level && registry_.echoed_role() == Role::member) older_until_ = now + std::chrono::minutes{10};
  common_level_ = now < older_until_ ? std::min(level, common_level_.load()) : level;

  const std::scoped_lock lock(published_mutex_);
  published_ = stats_;
  instances_ = std::move(instances);
}

void TopicLog::notify() {
  const std::scoped_lock lock(listener_mutex_);
  if (listener_) listener_();
}

}  // namespace

std::unique_ptr<ReplicatedLog> ReplicatedLog::open(std::unique_ptr<JournalTopic> topic, Options options) {
  return std::make_unique<TopicLog>(std::move(topic), std::move(options));
}

}  // namespace dogear::storage
