// Adoptions that an operator asks for.
#include "proxy/coordinator/ownership/operator_adoption.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include "protocol/messages/consumer_protocol.h"
#include "proxy/coordinator/mirror/mirror.h"
#include "proxy/coordinator/ownership/adoption_steps.h"

namespace dogear::coordinator {

using namespace groups;
using namespace std::chrono_literals;

namespace {

constexpr auto live_adoption_timeout = 30s;

// A member that joins the cluster's group after the listing makes a conflict, as one that joins after the adoption
// does.
std::optional<cluster::DescribedGroup> describe_upstream(const Job& job, const GroupId& id, SharedListing* listing) {
  if (listing == nullptr) return answer_or_refuse(id, job.cluster.describe_group(id));
  if (listing->until < job.environment.now()) {
    auto all = answer_or_refuse(id, job.cluster.describe_all_groups());
    *listing = {job.environment.now() + 3s};
    for (cluster::DescribedGroup& one : all) listing->groups.emplace(one.id, std::move(one));
  }
  const auto found = listing->groups.find(id);
  return found == listing->groups.end() ? std::nullopt : std::optional{found->second};
}

enum class IfMissing { refuse, create };

// Asks with dogear's own client, and blocks. With `force`, members stay behind on the cluster.
struct OwnClientReader final : UpstreamReader {
  OwnClientReader(const Job& work, const GroupId& group, bool with, IfMissing if_missing, SharedListing* shared)
      : job(work), id(group), force(with), missing(if_missing), listing(shared) {}

  Task<UpstreamGroup> describe() override {
    const auto described = describe_upstream(job, id, listing);
    if (!described && missing == IfMissing::refuse) throw no_such_group(id);
    if (!described) co_return {};
    if (described->has_members() && !force) throw Refusal(Refusal::not_now, id, "a member has just joined; try again");
    UpstreamGroup upstream{.exists = true, .classic = {.state = "Empty", .protocol_type = described->protocol_type}};
    if (described->type == "consumer") upstream.consumers.emplace().state = "Empty";
    co_return upstream;
  }

  Task<Offsets> read_stable_offsets() override {
    const Offsets all = read_offsets();
    co_return all.empty()
        ? all
        : answer_or_refuse(id,
                           std::move(job.cluster.read_stable_offsets({{id, all}}, cluster::Patience::usual).front()));
  }

  Task<std::vector<std::optional<Uuid>>> topic_ids(const std::vector<std::string>& names) override {
    auto known = answer_or_refuse(id, job.cluster.topic_ids({names.begin(), names.end()}));
    // The broker that was asked may be behind. A deleted topic takes its offsets with it, so the coordinator decides.
    if (std::ranges::any_of(names, [&](const std::string& name) { return !known[name]; })) {
      for (const auto& topic : read_offsets()) known[topic.name] = known[topic.name].value_or(Uuid{});
    }
    std::vector<std::optional<Uuid>> ids;
    std::ranges::transform(names, std::back_inserter(ids), [&](const std::string& name) { return known[name]; });
    co_return ids;
  }

  Offsets read_offsets() const { return answer_or_refuse(id, job.cluster.read_offsets_of(id)); }

  const Job& job;
  const GroupId& id;
  bool force;
  IfMissing missing;
  SharedListing* listing;
};

std::string adopt_idle(const Job& job, const GroupId& id, bool force, IfMissing missing = IfMissing::refuse,
                       SharedListing* listing = nullptr) {
  bool local = false;
  const auto begin = [&](StepContext&, Group& group) { return (local = group.local()) || begin_adoption(group); };
  if (!wait_for(job, heartbeat_timeout, [&] { return job.access->run(id, begin).value; }))
    throw Refusal(Refusal::not_now, id, "the group is busy; try again");
  if (local) return "already local";
  absl::Cleanup give_up = [&] { job.access->run_if_here(id, end_move); };
  // Only from here on can no member join through dogear.
  OwnClientReader reader(job, id, force, missing, listing);
  const UpstreamGroup upstream = result_of_blocking(prepare_adoption(*job.access, reader, id));
  std::move(give_up).Cancel();
  job.access->run_durably(id, [&](StepContext& step, Group& group) { groups::adopt(step, group, upstream); });
  return "adopted";
}

std::vector<std::string> direct_members(const Group& group, const cluster::DescribedGroup& upstream) {
  std::vector<std::string> direct;
  for (const auto& member : upstream.members) {
    if (group.move.relayed_members.contains(member.id)) continue;
    direct.push_back(fmt::format("{} on {}", protocol::quoted(member.client_id), protocol::quoted(member.client_host)));
  }
  return direct;
}

// librdkafka cannot remove members, so the next request that one of them sends through dogear does the work.
std::string adopt_live(const Job& job, const GroupId& id, cluster::DescribedGroup upstream,
                       const MoveOptions& options) {
  const bool force = options.force;
  const auto refusal = [&](const std::string& why) { return Refusal(Refusal::not_now, id, why); };
  std::vector<std::string> direct;
  bool mixed = false;
  job.access->run_durably(id, [](StepContext&, Group& group) { note_upstream_description(group, std::nullopt); });
  job.activity->set(fmt::format("group {}: waiting to hear from its members", protocol::quoted(id.text)));
  wait_for(job, heartbeat_timeout, [&] {
    job.access->run_durably(id, [&](StepContext&, Group& group) {
      add_described_members(group, upstream);
      direct = direct_members(group, upstream);
      mixed = group.move.upstream_description && std::ranges::any_of(group.move.upstream_description->members,
                                                                     [](const auto& one) { return one.classic(); });
    });
    return direct.empty() && !upstream.members.empty();
  });
  if (mixed) throw refusal("the group has members of both protocols; finish its upgrade first");
  if (upstream.type == "consumer" && !upstream.members.empty() && !Settings{}.offers(upstream.protocol))
    throw refusal(fmt::format("its assignor, {}, runs only on the brokers", protocol::quoted(upstream.protocol)));
  if (upstream.members.empty() && !force)
    throw refusal("its members connect to the cluster directly; move them first, or use --force");
  if (!direct.empty() && !force) {
    throw refusal(
        fmt::format("{} of {} members connect to the cluster directly ({:.2000}); move them first, or use --force",
                    direct.size(), upstream.members.size(), fmt::to_string(fmt::join(direct, ", "))));
  }
  const size_t relayed = upstream.members.size() - direct.size();
  if (options.dry_run) return fmt::format("would be adopted, with {} members", relayed);
  if (relayed == 0) return adopt_idle(job, id, force);
  job.activity->set(fmt::format("group {}: waiting for it to be stable", protocol::quoted(id.text)));

  using enum Move::LiveAdoption;
  const auto request = [&](Move::LiveAdoption how) {
    job.access->run_if_here(id, [&](StepContext&, Group& group) { request_live_adoption(group, how); });
  };
  request(force ? forced : if_all_relayed);
  const absl::Cleanup withdraw = [&] { request(unwanted); };
  const auto is_local = [&] {
    return job.access->run_durably(id, [](StepContext&, Group& group) { return group.local(); });
  };
  if (!wait_for(job, live_adoption_timeout, is_local))
    throw refusal("the group did not stay stable, with the same members, long enough to be taken over");
  return fmt::format("adopted, with {} members", relayed);
}

MoveOutcome end_conflict(const Job& job, const GroupId& id, bool has_members, const MoveOptions& options) {
  const bool refused = has_members && !options.force;
  const std::string why_not = "the group has members on the cluster too; stop them, or point them at dogear";
  if (options.dry_run) {
    auto differences = answer_or_refuse(id, job.mirror.reader().find_differences(*job.access, id, options.keep));
    return {refused ? "would be refused: " + why_not : "the conflict would be ended" + kept_in_words(differences),
            std::move(differences)};
  }
  if (refused) throw Refusal(Refusal::not_now, id, why_not);
  take_merged(job, id);
  const MirrorPasses::Failures failures = job.mirror.passes().resolve(
      *job.access, {id}, {.write = job.mirror.enabled() && !has_members, .keep = options.keep, .caller = job.caller});
  if (!failures.empty()) throw Refusal(Refusal::unavailable, id, failures.begin()->second.message);
  wait_until_durable(job, id);
  std::vector<Difference> differences = take_merged(job, id);
  return {"the conflict is ended" + kept_in_words(differences), std::move(differences)};
}

}  // namespace

MoveOutcome adopt(const Job& job, const GroupId& id, const MoveOptions& options) {
  refuse_if_isolated(job);
  const Shards& shards = job.access->shards();
  compare_first(job, id);
  const auto is_local = [](StepContext&, Group& group) { return group.local(); };
  // The caller expects a conflict, which the mirror may not have come to yet.
  if ((options.keep || options.dry_run) && job.access->run(id, is_local).value)
    job.mirror.passes().run(*job.access, {&id, 1}, {.write = job.mirror.enabled()}, cluster::Patience::usual);
  const auto ownership = job.access->run_durably(id, [](StepContext&, Group& group) { return group.ownership; });
  if (ownership.local && ownership.conflict.empty()) return {"already local"};
  if (!ownership.local && shards.policy().observe_only)
    throw Refusal(Refusal::not_now, id, "dogear runs with --observe-only");
  if (!ownership.local && shards.full())
    throw Refusal(Refusal::not_now, id, "dogear has as many groups as its limit allows");
  if (shards.log().health() != storage::Log::Health::writable)
    throw Refusal(Refusal::unavailable, id, "the offset log takes no changes just now");
  if (!can_be_local(id))
    throw Refusal(Refusal::not_now, id, "a group id that has a zero byte, or is not UTF-8, stays with the cluster");
  const auto upstream = describe_upstream(job, id, nullptr);
  if (ownership.local) return end_conflict(job, id, upstream && upstream->has_members(), options);
  if (!upstream) {
    if (!ownership.pinned_upstream) throw no_such_group(id);
    if (options.dry_run) return {"would no longer be pinned; the cluster has no such group"};
    job.access->run_durably(id, unpin);
    return {"no longer pinned; the cluster has no such group"};
  }
  if (upstream->type != "classic" && upstream->type != "consumer")
    throw Refusal(Refusal::not_now, id, fmt::format("a {} group stays with the cluster", upstream->type));
  if (upstream->has_members()) return {adopt_live(job, id, *upstream, options)};
  return {options.dry_run ? "would be adopted" : adopt_idle(job, id, /*force=*/false)};
}

void refuse_if_left_to_cluster(const Job& job, const GroupId& id) {
  const bool pinned =
      job.access->run(id, [](StepContext&, Group& group) { return group.ownership.pinned_upstream; }).value;
  if (pinned || !job.access->shards().may_adopt(id))
    throw Refusal(Refusal::not_now, id,
                  "it is left to the cluster; run 'dogear groups adopt' first, or use Kafka's tool");
}

std::optional<Offsets> offsets_to_adopt(const Job& job, const GroupId& id, SharedListing* listing) {
  const auto described = describe_upstream(job, id, listing);
  if (!described) return std::nullopt;
  if (described->has_members())
    throw Refusal(Refusal::not_now, id, "it runs on the cluster; run 'dogear groups adopt' first");
  return answer_or_refuse(id, job.cluster.read_offsets_of(id));
}

void make_local(const Job& job, const GroupId& id, SharedListing* listing) {
  const auto is_local = [](StepContext& step, Group& group) {
    note_use(step, group);
    return group.local();
  };
  if (!job.access->run(id, is_local).value) adopt_idle(job, id, /*force=*/false, IfMissing::create, listing);
}

void refuse_if_isolated(const Job& job) {
  if (job.access->shards().policy().isolated)
    throw Refusal(Refusal::not_now, "an ephemeral dogear moves no group to or from the cluster");
}

void add_described_members(const Group& group, cluster::DescribedGroup& upstream) {
  if (upstream.type != "consumer" || !upstream.has_members() || !group.move.upstream_description) return;
  upstream.state = group.move.upstream_description->state;
  upstream.members = members_of(*group.move.upstream_description);
  upstream.protocol_type = protocol::consumer_protocol_type;
  upstream.protocol = group.move.upstream_description->assignor;
}

std::vector<cluster::DescribedGroup::Member> members_of(const ConsumerDescription& consumers) {
  std::vector<cluster::DescribedGroup::Member> members;
  for (const auto& member : consumers.members) {
    protocol::AssignedPartitions assigned;
    for (const auto& topic : member.assignment.topics) assigned.topics.push_back({topic.name, topic.partitions});
    members.push_back({member.id, member.client_id, member.client_host, {protocol::encode(assigned, {})}});
  }
  return members;
}

}  // namespace dogear::coordinator
