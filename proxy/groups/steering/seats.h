// The calm policy. A member that leaves keeps its seat for the grace time, and the others are not told. A newcomer with
// the same subscription takes an empty seat, or waits for one without partitions. When the grace time of an empty seat
// or of a newcomer ends, one rebalance settles them all.
//
// A seat's grace time is renewed only by its holder's progress, so a crash loop cannot keep its partitions unread.
#pragma once

#include "proxy/groups/steering/members.h"

namespace dogear::groups {

// A member as the seat rules see it, under either protocol. Its share is the partitions that the assignor meant for it.
struct Occupant {
  SeatKey key;
  storage::Participant member;
  std::vector<std::string> topics;  // in order
  std::string regex;
  bool drained = false;  // so it needs no seat
};

// Whether members may come and go without a rebalance just now. `seat_newcomer` and `vacate_seat` require it.
bool is_calm(const StepContext& step, const Group& group);

// Gives the newcomer's share, which is empty if it must wait. Null if it needs a rebalance. `has_peer` says whether it
// has the subscription of a member that it may come to replace.
std::optional<Bytes> seat_newcomer(StepContext& step, Group& group, const Occupant& newcomer,
                                   const std::function<bool()>& has_peer);
// False if the member's going needs a rebalance.
bool vacate_seat(StepContext& step, Group& group, const Occupant& leaver, Bytes share);

bool awaits_seat(const Group& group, const SeatKey& key);
bool has_seat_for(const Group& group, const SeatKey& waiting);
// Gives the share of the seat that a waiting member has taken, if there was one.
std::optional<Bytes> seat_waiting_member(StepContext& step, Group& group, const SeatKey& key,
                                         const storage::Participant& member);

// A standby is a member that the assignor gave nothing. It can take an empty seat too, and leaves a seat without
// partitions for the newcomer. The two functions about standbys require `has_empty_seat`.
bool has_empty_seat(const Group& group);
bool has_seat_for_standby(const Group& group, const Occupant& standby);
std::optional<Bytes> seat_standby(StepContext& step, Group& group, const Occupant& standby);

// `end_grace` must be called no later than `grace_ends`. Calling it early does no harm.
Instant grace_ends(const Group& group);
void end_grace(StepContext& step, Group& group);
void restart_grace(const StepContext& step, Group& group);

// Drops the seats from before the last rebalance.
void drop_old_seats(StepContext& step, Group& group);

// A member that has held its seat for a grace time, and has nothing to read, has made all the progress it can.
using IsBehind = std::function<bool(const std::string& topic, int32_t partition)>;
void renew_idle_seats(StepContext& step, Group& group, const IsBehind& is_behind);

}  // namespace dogear::groups
