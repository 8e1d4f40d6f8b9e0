#pragma once

#include <atomic>
#include <bitset>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <set>

#include "proxy/faults/subjects.h"

namespace dogear::faults {

struct FaultRule {
  enum class Action { error, delay, close, drop_reply, hold };

  std::string id;

  // Which requests match. A field that is null or empty matches all.
  std::vector<protocol::ApiKey> apis;  // one of them
  std::optional<GroupId> group;
  std::optional<std::string> client_id;
  std::optional<std::string> member;  // its id or its instance id
  std::optional<std::string> topic;
  std::set<int32_t> partitions;  // of that topic; an error is then for these alone
  std::optional<BrokerId> broker;

  Action action = Action::close;
  Error error{};
  bool is_applied = false;  // the request takes effect, and then gets the error
  std::chrono::milliseconds delay{};

  // Which of those requests it fires on.
  uint64_t skip = 0;
  std::optional<uint64_t> times;
  double probability = 1;
  uint64_t seed = 0;
  std::optional<std::chrono::milliseconds> lifetime;

  // Why the rule cannot work on that API. Empty if it can.
  std::string why_unsupported(protocol::ApiKey key) const;
};

std::string_view name_of(FaultRule::Action action);

// A rule that tells a member that it has been fenced. FENCED_INSTANCE_ID is fatal, so it answers all of the member's
// requests. Any other error answers one heartbeat.
FaultRule fencing_rule(const GroupId& group, const MemberId& member, int32_t epoch, Error error);

// One instance's fault rules. Any thread may call.
class Faults {
 public:
  static constexpr size_t max_rules = 1000;

  // How far a rule has come towards its `skip`, `times` and `lifetime`, here and before it was copied here.
  struct Used {
    uint64_t matched = 0;
    uint64_t fired = 0;
    std::chrono::milliseconds time{};
  };

  // A rule taken over from another instance.
  struct Copy {
    FaultRule rule;
    Used used;
  };

  // A rule with this instance's counters.
  struct Counted {
    FaultRule rule;
    uint64_t matched = 0;
    uint64_t hits = 0;
    uint64_t held = 0;  // requests that it is holding now
    bool spent = false;
    Used used;
  };

  // What becomes of held requests.
  enum class HoldOutcome { held, applied, dropped };

  struct Hit {
    FaultRule rule;
    uint64_t serial = 0;  // tells the rule from a later one with its id
    std::shared_ptr<const std::atomic<HoldOutcome>> outcome;
  };

  struct Removal {
    size_t rules = 0;
    std::set<GroupId> outages_ended;  // no rule makes these groups' coordinator unavailable any longer
  };

  // An id for a rule that has none. Another instance may have given it out too.
  std::string next_id() { return std::to_string(++last_id_); }

  // Throws Refusal for a rule that is impossible, or has an id that is in use, or is one too many.
  void add(FaultRule rule);

  // An instance that joins others copies their rules. Requests wait from `await_copies` until `take_copies`, which
  // returns how many rules it took. Rules that were added or removed here in between win over the copies.
  void await_copies() { awaits_copies_ = true; }
  size_t take_copies(std::vector<Copy> copies);
  bool awaits_copies() const { return awaits_copies_; }

  // `remove` and `release` take a rule's id, or null for all. Removing a rule lets go of what it holds.
  Removal remove(const std::optional<std::string>& id, HoldOutcome outcome);
  // Returns how many held requests it let go, or null if there is no such rule.
  std::optional<uint64_t> release(const std::optional<std::string>& id, HoldOutcome outcome);

  std::vector<Counted> list() const;

  // Whether a request must be read whole and shown to `fire`, and whether that needs its topics' names.
  enum class Interest { none, some, in_topics };
  Interest interest_in(protocol::ApiKey key, std::string_view client_id) const;

  // Rules are tried in the order in which they were added, until one fires.
  std::optional<Hit> fire(const protocol::RequestFrame& request, const Subject& subject, BrokerId broker);

  // A hit counts once it has had its effect, so that whoever waits for it can then see that effect.
  void count(const Hit& hit);

  void end_hold(const Hit& hit);  // a held request has gone on, or its connection has closed

 private:
  struct Entry : Counted {
    uint64_t serial = 0;
    std::shared_ptr<std::atomic<HoldOutcome>> outcome =
        std::make_shared<std::atomic<HoldOutcome>>();  // of those that it holds now
    std::bitset<protocol::api_key_count> apis;
    std::chrono::steady_clock::time_point began;
    std::mt19937_64 random;

    bool active() const;
    bool watches(protocol::ApiKey key, std::string_view client_id) const;
  };

  static Entry make_entry(FaultRule rule, Used used);
  std::set<GroupId> groups_in_outage() const;

  std::atomic<int64_t> last_id_ = 0;
  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
  uint64_t last_serial_ = 0;
  std::atomic<bool> awaits_copies_ = false;
  std::set<std::optional<std::string>> removed_meanwhile_;  // null is all
};

}  // namespace dogear::faults
