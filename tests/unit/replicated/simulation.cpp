#include "tests/unit/replicated/simulation.h"

#include <algorithm>
#include <functional>
#include <random>

#include "protocol/wire.h"
#include "storage/replicated/partition.h"
#include "tests/unit/replicated/records.h"

namespace dogear::testing {
namespace {

using namespace storage::replicated;
using Phase = Partition::Phase;

constexpr int duration_ms = 3000;
constexpr int calm_ms = 1000;  // afterwards, with one instance and no faults
constexpr int step_ms = 3;

// Parts of a few bytes make most batches span several writes.
constexpr Tuning tuning{.lease = Millis{100},
                        .renewal = Millis{30},
                        .stall_timeout = Millis{300},
                        .write_bytes = 24,
                        .compaction_bytes = 900,
                        .whole_snapshot_bytes = 100,
                        .snapshot_bytes_per_second = 60};

struct Version {
  int parent = -1;
  State state;
};

struct Node {
  Partition machine{tuning};
  int life = 0;  // reports to an earlier process are lost
  int paused_until = 0;
  int64_t nanoseconds_per_ms = 1'000'000;
  int last_arrival = 0;
  int last_report = 0;
  int64_t last_reported_offset = -1;
  std::optional<int64_t> read_position;
  bool read_any = false;
  State loaded;
  std::optional<Partition::Folding> folding;
  int head = -1;  // the last version that it loaded or made
  int sent = -1;
  int acknowledged = -1;  // what a read would see
  bool lapsed = false;
  std::string waiting;
  std::vector<std::function<void()>> inbox;
};

class World {
 public:
  World(uint32_t seed, Sabotage sabotage) : random_(seed), sabotage_(sabotage), nodes_(3) {
    for (Node& node : nodes_) node.nanoseconds_per_ms += between(-10'000, 10'000);
    rivalry_ = between(1, 25);
    faults_ = between(2, 40);
  }

  Outcome run() {
    for (; now_ < duration_ms + calm_ms && outcome_.violation.empty(); now_ += step_ms) {
      while (!agenda_.empty() && agenda_.begin()->first <= now_) agenda_.extract(agenda_.begin()).mapped()();
      for (Node& node : nodes_) {
        if (now_ >= node.paused_until) step(node);
      }
      if (chance(3)) bring_back_deleted_records();
    }
    require(last_acknowledged_at_ > duration_ms + calm_ms - 100, "a lone instance did not get to serve");
    return outcome_;
  }

 private:
  bool calm() const { return now_ >= duration_ms; }
  int between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  bool chance(int per_thousand) { return !calm() && between(0, 999) < per_thousand; }
  int delay() { return chance(faults_) ? between(20, 300) : between(0, 4); }
  BootInstant clock(const Node& node) const {
    return BootInstant{BootClock::duration{(now_ + 1) * node.nanoseconds_per_ms}};
  }
  void note(const std::string& event) { ++outcome_.events[event]; }

  void require(bool holds, const char* otherwise) {
    if (!holds && outcome_.violation.empty()) outcome_.violation = otherwise;
  }

  bool descends(int version, int ancestor) const {
    while (version > ancestor) version = versions_[version].parent;
    return version == ancestor;
  }

  void step(Node& node) {
    read(node);  // before it has heard anything, as after a pause
    if (chance(2) || (calm() && &node != &nodes_.front())) return crash(node);
    for (const auto& message : std::exchange(node.inbox, {})) message();
    fetch(node);
    load(node);
    compact(node);
    if (!node.machine.held() && (calm() || chance(anyone_serves() ? rivalry_ / 3 : 3 * rivalry_))) {
      if (node.machine.phase() == Phase::following) note("barrier of a follower");
      node.machine.take(clock(node));
    } else if (!node.machine.held() && chance(10)) {
      between(0, 3) == 0 ? node.machine.abandon()
                         : node.machine.follow(between(0, 1) == 0 ? Pace::lazy : Pace::prompt, clock(node));
    }
    if (node.machine.phase() == Phase::serving && between(0, 2) == 0) change(node);
    if (node.machine.ready() && chance(15)) {
      node.sent = node.head;
      node.machine.resign(std::exchange(node.waiting, {}), clock(node));
      note("resignation");
    } else if (node.machine.ready() && !node.waiting.empty()) {
      node.sent = node.head;
      node.machine.send(std::exchange(node.waiting, {}), clock(node));
    }
    node.machine.tick(clock(node));
    perform(node);
    if (chance(4)) node.paused_until = now_ + between(10, 400);
  }

  bool anyone_serves() const {
    return std::ranges::any_of(nodes_, [](const Node& node) { return node.machine.held(); });
  }

  void crash(Node& node) {
    node.machine = Partition(tuning);
    node.inbox.clear();
    node.folding.reset();
    node.read_position.reset();
    ++node.life;
  }

  void read(Node& node) {
    const bool leased = clock(node) < node.machine.lease_end();
    const bool serving = node.machine.phase() == Phase::serving;
    if (leased && node.lapsed) note("lease regained");
    node.lapsed = serving && !leased;
    if (serving && !descends(node.acknowledged, acknowledged_)) note("deposed owner that does not know");
    if (leased) require(descends(node.acknowledged, acknowledged_), "a read under a lease was stale");
  }

  void change(Node& node) {
    const std::string key = "key" + std::to_string(between(0, 5));
    const std::string id = std::to_string(versions_.size());
    storage::Change change = change_of({{"head", id}});
    const std::string value = id + std::string(between(0, 3) == 0 ? 40 : 0, '.');
    change.add(between(0, 4) == 0 ? storage::KeyValue{key} : storage::KeyValue{key, value});
    versions_.push_back({node.head, state_of(change.bytes(), versions_[node.head].state)});
    node.head = static_cast<int>(versions_.size()) - 1;
    node.waiting += change.bytes();
  }

  void load(Node& node) {
    if (const std::optional<Update> update = node.machine.take_update()) {
      if (update->from_start) node.loaded.clear();
      for (const auto& chunk : update->changes) node.loaded = state_of(*chunk, std::move(node.loaded));
    }
    if (node.machine.phase() != Phase::waiting) return;
    const State& state = node.loaded;
    const auto head = state.find("head");
    const int version = head == state.end() ? 0 : static_cast<int>(std::strtol(head->second.c_str(), nullptr, 10));
    const bool known = version >= 0 && version < std::ssize(versions_) && versions_[version].state == state;
    const bool superseded = node.last_reported_offset != epoch_;  // and so will never serve
    require(known || superseded, "a replay gave a state that never was");
    node.head = node.sent = known ? version : 0;
    node.waiting.clear();
    if (version > acknowledged_) note("unacknowledged change that counts");
  }

  void compact(Node& node) {
    node.machine.allow_pieces(true);
    if (node.folding && between(0, 3) == 0) {
      node.machine.folded(*node.folding, fold(node.folding->changes));
      node.folding.reset();
    }
    if (!node.folding) node.folding = node.machine.take_folding();
  }

  void deliver(Node& node, uint64_t tag, std::optional<int64_t> offset) {
    const Phase before = node.machine.phase();
    if (sabotage_ == Sabotage::no_offset_check && offset && before != Phase::fencing) {
      offset = node.last_reported_offset + 1;
    }
    node.last_reported_offset = offset.value_or(-1);
    if (!node.machine.delivered(tag, offset, clock(node))) {
      if (before > Phase::following && !node.machine.held()) ended(node);
      return;
    }
    acknowledge(node, before);
  }

  void acknowledge(Node& node, Phase before) {
    // A report may come late, when a successor has built on the change.
    require(descends(node.sent, acknowledged_) || descends(acknowledged_, node.sent),
            "an acknowledged change was lost");
    node.acknowledged = node.sent;
    acknowledged_ = std::max(acknowledged_, node.sent);
    last_acknowledged_at_ = now_;
    note(before == Phase::confirming ? "takeover" : "acknowledgement");
  }

  void ended(const Node& node) {
    require(node.machine.end() == Partition::End::lost, "a sound partition was refused");
    note(node.machine.reason());
  }

  void fetch(Node& node) {
    for (int count = between(0, 6); count > 0 && node.read_position && *node.read_position < std::ssize(log_);
         --count) {
      const bool held = node.machine.held();
      if (*node.read_position < start_ && node.read_any) note("replay overtaken by deletion");
      if (!node.read_any && start_ != trimmed_) note("replay from before the last deletion");
      const int64_t offset = std::max(*node.read_position, start_);
      node.read_position = offset + 1;
      node.read_any = true;
      if (node.machine.fetched(offset, log_.at(offset), clock(node))) {
        note("acknowledgement after a stale write");
        return acknowledge(node, Phase::serving);
      }
      if (held && !node.machine.held()) ended(node);
    }
  }

  void perform(Node& node) {
    TopicActions actions = node.machine.actions();
    if (actions.reading) {
      node.read_position = actions.reading->pace != Pace::stopped ? std::optional{actions.reading->from} : std::nullopt;
      node.read_any = actions.reading->from > 0;
    }
    for (auto& [tag, bytes] : actions.writes) write(node, tag, bytes);
    if (!actions.trim_before || chance(100)) return;
    agenda_.emplace(now_ + (chance(400) ? between(0, 400) : 0), [this, &node, before = *actions.trim_before] {
      note(node.machine.phase() == Phase::idle ? "deletion by a former owner" : "deletion");
      start_ = trimmed_ = std::max(trimmed_, before);
    });
  }

  void write(Node& node, uint64_t tag, const std::string& bytes) {
    const auto report = [this, &node, tag, life = node.life](std::optional<int64_t> offset) {
      node.last_report = std::max(node.last_report, now_ + delay());
      agenda_.emplace(node.last_report, [this, &node, tag, life, offset] {
        if (node.life == life) node.inbox.emplace_back([this, &node, tag, offset] { deliver(node, tag, offset); });
      });
    };
    node.last_arrival = std::max(node.last_arrival, now_ + delay());
    agenda_.emplace(node.last_arrival, [this, report, bytes] {
      const bool failed = chance(faults_ / 2);
      const bool unknown = !failed && chance(faults_ / 4);
      if (!failed) land(bytes);
      report(failed || unknown ? std::nullopt : std::optional(std::ssize(log_) - 1));
      if (chance(failed ? 400 : faults_ / 4)) agenda_.emplace(now_ + between(0, 200), [this, bytes] { land(bytes); });
    });
  }

  // Keeps its own account of the stamps, to count what happened and to forge them.
  void land(const std::string& bytes) {
    TopicRecord record = decode(bytes);
    if (auto* write = std::get_if<Write>(&record)) {
      if (write->epoch != epoch_) note(write->lease == Millis{0} ? "stale resignation" : "stale write");
      if (write->epoch != epoch_ && write->begins_snapshot) note("stale snapshot");
      if (write->epoch == epoch_ && write->counter > counter_ + 1) note("write after a gap");
      if (write->epoch == epoch_ && write->counter <= counter_) note("duplicate");
      if (sabotage_ == Sabotage::no_epoch_filter) write->epoch = epoch_;
      if (sabotage_ == Sabotage::no_gap_check) write->counter = std::min(write->counter, counter_ + 1);
      if (sabotage_ == Sabotage::no_wait_for_lease) write->lease = {};
      if (write->epoch == epoch_ && write->counter == counter_ + 1) {
        ++counter_;
        if (in_pieces_ && !write->is_piece && !write->bytes.empty()) note("change between pieces");
        if (write->is_piece && write->parts_left == 0) note("last piece");
        bool& unfinished = write->is_piece ? in_pieces_ : in_snapshot_;
        unfinished = (unfinished || write->begins_snapshot) && write->parts_left > 0;
      }
    } else {
      if (in_snapshot_) note("snapshot cut short");
      if (in_pieces_) note("pieces cut short");
      if (counter_ == 0 && epoch_ >= 0) note("barrier after a barrier");
      epoch_ = std::ssize(log_);
      counter_ = 0;
      in_snapshot_ = in_pieces_ = false;
    }
    log_.push_back(encode(record));
  }

  // A broker that crashes forgets where the log starts, and goes by its oldest segment.
  void bring_back_deleted_records() { start_ = std::max<int64_t>(0, trimmed_ - between(1, 30)); }

  std::mt19937 random_;
  Sabotage sabotage_;
  int rivalry_ = 0;
  int faults_ = 0;
  Outcome outcome_;
  int now_ = 0;
  std::multimap<int, std::function<void()>> agenda_;
  std::vector<Node> nodes_;

  std::vector<std::string> log_;
  int64_t start_ = 0;
  int64_t trimmed_ = 0;
  int64_t epoch_ = -1;
  uint64_t counter_ = 0;
  bool in_snapshot_ = false;
  bool in_pieces_ = false;

  std::vector<Version> versions_{Version{}};
  int acknowledged_ = 0;
  int last_acknowledged_at_ = 0;
};

}  // namespace

Outcome simulate(uint32_t seed, Sabotage sabotage) try {
  return World(seed, sabotage).run();
} catch (const protocol::Malformed&) {
  return {.violation = "a replay gave changes that never were"};
}

}  // namespace dogear::testing
