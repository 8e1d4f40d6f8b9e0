#pragma once

#include <optional>
#include <vector>

#include "base/refusal.h"
#include "proxy/coordinator/runtime/shards.h"
#include "proxy/groups/ownership/ownership.h"

namespace dogear::coordinator {

// Gives one request or background job access to the groups. It throws NotCoordinator if a group's partition is another
// instance's, or has been since this was made: with the replicated log a partition can be lost and acquired again
// between two steps, and its groups then know nothing of the first.
class ShardAccess {
 public:
  // `scope` is what `run_on_all` must visit. Without one it visits what it can.
  explicit ShardAccess(Shards& shards, const LogPartitions* scope = nullptr)
      : shards_(&shards), began_(shards.acquisitions_), scope_(scope) {}

  // The same access, for another scope.
  ShardAccess(const ShardAccess& other, const LogPartitions* scope)
      : shards_(other.shards_), began_(other.began_), scope_(scope) {}

  Shards& shards() const { return *shards_; }
  Environment& environment() const { return shards_->environment(); }
  const LogPartitions& scope() const { return scope_ != nullptr ? *scope_ : shards_->all_partitions(); }
  bool covers(const GroupId& id) const {
    return scope_ == nullptr || std::ranges::binary_search(*scope_, shards_->partition_of(id));
  }

  // The change that must be durable before a request for the group is relayed. Until then a crash could make the group
  // local again. Throws NotCoordinator.
  storage::Sequence relay_after(const GroupId& id) const {
    Shards::Shard& shard = shards_->shard_of(id);
    const storage::Sequence sequence = shards_->relay_after(shard, id);
    if (shard.acquired > began_) throw NotCoordinator();
    return sequence;
  }

  // Whether this instance has the lease on the group's partition now, and has had the partition all along.
  bool holds(const GroupId& id) const {
    return shards_->log().leased(shards_->partition_of(id)) && shards_->shard_of(id).acquired <= began_;
  }

  // `action` takes (StepContext&, Group&). Throws NotCoordinator.
  template <class Action>
  auto run(const GroupId& id, Action&& action) const {
    auto held = try_run(id, action);
    if (!held) throw NotCoordinator();
    return std::move(*held);
  }

  // Like `run`, but gives an empty result if the group is another instance's. For cleanup, and for work on many groups.
  template <class Action>
  auto run_if_here(const GroupId& id, Action&& action) const {
    auto held = try_run(id, action);
    return held ? std::move(*held) : typename decltype(held)::value_type{};
  }

  // Like `run`, and `action` also takes the group's PartitionGroups, for what its partition holds for all groups.
  template <class Action>
  auto run_with_partition(const GroupId& id, Action&& action) const {
    return run(id, [&](groups::StepContext& step, groups::Group& group) {
      return action(step, group, std::as_const(shards_->shard_of(id).state));
    });
  }

  // For requests that are answered through the step's replies. `action` also takes their RequestId.
  template <class Action>
  void run(const GroupId& id, Shards::Deliver deliver, Action&& action) const {
    run(id, [&](groups::StepContext& step, groups::Group& group) {
      action(step, group, shards_->await_reply(id, std::move(deliver)));
    });
  }

  // `action` takes (StepContext&, PartitionGroups&). Locks one partition at a time.
  template <class Action>
  Sequences run_on_partitions(Action&& action) const {
    Sequences all;
    for (const int32_t partition : scope()) {
      const auto held = shards_->run_on(shards_->shards_.at(partition), began_, action);
      if (!held && scope_ != nullptr) throw NotCoordinator();
      if (held) all.push_back(held->until);
    }
    return all;
  }

  // `action` takes (StepContext&, Group&).
  template <class Action>
  Sequences run_on_all(Action&& action) const {
    return run_on_partitions([&](groups::StepContext& step, groups::PartitionGroups& state) {
      state.each([&](groups::Group& group) { action(step, group); });
    });
  }

  // `action` takes (const Group&).
  void look_at_all(auto action) const {
    run_on_partitions([&](groups::StepContext&, groups::PartitionGroups& state) { state.look_at_each(action); });
  }

  // Like `run_on_partitions`, and blocks until what it saw may be revealed.
  template <class Action>
  void run_on_partitions_durably(Action&& action) const {
    shards_->wait_until_durable(run_on_partitions(action));
  }

  // Like `run_on_all`, and blocks until what it saw may be revealed.
  template <class Action>
  void run_on_all_durably(Action&& action) const {
    shards_->wait_until_durable(run_on_all(action));
  }

  // Like `run`, and blocks until the result may be revealed. Not for network threads.
  template <class Action>
  auto run_durably(const GroupId& id, Action&& action) const {
    auto held = run(id, action);
    shards_->wait_until_durable({held.until});
    if constexpr (requires { held.value; }) return std::move(held.value);
  }

 private:
  template <class Action>
  auto try_run(const GroupId& id, Action& action) const {
    return shards_->run_on(shards_->shard_of(id), began_,
                           [&](groups::StepContext& step, groups::PartitionGroups& state) {
                             return state.with(id, [&](groups::Group& group) {
                               if (step.settings.isolated && !group.local() && !shards_->full())
                                 groups::adopt_unseen(step, group);
                               return action(step, group);
                             });
                           });
  }

  Shards* shards_;
  uint64_t began_;  // `Shards::acquisitions_` when this was made
  const LogPartitions* scope_;
};

}  // namespace dogear::coordinator
