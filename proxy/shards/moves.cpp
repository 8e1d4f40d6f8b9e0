#include "proxy/shards/moves.h"

#include <algorithm>
#include <set>

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include "protocol/messages/consumer_protocol.h"
#include "protocol/text.h"
#include "proxy/groups/ownership.h"
#include "proxy/groups/removal.h"

namespace dogear::shards {

using namespace groups;
using namespace std::chrono_literals;
using Kind = Moves::Refusal::Kind;

namespace {

// Members are heard from every three or five seconds unless they are set up otherwise.
constexpr auto heartbeat_patience = 7s;
constexpr auto drain_patience = 15s;
constexpr auto takeover_patience = 30s;

std::unexpected<Moves::Refusal> refuse(Kind kind, std::string message) {
  return std::unexpected(Moves::Refusal{kind, std::move(message)});
}

std::unexpected<Moves::Refusal> unavailable(const cluster::Failure& failure) {
  return refuse(Kind::unavailable, "cannot ask the cluster: " + failure.message);
}

std::unexpected<Moves::Refusal> not_found() { return refuse(Kind::not_found, "there is no such group"); }

std::vector<std::string> direct_members(const Group& group, const cluster::DescribedGroup& upstream) {
  std::vector<std::string> direct;
  for (const auto& member : upstream.members) {
    if (group.move.visitors.contains(member.id)) continue;
    direct.push_back(fmt::format("{} on {}", protocol::quoted(member.client_id), protocol::quoted(member.client_host)));
  }
  return direct;
}

}  // namespace

void add_sighted_members(const Group& group, cluster::DescribedGroup& upstream) {
  if (upstream.type != "consumer" || !upstream.has_members() || !group.move.sighting) return;
  upstream.state = group.move.sighting->state;
  upstream.members = members_of(*group.move.sighting);
  upstream.protocol_type = protocol::consumer_protocol_type;
  upstream.protocol = group.move.sighting->assignor;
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

Moves::Outcome Moves::adopt(const GroupId& id, Force force) {
  const auto ownership = errand_.run_durably(id, [](Turn&, Group& group) { return group.ownership; });
  if (ownership.local && ownership.conflict.empty()) return "already local";
  if (!ownership.local && shards_.policy().observe_only)
    return refuse(Kind::not_now, "dogear runs with --observe-only");
  if (!ownership.local && shards_.full()) return refuse(Kind::not_now, "dogear has as many groups as its limit allows");
  if (shards_.log().health() != storage::Log::Health::writable)
    return refuse(Kind::unavailable, "the offset log takes no changes just now");
  if (!can_be_local(id))
    return refuse(Kind::not_now, "a group id that has a zero byte, or is not UTF-8, stays with the cluster");

  const auto upstream = cluster::describe_group(client_, id);
  if (!upstream) return unavailable(upstream.error());
  if (ownership.local) return end_conflict(id, *upstream && (*upstream)->has_members(), force);
  if (!*upstream) {
    if (!ownership.pinned_upstream) return not_found();
    errand_.run_durably(id, [](Turn& turn, Group& group) {
      if (!group.local()) group.write_ownership(turn, {});
    });
    return "no longer pinned; the cluster has no such group";
  }
  const cluster::DescribedGroup& group = **upstream;
  if (group.type != "classic" && group.type != "consumer") {
    return refuse(Kind::not_now, fmt::format("a {} group stays with the cluster", group.type));
  }
  return group.has_members() ? take_over(id, group, force) : adopt_idle(id, Force::no);
}

Moves::Outcome Moves::end_conflict(const GroupId& id, bool has_members, Force force) {
  if (has_members && force == Force::no) {
    return refuse(Kind::not_now, "the group has members on the cluster too; stop them, or point them at dogear");
  }
  const MirrorPasses::Failures failures =
      mirror_.passes().resolve(errand_, {id}, {.write = mirror_.enabled() && !has_members});
  if (!failures.empty()) return refuse(Kind::unavailable, failures.begin()->second.message);
  errand_.run_durably(id, [](Turn&, Group&) {});
  return "the conflict is ended";
}

// librdkafka cannot remove members, so the next request that one of them sends through dogear does the work.
Moves::Outcome Moves::take_over(const GroupId& id, cluster::DescribedGroup upstream, Force force) {
  std::vector<std::string> direct;
  bool mixed = false;
  errand_.run_durably(id, [](Turn&, Group& group) { group.move.sighting.reset(); });
  wait_for(heartbeat_patience, [&] {
    errand_.run_durably(id, [&](Turn&, Group& group) {
      add_sighted_members(group, upstream);
      direct = direct_members(group, upstream);
      mixed = group.move.sighting &&
              std::ranges::any_of(group.move.sighting->members, [](const auto& one) { return one.classic(); });
    });
    return direct.empty() && !upstream.members.empty();
  });
  if (mixed) return refuse(Kind::not_now, "the group has members of both protocols; finish its upgrade first");
  if (upstream.type == "consumer" && !upstream.members.empty() && !Settings{}.offers(upstream.protocol)) {
    return refuse(Kind::not_now,
                  fmt::format("its assignor, {}, runs only on the brokers", protocol::quoted(upstream.protocol)));
  }
  if (upstream.members.empty() && force == Force::no) {
    return refuse(Kind::not_now, "its members connect to the cluster directly; move them first, or use --force");
  }
  if (!direct.empty() && force == Force::no) {
    return refuse(
        Kind::not_now,
        fmt::format("{} of {} members connect to the cluster directly ({:.2000}); move them first, or use --force",
                    direct.size(), upstream.members.size(), fmt::to_string(fmt::join(direct, ", "))));
  }
  if (direct.size() == upstream.members.size()) return adopt_idle(id, force);

  const auto want = [&](Move::Takeover takeover) {
    errand_.run_if_here(
        id, [&](Turn&, Group& group) { group.move.takeover = group.local() ? Move::Takeover::unwanted : takeover; });
  };
  want(force == Force::yes ? Move::Takeover::forced : Move::Takeover::if_all_visit);
  const absl::Cleanup withdraw = [&] { want(Move::Takeover::unwanted); };
  if (wait_for(takeover_patience,
               [&] { return errand_.run_durably(id, [](Turn&, Group& group) { return group.local(); }); })) {
    return fmt::format("adopted, with {} members", upstream.members.size() - direct.size());
  }
  return refuse(Kind::not_now, "the group did not stay stable, with the same members, long enough to be taken over");
}

Moves::Outcome Moves::adopt_idle(const GroupId& id, Force force, IfMissing missing) {
  bool local = false;
  const auto begin = [&](Turn&, Group& group) { return (local = group.local()) || begin_adoption(group); };
  if (!wait_for(heartbeat_patience, [&] { return errand_.run(id, begin).value; })) {
    return refuse(Kind::not_now, "the group is busy; try again");
  }
  if (local) return "already local";
  absl::Cleanup give_up = [&] { errand_.run_if_here(id, end_move); };

  // Only from here on can no member join through dogear.
  const auto described = describe_idle(id);
  if (!described) return unavailable(described.error());
  if (!*described) {
    if (missing == IfMissing::refuse) return not_found();
    std::move(give_up).Cancel();
    errand_.run_durably(id, [](Turn& turn, Group& group) { groups::adopt(turn, group, {}); });
    return "created";
  }
  if ((*described)->has_members() && force == Force::no)
    return refuse(Kind::not_now, "a member has just joined; try again");
  auto offsets = std::move(cluster::read_offsets(client_, {&id, 1}).front());
  if (offsets && !offsets->empty())
    offsets = std::move(cluster::read_stable_offsets(client_, {{id, *offsets}}).front());
  if (!offsets) return unavailable(offsets.error());
  std::set<std::string> names;
  for (const auto& topic : *offsets) names.insert(topic.name);
  const auto topics = cluster::topic_ids(client_, names);
  if (!topics) return unavailable(topics.error());

  UpstreamGroup upstream{.exists = true, .classic = {.protocol_type = (*described)->protocol_type}};
  if ((*described)->type == "consumer") upstream.consumers.emplace();
  for (auto& topic : *offsets) {
    const auto found = topics->find(topic.name);
    if (found == topics->end() || !found->second) continue;
    topic.id = *found->second;
    upstream.offsets.push_back(std::move(topic));
  }
  std::move(give_up).Cancel();
  errand_.run_durably(id, [&](Turn& turn, Group& group) { groups::adopt(turn, group, upstream); });
  return "adopted";
}

// A member that joins the cluster's group after the listing makes a conflict, as one that joins after the adoption
// does.
cluster::Result<std::optional<cluster::DescribedGroup>> Moves::describe_idle(const GroupId& id) {
  if (!listing_) return cluster::describe_group(client_, id);
  if (listing_->until < Instant::clock::now()) {
    auto all = cluster::describe_all_groups(client_);
    if (!all) return std::unexpected(all.error());
    *listing_ = {Instant::clock::now() + std::chrono::seconds{3}};
    for (cluster::DescribedGroup& one : *all) listing_->groups.emplace(one.id, std::move(one));
  }
  const auto found = listing_->groups.find(id);
  return found == listing_->groups.end() ? std::nullopt : std::optional{found->second};
}

std::expected<Offsets, Moves::Refusal> Moves::offsets_to_adopt(const GroupId& id) {
  const bool pinned = errand_.run(id, [](Turn&, Group& group) { return group.ownership.pinned_upstream; }).value;
  if (pinned || !shards_.may_adopt(id))
    return refuse(Kind::not_now, "it is left to the cluster; run 'dogear groups adopt' first, or use Kafka's tool");
  const auto described = describe_idle(id);
  if (!described) return unavailable(described.error());
  if (!*described) return Offsets{};
  if ((*described)->has_members())
    return refuse(Kind::not_now, "it runs on the cluster; run 'dogear groups adopt' first");
  auto offsets = std::move(cluster::read_offsets(client_, {&id, 1}).front());
  if (!offsets) return unavailable(offsets.error());
  return std::move(*offsets);
}

Moves::Outcome Moves::make_local(const GroupId& id) {
  // Being used keeps the mirror from forgetting a deleted group just now.
  const auto is_local = [](Turn& turn, Group& group) {
    group.move.last_used = turn.now;
    return group.local();
  };
  return errand_.run(id, is_local).value ? "already local" : adopt_idle(id, Force::no, IfMissing::create);
}

Moves::Outcome Moves::release(const GroupId& id, Force force) {
  const auto ownership = errand_.run_durably(id, [](Turn&, Group& group) { return group.ownership; });
  if (ownership.pinned_upstream) return "already released";
  if (!ownership.local) {
    const auto upstream = cluster::describe_group(client_, id);
    if (!upstream) return unavailable(upstream.error());
    if (!*upstream) return not_found();
    const bool pinned = errand_.run_durably(id, [](Turn& turn, Group& group) {
      if (!group.local() && group.move.phase == Move::Phase::none)
        group.write_ownership(turn, {.pinned_upstream = true});
      return group.ownership.pinned_upstream;
    });
    if (pinned) return "pinned to the cluster, which had it already";
  }
  return release_local({id}, force).at(id);
}

Moves::Outcomes Moves::release_all(Force force) {
  stop_adoptions(true);
  std::vector<GroupId> ids;
  wait_for(heartbeat_patience, [&] {
    bool settled = true;
    ids.clear();
    errand_.run_on_all([&](Turn&, Group& group) {
      if (group.local() || group.move.phase == Move::Phase::adopting) ids.push_back(group.id);
      settled &= group.move.phase == Move::Phase::none;
    });
    return settled;
  });
  return release_local(ids, force);
}

Moves::Outcomes Moves::release_local(const std::vector<GroupId>& ids, Force force) {
  Outcomes outcomes;
  std::vector<GroupId> moving;
  const absl::Cleanup let_requests_go_on = [&] {
    for (const GroupId& id : moving) errand_.run_if_here(id, end_move);
  };
  for (const GroupId& id : ids) {
    if (errand_.run(id, drain).value) {
      moving.push_back(id);
    } else {
      outcomes[id] = refuse(Kind::not_now, "the group is being moved already; try again");
    }
  }
  shards_.mirror_alarm().ring_by(Instant{});  // to resolve transactions
  wait_for(drain_patience, [&] {
    return std::ranges::all_of(moving, [&](const GroupId& id) {
      return errand_.run(id, [](Turn&, Group& group) { return drained(group); }).value;
    });
  });
  for (const GroupId& id : moving) errand_.run(id, [](Turn&, Group& group) { freeze(group); });
  const MirrorPasses::Failures failures = mirror_.passes().write_for_good(errand_, moving);

  Sequences released;
  for (const GroupId& id : moving) {
    const auto failure = failures.find(id);
    if (failure != failures.end()) {
      // Consumers that are members there have moved already, and go by what the cluster has.
      const bool may_force = failure->second.error == Error::unknown_member_id ||
                             errand_.run(id, [](Turn&, Group& group) { return has_whole_copy(group); }).value;
      if (force == Force::no || !may_force) {
        outcomes[id] = refuse(
            failure->second.error == Error::request_timed_out ? Kind::unavailable : Kind::not_now,
            fmt::format(
                "its offsets cannot be written to the cluster ({}); {}", failure->second.message,
                may_force
                    ? "--force releases it with the older ones there"
                    : "only dogear has some of them, so even --force keeps it local: mend that cause, or save them "
                      "with 'dogear offsets export' and delete the group"));
        continue;
      }
    }
    released.push_back(errand_.run(id, [](Turn& turn, Group& group) { groups::release(turn, group, Pin::yes); }).until);
    outcomes[id] =
        failure == failures.end() ? "released" : "released without its latest offsets: " + failure->second.message;
  }
  shards_.wait_until_durable(released);
  return outcomes;
}

void Moves::resume_adoptions() {
  errand_.run_on_all([](Turn& turn, Group& group) {
    if (group.ownership.pinned_upstream) group.write_ownership(turn, {});
  });
  stop_adoptions(false);
}

void Moves::stop_adoptions(bool stopped) {
  shards_.wait_until_durable(errand_.run_on_partitions(
      [&](Turn& turn, Coordinator& coordinator) { coordinator.stop_adoptions(turn, stopped); }));
}

Moves::Outcome Moves::remove(const GroupId& id, const std::string& by) {
  Error error = errand_.run_durably(id, [&](Turn& turn, Group& group) {
    turn.caller.host = by;
    return delete_group(turn, group);
  });
  if (error == Error::not_coordinator) {
    const auto described = cluster::describe_group(client_, id);
    if (!described) return unavailable(described.error());
    if (!*described || !can_be_local(id)) return not_found();
    if (errand_.run_durably(id, [](Turn&, Group& group) { return group.local(); }))
      return refuse(Kind::not_now, "the group is moving; try again");
    const Offsets none;
    const auto deleted = std::move(cluster::delete_groups(client_, {{id, none}}).front());
    if (!deleted && deleted.error().error != Error::non_empty_group) return unavailable(deleted.error());
    error = deleted ? Error::none : Error::non_empty_group;
  }
  if (error == Error::group_id_not_found) return not_found();
  if (error == Error::non_empty_group) return refuse(Kind::not_now, "the group has members");
  return "deleted";
}

bool Moves::wait_for(std::chrono::milliseconds patience, const std::function<bool()>& condition) const {
  for (const Instant deadline = Instant::clock::now() + patience; !condition(); std::this_thread::sleep_for(20ms)) {
    if (stop_.stop_requested() || Instant::clock::now() >= deadline) return false;
  }
  return true;
}

}  // namespace dogear::shards
