// Who is alive and who should own what, from the presence records that all instances write to one partition and read.
// It only chooses which instance attempts to take a partition. A wrong choice costs time, and barriers and leases keep
// the data safe. It has no thread, clock or socket.
//
// An instance's own presence record, read back from the topic, is its "echo". An echo proves that the instance has read
// everything written before it, so decisions are made only while the last echo is recent.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "storage/replicated/contact.h"
#include "storage/replicated/format.h"
#include "storage/replicated/shares.h"
#include "storage/replicated/topic_actions.h"

namespace dogear::storage::replicated {

class InstanceRegistry {
 public:
  enum class DesiredState {
    none,
    stand_by,  // it would get the partition if the owner failed
    prepare,   // it is about to get it; call `set_loaded`
    own,
    give_up,  // then call `released`
  };

  struct Peer {
    Presence presence;
    BootInstant heard;
    BootClock::duration silence{0};  // counts only while this instance's own presence comes back
    int beats = 0;
    bool heard_live = false;  // and not just in the history before this instance began
    Reachability reach;
  };

  // The role is `joining` for an instance and `watching` for an import.
  InstanceRegistry(uint64_t instance, std::string address, Role role, int32_t partitions, const Tuning& tuning);

  void tick(BootInstant now);
  void delivered(std::optional<int64_t> offset);
  void fetched(int64_t offset, std::string_view bytes, BootInstant now);
  TopicActions actions() { return std::exchange(actions_, {}); }

  // Promises that `note` will report pings. From then on, this instance takes a share of the partitions only while it
  // is in touch with the other members.
  void expect_contacts() { expects_contacts_ = true; }
  void note(const Contact& contact, BootInstant now);

  // Whether this instance cannot read the topic although the others can. If so, it gives up its partitions.
  void set_alone_cannot_read(bool value);

  void become(Role role);
  void set_loaded(int32_t partition, bool loaded);
  void set_serving(int32_t partition, bool serving);
  void released(int32_t partition);

  // Whether a recent presence of its own has come back, and so has everything written before that.
  bool current(BootInstant now) const { return echo_ && now - *echo_ <= 3 * tuning_.beat; }

  DesiredState desired(int32_t partition) const;
  bool awaits_release(int32_t partition) const;  // by the live owner from which it is taking the partition
  bool is_served_elsewhere(int32_t partition) const { return servers()[partition] != nullptr; }
  bool is_handing_over() const;  // it is leaving, and still serves what nobody has asked for
  Role role() const { return role_; }
  std::optional<Role> echoed_role() const { return echoed_role_; }
  const std::map<uint64_t, Peer>& peers() const { return peers_; }
  bool has_other_members() const;

  // The addresses of those that were given up for dead and have not been heard since, or are out of reach.
  std::set<std::string> silent() const;

  // A member that this instance is not in touch with, and that so keeps it from taking a share. Null if there is none.
  const Peer* out_of_reach(BootInstant now) const;
  // Whether it expects pings from some instance, and has had none from any.
  bool alone_since(BootInstant time) const;

  // For each partition, the peer that serves it, or null. Valid until the next input.
  std::vector<const Peer*> servers() const;

  bool import_unfinished() const { return import_unfinished_; }

  // Why this instance must stop for good. Empty if it need not.
  const std::string& failure() const { return failure_; }

 private:
  // This instance's stake in one partition.
  struct Mine {
    std::optional<Claim> claim;
    DesiredState desired = DesiredState::none;
    std::optional<uint64_t> replaces;  // the live owner over which it was claimed
    bool loaded = false;
    bool claimed_cold = false;  // before it was loaded
  };
  struct ClaimOwner {
    uint64_t instance = 0;
    Claim claim;
  };
  using ClaimOwners = std::vector<std::optional<ClaimOwner>>;

  // instance_registry.cpp: presence records, and who is alive.
  void hear(Presence presence, BootInstant now);
  void hear_echo(int64_t offset, const Presence& presence, BootInstant now);
  BootClock::duration silence_left(const Peer& peer, BootInstant sent) const;
  void trim(int64_t offset, BootInstant now);
  void decide(BootInstant now);
  bool pings(const Peer& peer) const;
  bool should_step_aside() const;
  void choose_role(BootInstant now);

  // claims.cpp: who should own what.
  static bool wants_share(const Peer& peer);
  bool hands_over_on_request() const;
  void confirm_claims(int64_t offset, const Presence& echo);
  ClaimOwners peers_claims() const;
  Owners yield_to_later_claims();
  void claim(size_t partition, std::optional<uint64_t> over);
  void plan(const Owners& owners);
  void plan_leaving(BootInstant now);

  uint64_t instance_;
  std::string address_;
  Role role_;
  Tuning tuning_;
  TopicActions actions_;
  std::vector<Mine> mine_;
  std::map<uint64_t, Peer> peers_;
  std::set<std::string> silent_;

  bool changed_ = true;  // since the last presence was sent
  bool needs_decision_ = false;
  bool in_flight_ = false;
  BootInstant sent_at_;
  int64_t last_offset_ = -1;  // of the last presence that it wrote
  int64_t read_offset_ = -1;
  std::optional<BootInstant> read_at_;
  std::optional<BootInstant> echo_;  // when the last presence that came back was sent
  std::optional<Role> echoed_role_;
  std::optional<std::pair<int64_t, BootInstant>>
      trim_mark_;  // an echo's offset and time; the next trim deletes up to it
  bool expects_contacts_ = false;
  bool aside_ = false;  // its role is `leaving`, but only until it is in touch again
  BootInstant aside_until_;
  bool alone_cannot_read_ = false;
  std::optional<BootInstant> leaving_since_;
  bool import_unfinished_ = false;
  std::string failure_;
};

}  // namespace dogear::storage::replicated
