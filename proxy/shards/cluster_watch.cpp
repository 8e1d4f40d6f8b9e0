#include "proxy/shards/cluster_watch.h"

#include <set>

#include "protocol/messages/consumer_protocol.h"
#include "proxy/cluster/groups.h"
#include "proxy/groups/broker_outage.h"
#include "proxy/groups/mirror_rules.h"
#include "proxy/groups/removal.h"

namespace dogear::shards {

using namespace groups;

void look_for_members(const Errand& errand, cluster::Client& client) {
  const Instant asked = Instant::clock::now();
  if (!client.check_cluster()) return;
  const auto check = [&](const cluster::ListedGroup& theirs) {
    if (theirs.has_members())
      errand.run_if_here(theirs.id, [&](Turn& turn, Group& group) { note_upstream_members(turn, group, asked); });
  };
  std::ranges::for_each(cluster::list_groups(client).value_or(std::vector<cluster::ListedGroup>{}), check);

  // That listing leaves out groups like Connect's, of which there are few.
  std::vector<GroupId> others;
  errand.run_on_all([&](Turn&, Group& group) {
    if (!group.membership || group.membership->protocol_type().empty()) return;
    if (group.membership->protocol_type() != protocol::consumer_protocol_type) others.push_back(group.id);
  });
  if (others.size() == 1) {
    if (const auto theirs = cluster::describe_group(client, others.front()); theirs && *theirs) check(**theirs);
  } else if (!others.empty()) {
    for (const auto& theirs : cluster::describe_all_groups(client).value_or(std::vector<cluster::DescribedGroup>{})) {
      if (theirs.type == "classic") check(theirs);
    }
  }
}

void look_for_deleted_topics(const Errand& errand, cluster::Client& client, ClusterTopics& topics) {
  std::set<std::string> names;
  errand.run_on_all([&](Turn&, Group& group) {
    for (const auto& [name, offsets] : group.offsets.topics()) names.insert(name);
  });
  const Timestamp asked = wall_clock_now();
  topics.keep_only(names);
  const cluster::Result<TopicStates> states = topics.ask(names);
  if (!states || !client.check_cluster()) return;
  errand.run_on_all([&](Turn& turn, Group& group) { remove_orphans(turn, group, *states, asked); });
}

void look_for_coordinators(const Errand& errand, cluster::Client& client, std::span<const GroupId> ids) {
  if (ids.empty()) return;
  for (size_t i = 0; const auto& answer : cluster::read_offsets(client, ids)) {
    const bool answered = answer || answer.error().error == Error::group_authorization_failed;
    errand.run_if_here(ids[i++], [&](Turn& turn, Group& group) {
      group.broker.looked_for = turn.now;
      if (answered && !group.broker.silent) end_outage(turn, group);
    });
  }
}

}  // namespace dogear::shards
