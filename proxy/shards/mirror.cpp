#include "proxy/shards/mirror.h"

#include <algorithm>
#include <deque>
#include <future>
#include <set>

#include <absl/cleanup/cleanup.h>
#include <spdlog/spdlog.h>

#include "protocol/messages/consumer_protocol.h"
#include "protocol/text.h"
#include "proxy/groups/offset_rules.h"
#include "proxy/groups/ownership.h"
#include "proxy/groups/removal.h"
#include "proxy/groups/transactions.h"

namespace dogear::shards {

using namespace groups;
using namespace std::chrono_literals;

namespace {

constexpr auto round_interval = 2s;
constexpr auto members_interval = 5s;
constexpr auto topics_interval = 15s;
constexpr auto stopping_time = 4s;
constexpr size_t groups_per_pass = 100;

// Unchanged groups are compared with the cluster this often, until that would be more than this many in a round.
constexpr auto check_interval = 5s;
constexpr size_t checks_per_round = 100;

Timestamp wall_clock() { return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now()); }

MirrorFailure failure_of(const cluster::Failure& failure) { return {failure.error, failure.message}; }

void in_passes(std::span<const GroupId> ids, auto pass) {
  for (size_t at = 0; at < ids.size(); at += groups_per_pass)
    pass(ids.subspan(at, std::min(groups_per_pass, ids.size() - at)));
}

}  // namespace

void Mirror::start(std::string cluster_id) {
  cluster_id_ = std::move(cluster_id);
  topics_checked_ = Instant::clock::now();
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void Mirror::stop() {
  if (!thread_.joinable()) return;
  thread_.request_stop();
  const auto joined = std::async(std::launch::async, [this] { thread_.join(); });
  if (joined.wait_for(stopping_time) == std::future_status::timeout) client_.interrupt();
}

void Mirror::run(const std::stop_token& stop) {
  for (bool running = true; running;) {
    running = shards_.mirror_alarm().wait_until(Instant::clock::now() + round_interval, stop);
    try {
      if (!running) wait_for_held_groups();
      round(stop);
    } catch (const std::runtime_error& error) {
      report(error.what());
    }
  }
}

// The last round is the only chance for a group that is being held back just now.
void Mirror::wait_for_held_groups() {
  Instant last;
  shards_.run_on_all([&](Turn& turn, Group& group) {
    const bool worth_it =
        enabled_ && group.mirror.offsets_changed && group.mirror.not_before <= turn.now + stopping_time / 2;
    if (worth_it) last = std::max(last, group.mirror.not_before);
  });
  std::this_thread::sleep_until(last);
}

void Mirror::round(const std::stop_token& stop) {
  const MirrorMode mode{.write = enabled_};
  std::vector<GroupId> due;
  std::vector<GroupId> handovers;
  std::vector<GroupId> in_transactions;
  std::vector<std::pair<Instant, GroupId>> checks;
  std::string failure;
  bool any_local = false;
  shards_.run_on_all([&](Turn& turn, Group& group) {
    any_local |= group.local();
    if (has_candidates(group)) in_transactions.push_back(group.id);
    if (group.move.handover_wanted) return handovers.push_back(group.id);
    const MirrorDue kind = mirror_due(turn, group, mode, check_interval);
    if (kind == MirrorDue::change) due.push_back(group.id);
    if (kind == MirrorDue::check) checks.emplace_back(group.mirror.checked, group.id);
  });
  if (!stop.stop_requested()) {
    std::ranges::sort(checks);
    checks.resize(std::min(checks.size(), checks_per_round));
    for (auto& [checked, id] : checks) due.push_back(std::move(id));
  }

  in_passes(in_transactions, [&](std::span<const GroupId> ids) { resolve_transactions(ids); });
  hand_over(handovers);
  in_passes(due, [&](std::span<const GroupId> ids) { pass(ids, mode); });
  shards_.run_on_all([&](Turn&, Group& group) {
    if (group.mirror.failure.empty() || !group.ownership.conflict.empty() || !failure.empty()) return;
    failure = fmt::format("group {}: {}", protocol::quoted(group.id.text), group.mirror.failure);
  });
  report(failure);

  if (stop.stop_requested() || !any_local) return;
  if (Instant::clock::now() >= members_checked_ + members_interval) look_for_members();
  if (Instant::clock::now() >= topics_checked_ + topics_interval) look_for_deleted_topics();
}

void Mirror::hand_over(const std::vector<GroupId>& ids) {
  const absl::Cleanup let_requests_go_on = [&] {
    for (const GroupId& id : ids) shards_.run(id, end_move);
  };
  const Failures failures = write_for_good(ids);
  for (const GroupId& id : ids) {
    if (!failures.contains(id)) shards_.run(id, [](Turn& turn, Group& group) { release(turn, group, Pin::no); });
  }
}

void Mirror::resolve_transactions(std::span<const GroupId> ids) {
  std::deque<Inquiry> inquiries;
  std::deque<Offsets> wanted;
  std::vector<cluster::GroupChange> questions;
  for (const GroupId& id : ids) {
    Inquiry inquiry = shards_.run(id, [](Turn&, Group& group) { return inquire(group); }).value;
    if (!inquiry.empty())
      questions.push_back({id, wanted.emplace_back(inquiries.emplace_back(std::move(inquiry)).wanted())});
  }
  if (questions.empty() || !check_cluster()) return;
  const auto answers = cluster::read_stable_offsets(client_, questions);
  for (size_t i = 0; i < answers.size(); ++i) {
    if (!answers[i]) continue;
    shards_.run(questions[i].group, [&](Turn& turn, Group& group) {
      groups::resolve(turn, group, inquiries[i], *answers[i], Stability::required);
    });
  }
}

Mirror::Failures Mirror::write_for_good(const std::vector<GroupId>& ids) {
  Failures failures = resolve(ids, /*write=*/true);
  std::vector<GroupId> expiring;
  for (const GroupId& id : ids) {
    if (!failures.contains(id) && shards_.run(id, recreate_copy).value) expiring.push_back(id);
  }
  for (auto& [id, failure] : resolve(expiring, /*write=*/true)) {
    const bool intact = failure.error == Error::non_empty_group ||
                        (failure.error == Error::group_authorization_failed &&
                         shards_.run(id, [](Turn&, Group& group) { return group.mirror.delete_refused; }).value);
    if (!intact) {
      failures[id] = std::move(failure);
    } else if (failure.error == Error::group_authorization_failed) {
      spdlog::warn(
          "group {}: dogear may not delete the cluster's copy, so its offsets expire a retention period after its last "
          "member there left, unless one joins",
          protocol::quoted(id.text));
    }
  }
  return failures;
}

Mirror::Failures Mirror::resolve(std::vector<GroupId> ids, bool write) {
  // A deleted group takes one pass to delete and one to write, one more if the delete was once refused, and one more if
  // its coordinator has moved.
  constexpr int most_passes = 5;
  Failures failures;
  for (int attempt = 0; attempt < most_passes && !ids.empty(); ++attempt) {
    Instant stragglers;
    for (const GroupId& id : ids) {
      failures.erase(id);
      shards_.run(id, [&](Turn&, Group& group) { stragglers = std::max(stragglers, group.mirror.straggler_until); });
    }
    std::this_thread::sleep_until(stragglers);
    in_passes(ids,
              [&](std::span<const GroupId> some) { failures.merge(pass(some, {.write = write, .resolve = true})); });
    std::erase_if(ids, [&](const GroupId& id) {
      if (const auto failure = failures.find(id); failure != failures.end())
        return failure->second.error != Error::not_coordinator;
      return !shards_.run(id, [](Turn&, Group& group) { return group.mirror.removal_owed; }).value;
    });
  }
  for (const GroupId& id : ids)
    failures.try_emplace(id, Error::unknown_server_error, "the cluster's copy keeps changing");
  return failures;
}

Mirror::Failures Mirror::pass(std::span<const GroupId> ids, MirrorMode mode) {
  const std::scoped_lock lock(one_pass_);
  if (mode.resolve) resolve_transactions(ids);
  // What is read is out of date if the group is adopted anew meanwhile, or an inherited transaction ends.
  const auto stamp = [](Turn&, Group& group) {
    return std::pair{group.ownership.adopted, has_inherited_candidates(group)};
  };
  std::vector<std::pair<Timestamp, bool>> stamps;
  for (const GroupId& id : ids) stamps.push_back(shards_.run(id, stamp).value);

  const cluster::Result<void> same_cluster = check_cluster();
  const auto upstream = same_cluster
                            ? cluster::read_offsets(client_, ids)
                            : std::vector<cluster::Result<Offsets>>(ids.size(), std::unexpected(same_cluster.error()));
  const cluster::Result<TopicIds> topics = same_cluster ? topics_of(ids, upstream) : TopicIds{};

  std::vector<MirrorPlan> plans(ids.size());
  storage::Sequence planned = 0;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (!upstream[i] || !topics) continue;
    const auto held = shards_.run(ids[i], [&](Turn& turn, Group& group) {
      if (turn.now < group.mirror.straggler_until || stamp(turn, group) != stamps[i])
        return MirrorPlan{.held_back = true};
      return plan_mirror(turn, group, *upstream[i], *topics, mode);
    });
    plans[i] = held.value;
    planned = std::max(planned, held.until);
  }

  const std::vector<MirrorOutcome> outcomes = carry_out(ids, plans, planned);
  Failures failures;
  for (size_t i = 0; i < ids.size(); ++i) {
    MirrorOutcome outcome = outcomes[i];
    if (!upstream[i] || !topics) outcome.of_rest = failure_of(upstream[i] ? topics.error() : upstream[i].error());
    shards_.run(ids[i], [&](Turn& turn, Group& group) { finish_mirror(turn, group, plans[i], outcome); });
    if (outcome.of_rest || outcome.of_group_delete) {
      failures[ids[i]] = outcome.of_rest ? *outcome.of_rest : *outcome.of_group_delete;
    } else if (plans[i].held_back) {
      failures[ids[i]] = {Error::unstable_offset_commit, "a transaction is open"};
    }
  }
  return failures;
}

cluster::Result<TopicIds> Mirror::topics_of(std::span<const GroupId> ids,
                                            const std::vector<cluster::Result<Offsets>>& upstream) {
  std::set<std::string> names;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (!upstream[i]) continue;
    for (const auto& topic : *upstream[i]) names.insert(topic.name);
    shards_.run(ids[i], [&](Turn&, Group& group) {
      for (std::string& name : topics_to_fetch(group)) names.insert(std::move(name));
    });
  }
  return cluster::topic_ids(client_, names);
}

std::vector<MirrorOutcome> Mirror::carry_out(std::span<const GroupId> ids, const std::vector<MirrorPlan>& plans,
                                             storage::Sequence planned) {
  std::vector<MirrorOutcome> outcomes(ids.size());
  try {
    // The cluster may hold only what is durable here, and what a restarted dogear will know for its own.
    shards_.wait_until_durable(planned);
  } catch (const std::runtime_error& error) {
    for (MirrorOutcome& outcome : outcomes)
      outcome.of_rest = outcome.of_group_delete = MirrorFailure{Error::unknown_server_error, error.what()};
    return outcomes;
  }
  // `change` gives the group's part in one step, or null. Each step's calls are in flight together.
  const auto step = [&](auto call, auto change, std::optional<MirrorFailure> MirrorOutcome::* result) {
    std::vector<cluster::GroupChange> changes;
    std::vector<size_t> indexes;
    for (size_t i = 0; i < ids.size(); ++i) {
      const std::optional<MirrorFailure>& earlier =
          outcomes[i].of_rest ? outcomes[i].of_rest : outcomes[i].of_group_delete;
      const Offsets* offsets = change(plans[i]);
      if (offsets == nullptr) continue;
      if (earlier && earlier->error == Error::request_timed_out) {
        outcomes[i].of_rest = earlier;
        continue;
      }
      changes.push_back({ids[i], *offsets});
      indexes.push_back(i);
    }
    const std::vector<cluster::Result<void>> results = call(client_, changes);
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i]) outcomes[indexes[i]].*result = failure_of(results[i].error());
    }
  };
  step(
      cluster::delete_groups, [](const MirrorPlan& plan) { return plan.delete_group ? &plan.deletes : nullptr; },
      &MirrorOutcome::of_group_delete);
  step(
      cluster::delete_offsets, [](const MirrorPlan& plan) { return plan.deletes.empty() ? nullptr : &plan.deletes; },
      &MirrorOutcome::of_rest);
  step(
      cluster::write_offsets, [](const MirrorPlan& plan) { return plan.writes.empty() ? nullptr : &plan.writes; },
      &MirrorOutcome::of_rest);
  return outcomes;
}

void Mirror::look_for_members() {
  const Instant asked = members_checked_ = Instant::clock::now();
  if (!check_cluster()) return;
  const auto check = [&](const cluster::ListedGroup& theirs) {
    if (theirs.has_members())
      shards_.run(theirs.id, [&](Turn& turn, Group& group) { note_upstream_members(turn, group, asked); });
  };
  std::ranges::for_each(cluster::list_groups(client_).value_or(std::vector<cluster::ListedGroup>{}), check);

  // That listing leaves out groups like Connect's, of which there are few.
  std::vector<GroupId> others;
  shards_.run_on_all([&](Turn&, Group& group) {
    if (!group.membership || group.membership->protocol_type().empty()) return;
    if (group.membership->protocol_type() != protocol::consumer_protocol_type) others.push_back(group.id);
  });
  if (others.size() == 1) {
    if (const auto theirs = cluster::describe_group(client_, others.front()); theirs && *theirs) check(**theirs);
  } else if (!others.empty()) {
    for (const auto& theirs : cluster::describe_all_groups(client_).value_or(std::vector<cluster::DescribedGroup>{})) {
      if (theirs.type == "classic") check(theirs);
    }
  }
}

void Mirror::look_for_deleted_topics() {
  topics_checked_ = Instant::clock::now();
  std::set<std::string> names;
  shards_.run_on_all([&](Turn&, Group& group) {
    for (const auto& [name, offsets] : group.offsets.topics()) names.insert(name);
  });
  const Timestamp asked = wall_clock();
  const cluster::Result<TopicIds> topics = cluster::topic_ids(client_, names);
  if (!topics || !check_cluster()) return;
  shards_.run_on_all([&](Turn& turn, Group& group) { remove_orphans(turn, group, *topics, asked); });
}

// Another cluster at the same address would lack every topic, and must not be given these offsets.
cluster::Result<void> Mirror::check_cluster() {
  const cluster::Result<cluster::Description> description = client_.describe();
  if (!description) return std::unexpected(description.error());
  if (description->id == cluster_id_) return {};
  return std::unexpected(
      cluster::Failure{.message = fmt::format("the upstream is now cluster {}, not {}", description->id, cluster_id_)});
}

void Mirror::report(const std::string& failure) {
  const std::scoped_lock lock(status_mutex_);
  if (failure.empty()) last_success_ = wall_clock();
  if (failure.empty() && !failure_.empty()) spdlog::info("the mirror works again");
  if (!failure.empty() && failure_.empty()) spdlog::warn("the mirror is failing: {}", failure);
  failure_ = failure;
}

Mirror::Status Mirror::status() {
  Status status{.enabled = enabled_};
  shards_.run_on_all([&](Turn&, Group& group) {
    status.groups_behind += group.mirror.removal_owed || (enabled_ && group.mirror.offsets_changed);
    status.groups_failing += !group.mirror.failure.empty();
  });
  const std::scoped_lock lock(status_mutex_);
  status.failure = failure_;
  status.last_success = last_success_;
  return status;
}

}  // namespace dogear::shards
