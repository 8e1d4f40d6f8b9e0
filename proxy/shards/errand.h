#pragma once

#include <optional>
#include <stdexcept>
#include <vector>

#include "proxy/groups/ownership.h"
#include "proxy/shards/shards.h"

namespace dogear::shards {

// The group's partition is another instance's, or has been since the errand began.
class Elsewhere : public std::runtime_error {
 public:
  Elsewhere() : std::runtime_error("the group has just moved to another instance; try again") {}
};

// One piece of work's way to the groups: a request, a command, a round of the mirror.
//
// With the replicated log a partition can be lost and taken again between two steps, and its groups then know nothing
// of the first step. So an errand reaches only the partitions that this instance has had since before it began.
class Errand {
 public:
  using Partitions = std::vector<int32_t>;

  // `scope` is what `run_on_all` must visit. Without one it visits what it can.
  explicit Errand(Shards& shards, const Partitions* scope = nullptr)
      : shards_(&shards), began_(shards.takeovers_), scope_(scope) {}

  Shards& shards() const { return *shards_; }
  bool covers(const GroupId& id) const;

  // Until this is durable, the group may be local after all, though it counts as the cluster's here. Throws Elsewhere.
  storage::Sequence relay_after(const GroupId& id) const {
    Shards::Shard& shard = shards_->shard_of(id);
    const storage::Sequence sequence = shards_->relay_after(shard, id);
    if (shard.taken > began_) throw Elsewhere();
    return sequence;
  }

  // `step` takes (Turn&, Group&). Throws Elsewhere.
  template <class Step>
  auto run(const GroupId& id, Step&& step) const {
    auto held = try_run(id, step);
    if (!held) throw Elsewhere();
    return std::move(*held);
  }

  // For tidying up, and for work on many groups: one that is elsewhere gives an empty result.
  template <class Step>
  auto run_if_here(const GroupId& id, Step&& step) const {
    auto held = try_run(id, step);
    return held ? std::move(*held) : typename decltype(held)::value_type{};
  }

  // Like `run`, and `step` also takes the group's Coordinator, for what its partition holds for all groups.
  template <class Step>
  auto run_with_coordinator(const GroupId& id, Step&& step) const {
    return run(id, [&](groups::Turn& turn, groups::Group& group) {
      return step(turn, group, std::as_const(shards_->shard_of(id).coordinator));
    });
  }

  // For requests that are answered through the turn's replies. `step` also takes their RequestId.
  template <class Step>
  void run(const GroupId& id, Shards::Deliver deliver, Step&& step) const {
    run(id, [&](groups::Turn& turn, groups::Group& group) {
      step(turn, group, shards_->await_reply(id, std::move(deliver)));
    });
  }

  // `step` takes (Turn&, Coordinator&). Locks one partition at a time.
  template <class Step>
  Sequences run_on_partitions(Step&& step) const {
    Sequences all;
    for (const int32_t partition : scope_ != nullptr ? *scope_ : shards_->all_partitions()) {
      const auto held = shards_->run_on(shards_->shards_.at(partition), began_, step);
      if (!held && scope_ != nullptr) throw Elsewhere();
      if (held) all.push_back(held->until);
    }
    return all;
  }

  // `step` takes (Turn&, Group&).
  template <class Step>
  Sequences run_on_all(Step&& step) const {
    return run_on_partitions([&](groups::Turn& turn, groups::Coordinator& coordinator) {
      coordinator.each([&](groups::Group& group) { step(turn, group); });
    });
  }

  // Like `run`, and blocks until the result may be revealed. Not for network threads.
  template <class Step>
  auto run_durably(const GroupId& id, Step&& step) const {
    auto held = run(id, step);
    shards_->wait_until_durable({held.until});
    if constexpr (requires { held.value; }) return std::move(held.value);
  }

 private:
  template <class Step>
  auto try_run(const GroupId& id, Step& step) const {
    return shards_->run_on(shards_->shard_of(id), began_, [&](groups::Turn& turn, groups::Coordinator& coordinator) {
      return coordinator.with(id, [&](groups::Group& group) {
        if (turn.settings.isolated && !group.local() && !shards_->full()) groups::adopt_unseen(turn, group);
        return step(turn, group);
      });
    });
  }

  Shards* shards_;
  uint64_t began_;
  const Partitions* scope_;
};

inline bool Errand::covers(const GroupId& id) const {
  return scope_ == nullptr || std::ranges::binary_search(*scope_, shards_->partition_of(id));
}

}  // namespace dogear::shards
