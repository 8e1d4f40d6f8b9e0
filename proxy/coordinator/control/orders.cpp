// An operator's pauses and drains.
#include "proxy/groups/steering/orders.h"

#include <fmt/format.h>

#include "proxy/coordinator/control/local_group.h"
#include "proxy/coordinator/lag/lag_watch.h"
#include "proxy/groups/membership/pause_and_fence.h"

namespace dogear::coordinator {

using namespace groups;

namespace {

void refuse_if(const GroupId& id, std::string_view obstacle) {
  if (!obstacle.empty()) throw Refusal(Refusal::not_now, id, std::string(obstacle));
}

// The topics' partition counts. Refuses a topic or partition that does not exist, which is likely a typing error.
std::map<std::string, int32_t> sizes_of(const Job& job, const GroupId& id, const TopicChoice& topics) {
  std::set<std::string> names;
  for (const auto& [name, partitions] : topics) names.insert(name);
  const auto described = answer_or_refuse(id, job.cluster.describe_topics(names));
  std::map<std::string, int32_t> sizes;
  for (const auto& [name, partitions] : topics) {
    const auto found = described.find(name);
    if (found == described.end() || !found->second) {
      throw Refusal(
          Refusal::invalid, id,
          fmt::format("there is no topic {} that dogear's own client may describe", protocol::quoted_start(name)));
    }
    const int32_t size = sizes[name] = static_cast<int32_t>(found->second->has_leader.size());
    if (!partitions.empty() && *partitions.rbegin() >= size) {
      throw Refusal(
          Refusal::invalid, id,
          fmt::format("partition {} of topic {} does not exist", *partitions.rbegin(), protocol::quoted(name)));
    }
  }
  return sizes;
}

std::string in_words(const Drain& drain) {
  return fmt::format("{} {}", drain.by() == Drain::By::client_id ? "client id" : name_of(drain.by()),
                     protocol::quoted_start(drain.value));
}

// A static member is drained by its instance id, which its next process has too.
Drain in_stored_form(Drain drain, const std::vector<MemberAssignment>& members) {
  if (drain.by() == Drain::By::host && drain.value.starts_with('/')) drain.value.erase(0, 1);
  const auto named = std::ranges::find(members, drain.value, [](const auto& one) { return one.member.id.text; });
  if (drain.by() == Drain::By::member && named != members.end() && named->instance) drain.value = named->instance->text;
  return drain;
}

size_t count_matches(const Drain& drain, const std::vector<MemberAssignment>& members) {
  return std::ranges::count_if(members, [&](const auto& one) { return matches(drain, one.member, one.instance); });
}

std::vector<Drain> drains_of(const Group& group) {
  return group.steering ? group.steering->orders().drains : std::vector<Drain>{};
}

bool reads(const Group& group, const std::string& topic) {
  return group.membership->is_subscribed_to(topic) || !group.offsets.of(topic).empty();
}

bool is_partly_paused(const Group& group, const std::string& topic) {
  return group.steering &&
         std::ranges::count(group.steering->orders().paused, topic, &protocol::NamedPartitions::name) > 0;
}

}  // namespace

std::string set_paused(const Job& job, const GroupId& id, bool paused) {
  std::string result = with_local_group(job, id, [&](StepContext& step, Group& group) {
    if (paused ? group.control.paused : !group.has_pause()) return paused ? "already paused" : "not paused";
    if (paused) refuse_if(id, obstacle_to_steering(group));
    if (!paused && group.steering) {
      TopicChoice all;
      for (const auto& topic : group.steering->orders().paused) all[topic.name];
      groups::resume_partitions(step, group, all, {});
    }
    if (group.control.paused != paused) groups::set_paused(step, group, paused);
    return paused ? "paused; members give up their partitions at their next heartbeat" : "resumed";
  });
  job.lag.hurry();
  return result;
}

std::string pause_partitions(const Job& job, const GroupId& id, const TopicChoice& topics) {
  sizes_of(job, id, topics);  // only for its refusals
  std::string result = with_local_group(job, id, [&](StepContext& step, Group& group) {
    refuse_if(id, obstacle_to_orders(step, group));
    for (const auto& [name, partitions] : topics) {
      if (!reads(group, name)) throw Refusal(Refusal::invalid, id, "it does not read topic " + protocol::quoted(name));
    }
    return groups::pause_partitions(step, group, topics) ? "paused; the owners let go at their next heartbeat"
                                                         : "already paused";
  });
  job.lag.hurry();
  return result;
}

std::string resume_partitions(const Job& job, const GroupId& id, const TopicChoice& topics) {
  const auto paused_as_a_whole = [&](const Group& group) {
    TopicChoice found;
    for (const auto& [name, partitions] : topics) {
      if (!partitions.empty() && group.steering && group.steering->is_paused(name, -1)) found[name] = partitions;
    }
    return found;
  };
  // To resume part of a topic that is paused as a whole, the cluster must be asked for its partition count.
  const TopicChoice split =
      job.access->run(id, [&](StepContext&, Group& group) { return paused_as_a_whole(group); }).value;
  const std::map<std::string, int32_t> sizes = sizes_of(job, id, split);
  std::string result = with_local_group(job, id, [&](StepContext& step, Group& group) {
    if (group.control.paused)
      throw Refusal(Refusal::not_now, id, "the whole group is paused; resume it without a topic");
    for (const auto& [name, partitions] : topics) {
      if (!reads(group, name) && !is_partly_paused(group, name))
        throw Refusal(Refusal::invalid, id, "it does not read topic " + protocol::quoted_start(name));
    }
    if (paused_as_a_whole(group) != split)
      throw Refusal(Refusal::not_now, id, "its pauses have just changed; try again");
    return groups::resume_partitions(step, group, topics, sizes) ? "resumed" : "not paused";
  });
  job.lag.hurry();
  return result;
}

std::string drain_members(const Job& job, const GroupId& id, const Drain& asked, IfTopicUnread if_unread) {
  constexpr size_t longest_pattern = 1000;
  if (asked.by() != Drain::By::member && (asked.value.size() > longest_pattern || asked.value.contains('\0')))
    throw Refusal(Refusal::invalid, id, "a pattern has at most 1,000 bytes, none of them zero");
  return with_local_group(job, id, [&](StepContext& step, Group& group) -> std::string {
    refuse_if(id, obstacle_to_orders(step, group));
    const std::vector<MemberAssignment> members = group.membership->assignments();
    const Drain drain = in_stored_form(asked, members);
    std::vector<Drain> drains = drains_of(group);
    if (std::ranges::find(drains, drain) != drains.end()) return "already drained";
    const size_t count = count_matches(drain, members);
    if (count == 0 && drain.by() == Drain::By::member)
      throw Refusal(Refusal::not_found, id, "it has no " + in_words(drain));
    if (drains.size() >= max_drains) throw Refusal(Refusal::not_now, id, "it has 1,000 drains, which is the limit");
    if (const std::string harm = why_drain_is_harmful(group, drain);
        !harm.empty() && if_unread == IfTopicUnread::refuse)
      throw Refusal(Refusal::not_now, id, harm + "; --force does it");

    drains.push_back(drain);
    set_drains(step, group, std::move(drains), in_words(drain));
    return fmt::format("drained {}, which fits {} of {} members now", in_words(drain), count, members.size());
  });
}

std::string undrain_members(const Job& job, const GroupId& id, const std::optional<Drain>& asked) {
  return with_local_group(job, id, [&](StepContext& step, Group& group) -> std::string {
    std::vector<Drain> drains = drains_of(group);
    if (drains.empty()) return "nobody is drained";
    std::string what = "all members";
    if (asked) {
      const Drain drain = in_stored_form(*asked, group.membership->assignments());
      what = in_words(drain);
      std::vector<std::string> all;
      std::ranges::transform(drains, std::back_inserter(all), in_words);
      if (std::erase(drains, drain) == 0) {
        throw Refusal(
            Refusal::not_found, id,
            fmt::format("it has no drain of {}, but of {:.2000}", what, fmt::to_string(fmt::join(all, ", "))));
      }
    } else {
      drains.clear();
    }
    const size_t left = drains.size();
    set_drains(step, group, std::move(drains), what);
    return fmt::format("undrained {}{}", what, left == 0 ? "" : fmt::format("; other drains left: {}", left));
  });
}

}  // namespace dogear::coordinator
