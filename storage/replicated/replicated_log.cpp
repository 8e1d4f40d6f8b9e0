#include "storage/replicated/replicated_log.h"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "protocol/invariant.h"
#include "storage/local/options.h"
#include "storage/replicated/instance_address.h"
#include "storage/replicated/partition_driver.h"
#include "storage/replicated/readiness.h"

namespace dogear::storage {
namespace {

using namespace replicated;

// A sequence has the partition in its low bits, and the change's number within that partition above them.
constexpr int partition_bits = 14;
static_assert(max_partitions <= 1 << partition_bits);
static_assert(handover_level <= Log::newest_level);

constexpr Millis longest_sleep{20};

// So that a takeover need not wait while a large partition is loaded for standby.
constexpr size_t loader_threads = 3;

struct Slot {
  Slot(PartitionDriver::Common& common, int32_t partition) : driver(common, partition) {}

  PartitionDriver driver;
  mutable std::mutex owner_mutex;
  std::optional<std::string> owner;
};

// One thread drives the partitions and the registry, and makes all calls to the topic. Others load and fold.
class TopicLog final : public ReplicatedLog, JournalTopic::Listener {
 public:
  TopicLog(std::unique_ptr<JournalTopic> topic, Options options)
      : options_(std::move(options)),
        partitions_(topic->partitions()),
        topic_(std::move(topic)),
        registry_(instance_id(newest_level, options_.environment.random_number()), options_.address, Role::joining,
                  partitions_, options_.tuning) {
    invariant(partitions_ > 0 && partitions_ <= max_partitions, "the partition count is within its limits");
    for (int32_t i = 0; i < partitions_; ++i) slots_.emplace_back(common_, i);
    if (options_.pings) registry_.expect_contacts();
  }

  ~TopicLog() override {
    stop(Order::halt);
    topic_->on_ready({});
  }

  void start(StateMachine& state_machine) override {
    common_.state_machine = &state_machine;
    last_round_ = current_at_ = boot_time();
    topic_->on_ready([this] { wake(); });
    thread_->start({}, [this](const std::stop_token&) {
      if (stopped_) return never;
      run_once();
      if (!common_.fatal.empty() || (order_ == Order::leave && finished_leaving(last_round_))) finish();
      return options_.environment.now() + (common_.wake_at - boot_time());
    });
  }

  void close() override { stop(Order::leave); }

  int32_t partitions() const override { return partitions_; }

  Sequence append(int32_t partition, const Change& change) override {
    const auto [number, awaited] = slots_[partition].driver.writes().append(change.bytes());
    if (awaited) wake();
    return number << partition_bits | static_cast<Sequence>(partition);
  }

  WriteStatus status(Sequence sequence) const override {
    return slots_[sequence & ((1U << partition_bits) - 1)].driver.writes().status(sequence >> partition_bits);
  }

  bool leased(int32_t partition) const override { return slots_[partition].driver.leased(boot_time()); }

  Health health() const override {
    if (stopped_) return Health::failed;
    return common_.unacknowledged > options_.tuning.max_unacknowledged_bytes ? Health::full : Health::writable;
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
    const std::scoped_lock lock(shared_mutex_);
    return instances_;
  }

  bool fell_silent(const std::string& address) const override {
    const std::scoped_lock lock(shared_mutex_);
    return silent_.contains(address);
  }

  std::string why_not_ready() const override {
    const std::scoped_lock lock(shared_mutex_);
    return why_not_ready_;
  }

  void note(Contact contact) override {
    const std::scoped_lock lock(shared_mutex_);
    if (!stopped_) contacts_.push_back(std::move(contact));
  }

  int common_level() const override { return common_level_; }
  bool away_since(BootInstant time) const override { return was_frozen(boot_time()) || away_at_.load() > time; }
  uint64_t absences() const override { return absences_; }
  bool reads_topic() const override { return reads_topic_ && !was_frozen(boot_time()); }
  void reconnect() override { reconnect_ = true; }

  Stats stats() const override {
    const std::scoped_lock lock(shared_mutex_);
    Stats stats = published_;
    stats.unacknowledged_bytes = common_.unacknowledged;
    return stats;
  }

 private:
  enum class Order { run, leave, halt };  // `leave` hands the partitions over first, and `halt` does not

  bool was_frozen(BootInstant now) const {
    return !stopped_ && now - last_round_.load() > options_.tuning.silence - options_.tuning.beat;
  }

  BootInstant boot_time() const { return BootClock::now(options_.environment); }
  void wake() { thread_->wake_by({}); }
  void stop(Order order);
  void finish();
  void run_once();
  void take_contacts(BootInstant now);
  bool awaits_successors(BootInstant now) const;
  bool finished_leaving(BootInstant now);
  void publish(BootInstant now);
  std::vector<Instance> publish_owners();
  void publish_level(BootInstant now);
  std::string current_failure(const JournalTopic::Trouble& trouble, const Readiness::Verdict& verdict, BootInstant now);
  void notify();

  void delivered(int32_t partition, uint64_t tag, std::optional<int64_t> offset) override;
  void fetched(int32_t partition, int64_t offset, std::string_view bytes) override;
  void trimmed(int32_t partition, bool succeeded) override;
  void throttled() override;

  const Options options_;
  const int32_t partitions_;
  const std::unique_ptr<BackgroundThread> thread_ = options_.environment.make_thread("log");
  std::atomic<Order> order_ = Order::run;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> reconnect_ = false;
  std::atomic<bool> reads_topic_ = false;
  std::atomic<BootInstant> last_round_;
  std::atomic<BootInstant> away_at_;
  std::atomic<uint64_t> absences_ = 0;
  std::atomic<int> common_level_ = 1;

  std::mutex stop_mutex_;
  std::mutex listener_mutex_;
  std::function<void()> listener_;

  mutable std::mutex shared_mutex_;
  Stats published_;
  std::vector<Instance> instances_{{.address = options_.address, .self = true}};
  std::set<std::string> silent_;
  std::string why_not_ready_;
  std::vector<Contact> contacts_;

  // For the log's thread.
  std::unique_ptr<JournalTopic> topic_;
  InstanceRegistry registry_;
  Readiness readiness_{options_.tuning, boot_time()};
  JobQueues loaders_{options_.environment, "log-loader", loader_threads, static_cast<size_t>(partitions_),
                     [this] { wake(); }};
  JobQueues compactor_{options_.environment, "log-folder", 1, static_cast<size_t>(partitions_), [this] { wake(); }};
  PartitionDriver::Common common_{options_.environment, options_.tuning, *topic_, registry_, loaders_, compactor_};
  std::deque<Slot> slots_;
  bool registry_changed_ = false;
  bool cut_off_ = false;
  BootInstant published_at_;
  BootInstant current_at_;
  BootInstant older_until_;  // until then, an instance of an older release may come back
  std::optional<BootInstant> leave_by_;
};

void TopicLog::stop(Order order) {
  const std::scoped_lock lock(stop_mutex_);
  order_ = order;
  wake();
  while (order == Order::leave && common_.state_machine != nullptr && !stopped_)
    options_.environment.sleep_for(Millis{1});
  thread_->stop();
  loaders_.stop();
  compactor_.stop();
  if (!stopped_) finish();
}

void TopicLog::finish() {
  for (Slot& slot : slots_) slot.driver.close(/*tell=*/order_ != Order::halt);
  publish(boot_time());
  stopped_ = true;
  if (order_ != Order::halt) notify();
}

void TopicLog::run_once() {
  if (reconnect_.exchange(false)) topic_->reconnect();
  topic_->poll(*this);
  if (std::exchange(common_.progressed, false)) notify();

  // After a freeze, a write would only disturb a successor. So it first listens for one.
  const BootInstant now = boot_time();
  if (was_frozen(now)) {
    spdlog::warn("replicated log: this instance stood still for {} ms", (now - last_round_.load()) / Millis{1});
    away_at_ = current_at_ = now;
    common_.quiet_until = now + 2 * options_.tuning.beat;
    readiness_ = Readiness(options_.tuning, now);
  }
  if (registry_.current(now)) common_.quiet_until = {};
  last_round_ = now;
  common_.wake_at = now + longest_sleep;

  const bool publishes = std::exchange(registry_changed_, false) || now - published_at_ >= longest_sleep;
  if (publishes) take_contacts(now);
  for (Slot& slot : slots_) slot.driver.step(now);
  registry_.tick(now);
  topic_->perform(partitions_, registry_.actions());
  if (!registry_.failure().empty()) common_.fatal = registry_.failure();
  if (publishes) publish(now);
  if (std::exchange(common_.progressed, false)) notify();
}

void TopicLog::take_contacts(BootInstant now) {
  const std::scoped_lock lock(shared_mutex_);
  for (const Contact& contact : std::exchange(contacts_, {})) {
    registry_.note(contact, now);
    readiness_.note(contact, now);
  }
  registry_.set_alone_cannot_read(readiness_.alone_cannot_read(now));
}

// A leaving instance stays until every partition is served, since it passes its last clients' requests on to the
// owners.
bool TopicLog::awaits_successors(BootInstant now) const {
  return registry_.has_other_members() && std::ranges::count(registry_.servers(), nullptr) > 0 &&
         now + options_.tuning.close_timeout / 2 < leave_by_;
}

bool TopicLog::finished_leaving(BootInstant now) {
  const auto is_taken = [](const Slot& slot) { return slot.driver.taken(); };
  if (!leave_by_) {
    registry_.become(Role::leaving);
    wake();
  } else if (registry_.role() == Role::leaving && std::ranges::none_of(slots_, is_taken) && !awaits_successors(now)) {
    registry_.become(Role::gone);
    wake();
  }
  if (!leave_by_ || registry_.is_handing_over()) leave_by_ = now + options_.tuning.close_timeout;
  return registry_.echoed_role() == Role::gone || now >= *leave_by_;
}

void TopicLog::delivered(int32_t partition, uint64_t tag, std::optional<int64_t> offset) {
  if (partition != partitions_) return slots_[partition].driver.delivered(tag, offset, boot_time());
  registry_.delivered(offset);
  if (offset) readiness_.written(boot_time());
}

void TopicLog::fetched(int32_t partition, int64_t offset, std::string_view bytes) {
  const BootInstant now = boot_time();
  if (partition != partitions_) return slots_[partition].driver.fetched(offset, bytes, now);
  registry_.fetched(offset, bytes, now);
  readiness_.read(now);
  registry_changed_ = true;
}

void TopicLog::trimmed(int32_t partition, bool succeeded) {
  if (partition != partitions_) ++(succeeded ? common_.stats.compactions_done : common_.stats.compactions_failed);
}

void TopicLog::throttled() {
  for (Slot& slot : slots_) slot.driver.throttled(boot_time());
}

std::string TopicLog::current_failure(const JournalTopic::Trouble& trouble, const Readiness::Verdict& verdict,
                                      BootInstant now) {
  if (trouble.replaced) common_.fatal = trouble.text;
  if (registry_.current(now)) current_at_ = now;
  if (!common_.fatal.empty()) return common_.fatal;
  for (const Slot& slot : slots_) {
    if (!slot.driver.refusal().empty()) return slot.driver.refusal();
  }
  if (!trouble.text.empty()) return trouble.text;
  if (verdict.cut_off && !verdict.why_not.empty()) return "this instance is not ready: " + verdict.why_not;
  if (now - current_at_ > options_.tuning.silence) return "what this instance writes to the topic does not come back";
  for (const auto& [id, peer] : registry_.peers()) {
    if (peer.heard_live && peer.presence.address == options_.address) {
      return fmt::format("another instance has the same address, {}", host_and_port(options_.address));
    }
  }
  return {};
}

void TopicLog::publish(BootInstant now) {
  published_at_ = now;
  const JournalTopic::Trouble trouble = topic_->trouble();
  Readiness::Verdict verdict = readiness_.judge(registry_, trouble, now);
  if (std::string failure = current_failure(trouble, verdict, now); failure != common_.stats.failure) {
    failure.empty() ? spdlog::info("replicated log: working again") : spdlog::error("replicated log: {}", failure);
    common_.stats.failure = std::move(failure);
  }
  reads_topic_ = readiness_.reads_topic(now);
  if (verdict.cut_off) away_at_ = now;
  std::vector<Instance> instances = publish_owners();
  publish_level(now);

  const std::scoped_lock lock(shared_mutex_);
  published_ = common_.stats;
  instances_ = std::move(instances);
  why_not_ready_ = std::move(verdict.why_not);
  std::set<std::string> silent = registry_.silent();
  if (std::exchange(cut_off_, verdict.cut_off) == verdict.cut_off && silent_ == silent) return;
  silent_ = std::move(silent);
  ++absences_;
}

std::vector<ReplicatedLog::Instance> TopicLog::publish_owners() {
  std::vector<Instance> instances{{.address = options_.address, .self = true}};
  std::map<const InstanceRegistry::Peer*, size_t> index;
  for (const auto& [id, peer] : registry_.peers()) {
    if (peer.presence.role > Role::leaving) continue;
    index[&peer] = instances.size();
    instances.push_back({.address = peer.presence.address, .pings = level_of(id) >= handover_level});
  }
  common_.stats.topic_bytes = common_.stats.standbys = 0;
  const std::vector<const InstanceRegistry::Peer*> servers = registry_.servers();
  for (int32_t partition = 0; partition < partitions_; ++partition) {
    Slot& slot = slots_[partition];
    common_.stats.topic_bytes += slot.driver.topic_bytes();
    common_.stats.standbys += slot.driver.stands_by() ? 1 : 0;
    const InstanceRegistry::Peer* server = servers[partition];
    if (slot.driver.served()) instances.front().partitions.push_back(partition);
    if (index.contains(server)) instances[index[server]].partitions.push_back(partition);
    const std::scoped_lock lock(slot.owner_mutex);
    // One with this address is its own predecessor, or cannot be reached anyway.
    if (server != nullptr && server->presence.address != options_.address) {
      slot.owner = server->presence.address;
    } else {
      slot.owner.reset();
    }
  }
  std::ranges::sort(instances, {}, &Instance::address);
  return instances;
}

void TopicLog::publish_level(BootInstant now) {
  // Before its own presence has come back, it may not have heard of the others.
  const bool has_joined = registry_.echoed_role() > Role::joining;
  int level = has_joined ? newest_level : 1;
  for (const auto& [id, peer] : registry_.peers()) {
    if (peer.presence.role <= Role::leaving) level = std::min(level, level_of(id));
  }
  // An older instance that has fallen silent may only be frozen, or restarting as it was.
  if (level < newest_level && has_joined) older_until_ = now + std::chrono::minutes{10};
  common_level_ = now < older_until_ ? std::min(level, common_level_.load()) : level;
  common_.pieces_allowed = common_level_ >= handover_level;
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
