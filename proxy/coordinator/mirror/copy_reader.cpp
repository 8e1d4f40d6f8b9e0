#include "proxy/coordinator/mirror/copy_reader.h"

#include "proxy/coordinator/mirror/cluster_watch.h"
#include "proxy/groups/offsets/offset_rules.h"
#include "proxy/groups/ownership/comparison.h"

namespace dogear::coordinator {

using namespace groups;
using cluster::Patience;

CopyReader::Copies CopyReader::read(const ShardAccess& access, std::span<const GroupId> ids, Patience patience) {
  Copies copies{access.environment().now()};
  for (const GroupId& id : ids)
    copies.groups.push_back({access.run_if_here(id, [](StepContext&, Group& group) { return stamp_of(group); }).value});
  const auto fail_all = [&](const cluster::Failure& failure) {
    for (Copy& copy : copies.groups) {
      if (copy.offsets) copy.offsets = std::unexpected(failure);
    }
    return std::move(copies);
  };
  if (const auto same_cluster = cluster_.check_cluster(); !same_cluster) return fail_all(same_cluster.error());

  std::set<std::string> names;
  for (size_t i = 0; cluster::Result<Offsets> & offsets : cluster_.read_offsets(ids, patience)) {
    Copy& copy = copies.groups[i];
    copy.offsets = std::move(offsets);
    const bool timed_out = !copy.offsets && copy.offsets.error().error == Error::request_timed_out;
    copy.given_up = timed_out && patience == Patience::brief;
    access.run_if_here(ids[i++], [&](StepContext&, Group& group) {
      group.mirror.slow = timed_out;
      if (!copy.offsets) return;
      for (const auto& topic : *copy.offsets) names.insert(topic.name);
      for (std::string& name : topics_to_fetch(group)) names.insert(std::move(name));
    });
  }
  cluster::Result<TopicStates> topics = topics_.ask(names);
  if (!topics) return fail_all(topics.error());
  copies.topics = std::move(*topics);
  return copies;
}

cluster::Result<void> CopyReader::compare(const ShardAccess& access, std::vector<GroupId> ids, Patience patience) {
  std::erase_if(ids, [&](const GroupId& id) {
    return !access.run_if_here(id, [](StepContext&, Group& group) { return group.mirror.uncompared; }).value;
  });
  if (ids.empty()) return {};
  cluster::Result<void> outcome;
  const auto note_attempt = [&](StepContext& step, Group& group, const cluster::Failure* failure) {
    group.mirror.checked = step.now;
    group.mirror.failure = failure != nullptr ? failure->message : "";
    if (failure != nullptr) outcome = std::unexpected(*failure);
  };
  // The listing fails if any broker does. Members that are missed then refuse the mirror's writes, which is a conflict
  // until one of them comes back.
  const cluster::Result<std::set<GroupId>> running = groups_with_members(cluster_);
  in_batches(ids, [&](std::span<const GroupId> some) {
    const Copies copies = read(access, some, patience);
    for (size_t i = 0; i < some.size(); ++i) {
      access.run_if_here(some[i], [&](StepContext& step, Group& group) {
        if (!group.mirror.uncompared) return;  // a client has been quicker
        if (!running && !group.ownership.conflict.empty()) return note_attempt(step, group, &running.error());
        const Copy& copy = copies.groups[i];
        note_attempt(step, group, copy.offsets || copy.given_up ? nullptr : &copy.offsets.error());
        const bool has_members = running && running->contains(group.id);
        if (copy.offsets) groups::compare(step, group, {copy.stamp, has_members, {*copy.offsets, copies.topics}}, {});
        step.effects.wake_mirror |= !group.mirror.uncompared && group.mirror.offsets_changed;
      });
    }
  });
  return outcome;
}

cluster::Result<std::vector<Difference>> CopyReader::find_differences(const ShardAccess& access, const GroupId& id,
                                                                      std::optional<Side> keep) {
  const Copies copies = read(access, {&id, 1}, Patience::usual);
  const cluster::Result<Offsets>& offsets = copies.groups.front().offsets;
  if (!offsets) return std::unexpected(offsets.error());
  return access.run_durably(id, [&](StepContext& step, Group& group) {
    return groups::find_differences(step, group, {*offsets, copies.topics}, keep);
  });
}

}  // namespace dogear::coordinator
