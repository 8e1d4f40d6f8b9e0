// Who is alive and who should own what, from the presence records that all instances write to one partition and read.
// It only chooses which instance attempts to take a partition. A wrong choice costs time, and barriers and leases keep
// the data safe. It has no thread, clock or socket.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "storage/replicated/format.h"
#include "storage/replicated/topic_actions.h"

namespace dogear::storage::replicated {

class InstanceRegistry {
 public:
  enum class DesiredState {
    none,
    own,
    give_up,  // then call `released`
  };

  struct Peer {
    Presence presence;
    BootClock::duration silence{0};  // counts only while this instance's own presence comes back
    int beats = 0;
    bool heard_live = false;  // and not just in the history before this instance began
  };

  // The role is `joining` for an instance and `watching` for an import.
  InstanceRegistry(uint64_t instance, std::string address, Role role, int32_t partitions, const Tuning& tuning);

  void tick(BootInstant now);
  void delivered(std::optional<int64_t> offset);
  void fetched(int64_t offset, std::string_view bytes, BootInstant now);
  TopicActions actions() { return std::exchange(actions_, {}); }

  void become(Role role);
  void set_serving(int32_t partition, bool serving);
  void released(int32_t partition);

  // Whether a recent presence of its own has come back, and so has everything written before that.
  bool current(BootInstant now) const { return echo_ && now - *echo_ <= 3 * tuning_.beat; }

  DesiredState desired(int32_t partition) const { return mine_[partition].desired; }
  Role role() const { return role_; }
  std::optional<Role> echoed_role() const { return echoed_role_; }
  const std::map<uint64_t, Peer>& peers() const { return peers_; }

  // For each partition, the peer that serves it, or null. Valid until the next input.
  std::vector<const Peer*> servers() const;

  bool import_unfinished() const { return import_unfinished_; }

  // Why this instance must stop for good. Empty if it need not.
  const std::string& failure() const { return failure_; }

 private:
  struct Mine {
    std::optional<Claim> claim;
    DesiredState desired = DesiredState::none;
  };
  struct ClaimOwner {
    uint64_t instance = 0;
    Claim claim;
  };
  using ClaimOwners = std::vector<std::optional<ClaimOwner>>;

  void hear(Presence presence);
  void hear_echo(int64_t offset, const Presence& presence, BootInstant now);
  void confirm_claims(int64_t offset, const Presence& echo);
  void trim(int64_t offset, BootInstant now);
  ClaimOwners peers_claims() const;
  std::map<uint64_t, int> room(const ClaimOwners& owners) const;
  void plan(BootInstant now);

  uint64_t instance_;
  std::string address_;
  Role role_;
  Tuning tuning_;
  TopicActions actions_;
  std::vector<Mine> mine_;
  std::map<uint64_t, Peer> peers_;

  bool changed_ = true;  // since the last presence was sent
  bool in_flight_ = false;
  BootInstant sent_at_;
  int64_t last_offset_ = -1;
  int64_t read_offset_ = -1;
  std::optional<BootInstant> read_at_;
  std::optional<BootInstant> echo_;  // when the last presence that came back was sent
  std::optional<Role> echoed_role_;
  std::optional<std::pair<int64_t, BootInstant>> trim_mark_;
  bool import_unfinished_ = false;
  std::string failure_;
};

}  // namespace dogear::storage::replicated
