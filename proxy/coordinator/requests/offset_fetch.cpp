// OffsetFetch. What a local group has no offset for, or one that follows the cluster, is read through to the cluster.
#include <algorithm>
#include <set>

#include <absl/container/flat_hash_set.h>

#include "proxy/coordinator/requests/client_comparison.h"
#include "proxy/coordinator/requests/first_offsets.h"
#include "proxy/coordinator/requests/handlers.h"
#include "proxy/coordinator/requests/transactions.h"
#include "proxy/groups/commits/commit_rights.h"
#include "proxy/groups/offsets/offset_rules.h"

namespace dogear::coordinator {

using namespace protocol;
using groups::Group;
using groups::StepContext;

namespace {

constexpr Versions by_topic_id = since(10);
constexpr Versions has_group_error = since(2);

using Asked = OffsetFetchRequest::Group;
using Answer = OffsetFetchResponse::Group;

// What dogear itself has for a group, before the cluster is asked to fill the gaps.
struct Reading {
  Answer answer;
  std::vector<TopicPartition> closed;     // has no offset, and the cluster must not be asked
  std::vector<TopicPartition> following;  // the cluster may have changed the offset, and must be asked
  bool local = false;
  bool withheld = false;         // an offset is left out, since its topic seems deleted or recreated
  bool upstream_counts = false;  // false while the group's deletion has yet to reach the cluster
  bool inherited = false;
  Timestamp adopted;
};

OffsetFetchResponse::Topic failed(const OffsetFetchRequest::Topic& topic, Error error) {
  OffsetFetchResponse::Topic answer{topic.name, topic.id};
  for (const int32_t index : topic.partitions) answer.partitions.push_back({.index = index, .error = error});
  return answer;
}

Answer failed(const Asked& asked, Error error, Version version) {
  Answer answer{.id = asked.id, .error = error};
  if (has_group_error.has(version)) return answer;
  for (const auto& topic : *asked.topics) answer.topics.push_back(failed(topic, error));
  return answer;
}

Reading read(const Group& group, const Asked& asked, const std::vector<Topic>& topics, bool require_stable,
             size_t& budget) {
  Reading reading{.answer = {.id = asked.id},
                  .local = group.local(),
                  .upstream_counts = !group.ownership.deleted_here,
                  .inherited = group.ownership.inherited,
                  .adopted = group.ownership.adopted};
  reading.answer.error = admit(group, asked);
  if (reading.answer.error != Error::none) return reading;
  for (size_t index = 0; index < topics.size(); ++index) {
    const Topic& topic = topics[index];
    charge_reply_budget(budget, topic.name.size());
    const OffsetFetchRequest::Topic* named = asked.topics ? &(*asked.topics)[index] : nullptr;
    if (topic.error != Error::none && topic.error != Error::unknown_topic_or_partition) {
      if (named != nullptr) reading.answer.topics.push_back(failed(*named, topic.error));
      continue;
    }
    groups::FetchedOffsets fetched = fetch(group, {topic.name, topic.error == Error::none ? &topic.id : nullptr,
                                                   named ? &named->partitions : nullptr, require_stable, budget});
    charge_reply_budget(budget,
                        fetched.metadata_bytes + fetched.partitions.size() * sizeof(OffsetFetchResponse::Partition));
    // What was not imported would be read through, but for the topic being unknown.
    reading.withheld |= fetched.withheld || (topic.error != Error::none && group.ownership.import_unchecked);
    for (const int32_t partition : fetched.closed) reading.closed.emplace_back(topic.name, partition);
    for (const int32_t partition : fetched.following) reading.following.emplace_back(topic.name, partition);
    if (named != nullptr || !fetched.partitions.empty()) {
      reading.answer.topics.push_back({topic.name, topic.id, std::move(fetched.partitions)});
    }
  }
  std::ranges::sort(reading.closed);
  std::ranges::sort(reading.following);
  return reading;
}

bool is_gap(const Reading& reading, const std::string& topic, const OffsetFetchResponse::Partition& partition) {
  return partition.offset == -1 && partition.error == Error::none &&
         !std::ranges::binary_search(reading.closed, TopicPartition{topic, partition.index});
}

bool follows(const Reading& reading, const std::string& topic, int32_t partition) {
  return !reading.following.empty() && std::ranges::binary_search(reading.following, TopicPartition{topic, partition});
}

std::vector<OffsetFetchRequest::Topic> gaps_in(const Reading& reading) {
  std::vector<OffsetFetchRequest::Topic> gaps;
  for (const auto& topic : reading.answer.topics) {
    for (const auto& partition : topic.partitions) {
      if (!is_gap(reading, topic.name, partition) && !follows(reading, topic.name, partition.index)) continue;
      if (gaps.empty() || gaps.back().name != topic.name) gaps.push_back({topic.name});
      gaps.back().partitions.push_back(partition.index);
    }
  }
  return gaps;
}

void fill_gaps(Reading& reading, const Offsets& upstream) {
  absl::flat_hash_map<TopicPartition, const OffsetFetchResponse::Partition*> theirs;
  for (const auto& topic : upstream) {
    for (const auto& partition : topic.partitions) theirs[{topic.name, partition.index}] = &partition;
  }
  for (auto& topic : reading.answer.topics) {
    for (auto& partition : topic.partitions) {
      const auto found = theirs.find(TopicPartition{topic.name, partition.index});
      if (found != theirs.end() && is_gap(reading, topic.name, partition)) partition = *found->second;
    }
  }
}

void add_the_rest(Reading& reading, Offsets upstream) {
  absl::flat_hash_set<TopicPartition> settled(reading.closed.begin(), reading.closed.end());
  Offsets& ours = reading.answer.topics;
  for (const auto& topic : ours) {
    for (const auto& partition : topic.partitions) settled.insert({topic.name, partition.index});
  }
  for (auto& topic : upstream) {
    std::erase_if(topic.partitions,
                  [&](const auto& one) { return settled.contains(TopicPartition{topic.name, one.index}); });
    if (topic.partitions.empty()) continue;
    const auto same = std::ranges::find(ours, topic.name, &OffsetFetchResponse::Topic::name);
    if (same == ours.end()) {
      ours.push_back(std::move(topic));
    } else {
      std::ranges::move(topic.partitions, std::back_inserter(same->partitions));
    }
  }
}

Task<> give_ids(RequestContext& context, Offsets& offsets) {
  const std::vector<Topic> topics = co_await context.topics.find(names_of(offsets));
  for (size_t index = 0; index < topics.size(); ++index) offsets[index].id = topics[index].id;
  std::erase_if(offsets, [](const auto& topic) { return topic.id.empty(); });
}

// A witness where dogear has no offset is one that it refused, unless its transaction has run since the group was read.
// Then it has replaced an offset that may never have been imported, and "no offset" would be wrong.
void drop_refused_witnesses(RequestContext& context, const GroupId& id, Timestamp adopted, Offsets& upstream) {
  const auto is_own = [&](const auto& one) { return groups::is_own_witness(adopted, one); };
  if (std::ranges::none_of(upstream, [&](const auto& topic) { return std::ranges::any_of(topic.partitions, is_own); }))
    return;
  context.run(id, [&](StepContext&, Group& group) {
    for (auto& topic : upstream)
      std::erase_if(topic.partitions,
                    [&](const auto& one) { return is_own(one) && !was_accepted(group, topic.name, one); });
  });
}

// The mirror takes such offsets in only every few seconds, and a consumer that moves to dogear is quicker than that.
void follow_cluster(RequestContext& context, Reading& reading, const Offsets& upstream) {
  if (reading.following.empty()) return;
  absl::flat_hash_map<TopicPartition, OffsetFetchResponse::Partition*> ours;
  for (auto& topic : reading.answer.topics) {
    for (auto& one : topic.partitions) {
      if (follows(reading, topic.name, one.index)) ours[{topic.name, one.index}] = &one;
    }
  }
  context.run(reading.answer.id, [&](StepContext& step, Group& group) {
    for (const auto& topic : upstream) {
      for (const auto& theirs : topic.partitions) {
        const auto found = ours.find(TopicPartition{topic.name, theirs.index});
        if (found == ours.end() || (theirs.error == Error::none && !is_followed(step, group, topic.name, theirs)))
          continue;
        *found->second = theirs;
        found->second->metadata = groups::client_metadata_of(theirs);
      }
    }
  });
}

// Which partitions to ask for was settled before asking, so an offset that is removed meanwhile cannot come back.
Task<Answer> read_through(RequestContext& context, const Asked& asked, bool require_stable, Reading reading) {
  Asked gaps{.id = asked.id};
  if (asked.topics) gaps.topics = gaps_in(reading);
  if (!reading.upstream_counts || context.shards.policy().isolated || (gaps.topics && gaps.topics->empty()))
    co_return std::move(reading.answer);

  OffsetFetchResponse response =
      co_await context.probes.call(OffsetFetchRequest{{std::move(gaps)}, require_stable}, probe_version::offset_fetch);
  const Error error = response.groups.size() == 1 ? response.groups.front().error : Error::unknown_server_error;
  // On another broker's port, a group that dogear created can do without its coordinator.
  if (error == Error::not_coordinator && !reading.inherited && reading.following.empty())
    co_return std::move(reading.answer);
  if (error != Error::none) {
    co_return failed(asked, error == Error::group_authorization_failed ? error : try_again, context.version());
  }
  Offsets& upstream = response.groups.front().topics;
  follow_cluster(context, reading, upstream);
  drop_refused_witnesses(context, asked.id, reading.adopted, upstream);
  groups::strip_witnesses(upstream);
  if (asked.topics) {
    fill_gaps(reading, upstream);
  } else {
    if (by_topic_id.has(context.version())) co_await give_ids(context, upstream);
    add_the_rest(reading, std::move(upstream));
  }
  co_return std::move(reading.answer);
}

// A member can join while a broker that has restarted is still loading, and so gives no verdict. If the fetch that
// follows its join is refused, librdkafka does not ask again, and reads nothing.
Task<Error> wait_for_verdict(RequestContext& context, const GroupId& group) {
  const auto deadline = context.environment.now() + std::chrono::seconds{5};
  while (true) {
    const Error error = co_await context.acl.check(group, Operation::describe);
    if (error != try_again || context.environment.now() >= deadline) co_return error;
    co_await context.executor.sleep(std::chrono::milliseconds{100});
  }
}

// The topics in the cluster's copy of the group. A coordinator removes a topic's offsets when it is deleted, so these
// are there whatever Metadata says. Null unless the client's broker is the group's coordinator, and fit to say which
// topics exist: one that has just started cannot name a coordinator before it has been told of the topics.
Task<std::optional<std::set<std::string>>> topics_in_cluster_copy(RequestContext& context, const GroupId& id) {
  const FindCoordinatorResponse found = co_await context.probes.call(FindCoordinatorRequest{.groups = {id}});
  if (found.coordinators.size() != 1 || found.coordinators.front().error != Error::none) co_return std::nullopt;
  std::set<std::string> names;
  if (context.shards.policy().isolated) co_return names;
  const OffsetFetchResponse copy =
      co_await context.probes.call(OffsetFetchRequest{{{.id = id}}}, probe_version::offset_fetch);
  if (copy.groups.size() != 1 || copy.groups.front().error != Error::none) co_return std::nullopt;
  for (const auto& topic : copy.groups.front().topics) {
    if (!topic.partitions.empty()) names.insert(topic.name);
  }
  co_return names;
}

// Null if the group is the cluster's.
Task<std::optional<Answer>> fetch_group(RequestContext& context, const Asked& asked, bool require_stable) {
  const size_t mark = context.reads();
  const auto refuse = [&](Error error) {
    context.forget_reads_since(mark);
    return failed(asked, error, context.version());
  };
  std::vector<std::string> all;
  bool pending = false;
  bool compares = false;
  using enum groups::Arrival;
  const groups::Arrival arrival = !asked.topics ? none : std::exchange(context.has_fetched, true) ? fetch : first_fetch;
  const bool is_local = context.run(asked.id, [&](StepContext& step, Group& group) {
    if (!asked.topics) all = topics_to_fetch(group);
    pending = has_pending_offsets(group);
    compares = comparison_for(step, group, arrival) != groups::Comparison::needless;
    return group.local();
  });
  if (!is_local) co_return std::nullopt;
  if (context.shards.log_stopped()) co_return refuse(try_again);
  if (const Error error = co_await wait_for_verdict(context, asked.id); error != Error::none) co_return refuse(error);
  if (pending) {
    const auto stability = require_stable ? groups::Stability::required : groups::Stability::not_required;
    if (!co_await resolve_pending(context, asked.id, stability)) co_return refuse(try_again);
  }
  if (compares && !co_await compare_as_client(context, asked.id, arrival)) co_return refuse(try_again);
  if ((pending || compares) && !asked.topics)
    all = context.run(asked.id, [](StepContext&, Group& group) { return topics_to_fetch(group); });
  std::vector<Topics::Wanted> wanted;
  wanted.reserve(asked.topics ? asked.topics->size() : all.size());
  for (const std::string& name : all) wanted.push_back({&name});
  if (asked.topics) {
    const bool by_id = by_topic_id.has(context.version());
    for (const auto& topic : *asked.topics) wanted.push_back({by_id ? nullptr : &topic.name, topic.id});
  }

  // Metadata may be stale, so an offset is withheld only after the group's coordinator has been asked, in a second try.
  std::optional<std::set<std::string>> still_there;
  while (true) {
    std::vector<Topic> topics =
        co_await context.topics.find(wanted, still_there ? Topics::Age::fresh : Topics::Age::recent);
    if (std::ranges::find(topics, try_again, &Topic::error) != topics.end()) co_return refuse(try_again);
    for (Topic& topic : topics) {
      if (topic.error == Error::unknown_topic_or_partition && still_there && still_there->contains(topic.name))
        topic = {.name = std::move(topic.name)};
    }
    Reading reading = context.run(asked.id, [&](StepContext&, Group& group) {
      return read(group, asked, topics, require_stable, context.reply_budget);
    });
    if (!reading.local) co_return std::nullopt;
    if (reading.answer.error != Error::none) co_return std::move(reading.answer);
    if (!reading.withheld || still_there)
      co_return co_await read_through(context, asked, require_stable, std::move(reading));
    still_there = co_await topics_in_cluster_copy(context, asked.id);
    if (!still_there) co_return refuse(try_again);
  }
}

// The same, with the offsets that a policy gives to partitions that have none.
Task<std::optional<Answer>> answer_group(RequestContext& context, const Asked& asked, bool require_stable) {
  std::optional<Answer> answer = co_await fetch_group(context, asked, require_stable);
  if (!answer || !lacks_offsets(asked, *answer)) co_return answer;
  co_return co_await with_first_offsets(context, asked, std::move(*answer), require_stable, fetch_group);
}

}  // namespace

Task<> serve(RequestContext& context, OffsetFetchRequest request) {
  OffsetFetchResponse response;
  OffsetFetchRequest theirs{.require_stable = request.require_stable};
  for (Asked& asked : request.groups) {
    std::optional<Answer> answer = co_await answer_group(context, asked, request.require_stable);
    if (answer) {
      response.groups.push_back(std::move(*answer));
    } else {
      theirs.groups.push_back(std::move(asked));
    }
  }
  if (!theirs.groups.empty() || response.groups.empty()) {
    // Even these may have witnesses, left by a dogear whose data was lost.
    OffsetFetchResponse answered = co_await context.probes.call(theirs, context.version());
    for (Answer& answer : answered.groups) groups::strip_witnesses(answer.topics);
    // A consumer asks about one group.
    if (theirs.groups.size() == 1 && answered.groups.size() == 1 &&
        co_await adopt_for_start(context, theirs.groups.front(), answered.groups.front())) {
      if (auto local = co_await answer_group(context, theirs.groups.front(), request.require_stable))
        answered.groups.front() = std::move(*local);
    }
    response.throttle = answered.throttle;
    std::ranges::move(answered.groups, std::back_inserter(response.groups));
  }
  context.reply(response);
}

}  // namespace dogear::coordinator
