// Members keep what they validly own, the other partitions go to the lightest subscribers, and then the heaviest member
// passes partitions along chains of subscribers until no chain ends at a member that is lighter by two. That is an
// optimal semi-matching: no assignment is more even. Partitions of a topic are interchangeable, so all of this works on
// counts, and indexes are handed out last.
//
// With equal subscriptions the number of moves is the least possible. Otherwise each chain is chosen greedily, which
// now and then costs a move more.

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include <boost/dynamic_bitset.hpp>

#include "proxy/groups/consumer/assignors.h"

namespace dogear::groups {
namespace {

using MemberSet = boost::dynamic_bitset<>;

// How many partitions of one topic a member has.
struct Share {
  uint32_t topic = 0;
  int32_t before = 0;
  int32_t now = 0;

  // Passing on a partition that has moved already disturbs nobody further.
  bool has_gained() const { return now > before; }
  bool has_lost() const { return now < before; }
};
using Shares = std::vector<Share>;  // by topic

Share& share_of(Shares& shares, uint32_t topic) {
  const auto place = std::ranges::lower_bound(shares, topic, {}, &Share::topic);
  return place != shares.end() && place->topic == topic ? *place : *shares.insert(place, {.topic = topic});
}

// The members that may still give or take, indexed so that finding the lightest of a set does not visit each member.
class Loads {
 public:
  explicit Loads(size_t members) : loads_(members) { levels_[0].resize(members, true); }

  int64_t of(size_t member) const { return loads_[member]; }
  bool are_even() const { return levels_.empty() || levels_.rbegin()->first - levels_.begin()->first < 2; }
  const MemberSet& lightest() const { return levels_.begin()->second; }
  const MemberSet& heaviest() const { return levels_.rbegin()->second; }

  std::optional<size_t> lightest_of(const MemberSet& candidates, int64_t at_most = INT64_MAX) const {
    for (const auto& [load, level] : levels_) {
      if (load > at_most) break;
      if (level.intersects(candidates)) return (level & candidates).find_first();
    }
    return std::nullopt;
  }

  void add(size_t member, int64_t partitions) {
    retire(member);
    loads_[member] += partitions;
    levels_.try_emplace(loads_[member], loads_.size()).first->second.set(member);
  }

  void retire(size_t member) {
    const auto level = levels_.find(loads_[member]);
    if (level->second.reset(member).none()) levels_.erase(level);
  }

 private:
  std::vector<int64_t> loads_;
  std::map<int64_t, MemberSet> levels_;
};

class UniformAssignor {
 public:
  explicit UniformAssignor(const AssignmentProblem& problem)
      : members_(problem.members.size()),
        subscribers_(problem.partition_counts.size(), MemberSet(members_)),
        shares_(members_),
        loads_(members_),
        unsettled_(~MemberSet(members_)),
        giver_to_(members_) {
    owners_.reserve(problem.partition_counts.size());
    for (const int32_t count : problem.partition_counts) owners_.emplace_back(count, nobody);
    for (size_t member = 0; member < members_; ++member) {
      for (const uint32_t topic : problem.members[member].topics) subscribers_[topic].set(member);
      keep(member, problem.members[member].current);
    }
  }

  Assignment assign() && {
    place_unowned();
    while (!loads_.are_even()) relieve(loads_.heaviest().find_first());
    return hand_out();
  }

 private:
  static constexpr size_t nobody = SIZE_MAX;
  enum class Offer { gained, all };

  void keep(size_t member, const AssignmentProblem::Partitions& current) {
    int64_t kept = 0;
    for (const auto& [topic, index] : current) {
      if (topic >= owners_.size() || index < 0 || index >= std::ssize(owners_[topic])) continue;
      if (!subscribers_[topic][member] || owners_[topic][index] != nobody) continue;
      owners_[topic][index] = member;
      Share& share = share_of(shares_[member], topic);
      share.now = ++share.before;
      ++kept;
    }
    loads_.add(member, kept);
  }

  // Topics with little choice go first, so that the others can fill the gaps and leave few chains to find.
  void place_unowned() {
    std::vector<std::pair<size_t, uint32_t>> by_choice;
    by_choice.reserve(owners_.size());
    for (uint32_t topic = 0; topic < owners_.size(); ++topic)
      by_choice.emplace_back(subscribers_[topic].count(), topic);
    std::ranges::sort(by_choice);
    for (const auto& [choice, topic] : by_choice) {
      if (choice == 0) continue;
      for (auto unowned = std::ranges::count(owners_[topic], nobody); unowned > 0; --unowned) {
        const size_t member = *loads_.lightest_of(subscribers_[topic]);
        ++share_of(shares_[member], topic).now;
        loads_.add(member, 1);
      }
    }
  }

  // Takes one partition off a heaviest member. The search is breadth first, but exhausts the moves that are free before
  // each one that is not.
  void relieve(size_t heaviest) {
    std::vector<size_t> reached{heaviest};
    MemberSet unreached = unsettled_;
    unreached.reset(heaviest);
    offered_.assign(owners_.size(), false);
    for (size_t next_free = 0, next = 0; next < reached.size();) {
      const Offer offer = next_free < reached.size() ? Offer::gained : Offer::all;
      const size_t giver = reached[offer == Offer::gained ? next_free++ : next++];
      if (!find_takers(giver, offer, unreached)) continue;
      if (const auto taker = loads_.lightest_of(takers_, loads_.of(heaviest) - 2)) {
        giver_to_[*taker] = giver;
        for (size_t member = *taker; member != heaviest; member = giver_to_[member]) pass(giver_to_[member], member);
        loads_.add(heaviest, -1);
        loads_.add(*taker, 1);
        return;
      }
      for (size_t taker = takers_.find_first(); taker != MemberSet::npos; taker = takers_.find_next(taker)) {
        giver_to_[taker] = giver;
        reached.push_back(taker);
      }
      unreached -= takers_;
    }
    // No chain leads out of these members, and they are too heavy to take from anybody else.
    for (const size_t member : reached) {
      loads_.retire(member);
      unsettled_.reset(member);
    }
  }

  // Stops early at one of the lightest members, which ends the search.
  bool find_takers(size_t giver, Offer offer, const MemberSet& unreached) {
    bool any_topic = false;
    for (const Share& share : shares_[giver]) {
      if (share.now == 0 || (offer == Offer::gained && !share.has_gained()) || offered_[share.topic]) continue;
      offered_[share.topic] = true;
      if (!std::exchange(any_topic, true)) takers_.reset();
      takers_ |= subscribers_[share.topic];
      if (takers_.intersects(loads_.lightest())) break;
    }
    return any_topic && (takers_ &= unreached).any();
  }

  // Chooses the topic that moves the fewest partitions, and then the one that these two share most unevenly.
  void pass(size_t giver, size_t taker) {
    Share* best = nullptr;
    std::pair<int, int32_t> best_merit;
    auto theirs = shares_[taker].begin();
    for (Share& share : shares_[giver]) {
      if (share.now == 0 || !subscribers_[share.topic][taker]) continue;
      while (theirs != shares_[taker].end() && theirs->topic < share.topic) ++theirs;
      const Share other = theirs != shares_[taker].end() && theirs->topic == share.topic ? *theirs : Share{};
      const std::pair merit{int{share.has_gained()} + int{other.has_lost()}, share.now - other.now};
      if (best == nullptr || merit > best_merit) std::tie(best, best_merit) = std::pair{&share, merit};
    }
    --best->now;
    ++share_of(shares_[taker], best->topic).now;
  }

  Assignment hand_out() {
    Assignment assignment(members_);
    for (size_t member = 0; member < members_; ++member) assignment[member].reserve(loads_.of(member));
    std::vector<std::vector<int32_t>> moving(owners_.size());
    for (uint32_t topic = 0; topic < owners_.size(); ++topic) {
      for (int32_t index = 0; index < std::ssize(owners_[topic]); ++index) {
        const size_t owner = owners_[topic][index];
        if (owner != nobody && share_of(shares_[owner], topic).now-- > 0) {
          assignment[owner].push_back({topic, index});
        } else {
          moving[topic].push_back(index);
        }
      }
    }
    for (size_t member = members_; member-- > 0;) {
      for (const Share& share : shares_[member]) {
        for (int32_t missing = share.now; missing > 0; --missing) {
          assignment[member].push_back({share.topic, moving[share.topic].back()});
          moving[share.topic].pop_back();
        }
      }
      std::ranges::sort(assignment[member]);
    }
    return assignment;
  }

  size_t members_;
  std::vector<MemberSet> subscribers_;       // by topic
  std::vector<std::vector<size_t>> owners_;  // by topic and index, before any move
  std::vector<Shares> shares_;               // by member
  Loads loads_;
  MemberSet unsettled_;

  // Of the current search.
  std::vector<size_t> giver_to_;
  std::vector<bool> offered_;  // by topic
  MemberSet takers_{members_};
};

}  // namespace

Assignment assign_uniformly(const AssignmentProblem& problem) { return UniformAssignor(problem).assign(); }

}  // namespace dogear::groups
