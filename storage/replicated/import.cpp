#include "storage/replicated/import.h"

#include <algorithm>
#include <semaphore>
#include <stdexcept>

#include <fmt/format.h>

#include "storage/records/key_value.h"
#include "storage/records/operator_records.h"
#include "storage/replicated/instance_address.h"
#include "storage/replicated/instance_registry.h"
#include "storage/replicated/journal_topic.h"
#include "storage/replicated/partition.h"

namespace dogear::storage {
namespace {

using namespace replicated;
using Phase = Partition::Phase;

BootInstant boot_time() { return BootClock::now(real_environment()); }

// One record in the presence partition marks the whole topic as half imported, and one clears the mark. An instance
// reads that partition before it takes any other.
class Import final : JournalTopic::Listener {
 public:
  Import(JournalTopic& topic, const Tuning& tuning)
      : topic_(topic),
        tuning_(tuning),
        registry_(real_environment().random_number(), "an import", Role::watching, topic.partitions(), tuning),
        partitions_(topic.partitions(), Partition(tuning)) {
    topic_.on_ready([this] { topic_ready_.release(); });
  }
  ~Import() override { topic_.on_ready({}); }

  void run(std::vector<Image> images) {
    run_until([&] { return registry_.echoed_role() && (registry_.peers().empty() || running_instance()); });
    if (running_instance())
      refuse(Role::gone, fmt::format("{} is running: stop every instance first", *running_instance()));
    const bool resumed = registry_.import_unfinished();

    for (Partition& partition : partitions_) partition.take(boot_time());
    held_ = true;
    run_until([&] { return std::ranges::all_of(partitions_, &Partition::ready); });
    if (!resumed &&
        std::ranges::any_of(partitions_, [](const Partition& one) { return !fold(one.records().from(0)).empty(); })) {
      refuse(Role::gone, "the replicated log already holds records");
    }

    announce(Role::importing);
    if (const auto other = running_instance(); other && !resumed) {
      refuse(Role::imported, fmt::format("{} has started: stop every instance first", *other));
    }
    for (size_t i = 0; i < images.size(); ++i) {
      run_until([&] { return partitions_[i].ready(); });
      partitions_[i].replace(std::move(images[i]), boot_time());
    }
    resign();
    announce(Role::imported);
  }

 private:
  std::optional<std::string> running_instance() const {
    for (const auto& [id, peer] : registry_.peers()) {
      if (peer.heard_live) return std::string(host_and_port(peer.presence.address));
    }
    return {};
  }

  [[noreturn]] void refuse(Role last_role, const std::string& reason) {
    if (held_) resign();
    announce(last_role);
    throw std::runtime_error(reason);
  }

  void announce(Role role) {
    registry_.become(role);
    run_until([&] { return registry_.echoed_role() == role; });
  }

  void resign() {
    held_ = false;
    run_until([&] {
      for (Partition& partition : partitions_) {
        if (partition.ready()) partition.resign({}, boot_time());
      }
      return std::ranges::all_of(partitions_, [](const Partition& one) { return one.phase() == Phase::idle; });
    });
  }

  void run_until(const std::function<bool()>& done) {
    const BootInstant deadline = boot_time() + 6 * tuning_.stall_timeout;
    while (!done()) {
      const BootInstant now = boot_time();
      if (now > deadline) fail("the cluster does not answer");
      for (int32_t i = 0; i < topic_.partitions(); ++i) {
        partitions_[i].tick(now);
        topic_.perform(i, partitions_[i].actions());
      }
      registry_.tick(now);
      topic_.perform(topic_.partitions(), registry_.actions());
      std::ignore = topic_ready_.try_acquire_for(Millis{20});
      topic_.poll(*this);
      check();
    }
  }

  void check() const {
    if (!registry_.failure().empty()) fail(registry_.failure());
    for (size_t i = 0; i < partitions_.size(); ++i) {
      if (partitions_[i].end() != Partition::End::released) {
        fail(fmt::format("partition {}: {}", i, partitions_[i].reason()));
      }
    }
  }

  [[noreturn]] void fail(const std::string& reason) const {
    const std::string cause = topic_.trouble().text;
    throw std::runtime_error(
        fmt::format("the import did not finish: {}{}", reason, cause.empty() ? "" : fmt::format(" ({})", cause)));
  }

  void delivered(int32_t partition, uint64_t tag, std::optional<int64_t> offset) override {
    if (partition == topic_.partitions()) return registry_.delivered(offset);
    partitions_[partition].delivered(tag, offset, boot_time());
  }

  void fetched(int32_t partition, int64_t offset, std::string_view bytes) override {
    if (partition == topic_.partitions()) return registry_.fetched(offset, bytes, boot_time());
    partitions_[partition].fetched(offset, bytes, boot_time());
  }

  // The next owner compacts what this leaves.
  void trimmed(int32_t /*partition*/, bool /*succeeded*/) override {}

  JournalTopic& topic_;
  Tuning tuning_;
  std::counting_semaphore<> topic_ready_{0};
  InstanceRegistry registry_;
  std::vector<Partition> partitions_;
  bool held_ = false;
};

// An unfinished import of offsets is rolled back only by a start on the local log. In the replicated log it would stay
// half done for ever.
void refuse_open_imports(std::string_view folded) {
  const std::string prefix = encode_key<OpenImportRecord>({});
  Change::read(folded, [&](const Record& record) {
    const auto* pair = std::get_if<KeyValue>(&record);
    if (pair == nullptr || !pair->key.starts_with(prefix)) return;
    throw std::runtime_error(
        "an import of offsets into the data folder was cut short: serve the folder once, which takes it back");
  });
}

}  // namespace

uint64_t import_into(JournalTopic& topic, const std::function<void(const Replay&)>& source, const Tuning& tuning) {
  std::vector<Image> images(topic.partitions());
  Change change;
  source([&](int32_t partition, const Record& record) {
    if (partition < 0 || partition >= topic.partitions()) {
      throw std::runtime_error(fmt::format("the replicated log has no partition {}", partition));
    }
    change.clear();
    change.add(record);
    images[partition].add(change.bytes());
  });
  uint64_t bytes = 0;
  for (Image& image : images) {
    std::string folded = fold(image.from(0));
    refuse_open_imports(folded);
    bytes += folded.size();
    image = Image(std::move(folded));
  }
  Import(topic, tuning).run(std::move(images));
  return bytes;
}

}  // namespace dogear::storage
