#include "tests/unit/simulation/cluster.h"

namespace dogear::simulation {

using namespace groups;

int64_t Cluster::offset(const GroupId& id, const TopicPartition& key) {
  const auto& offsets = offsets_[id];
  const auto found = offsets.find(key);
  return found == offsets.end() ? -1 : found->second.offset;
}

void Cluster::commit(const GroupId& id, const std::string& topic, const Committed& committed) {
  offsets_[id][{topic, committed.index}] = committed;
}

Offsets Cluster::read(const GroupId& id) {
  Offsets topics;
  for (const auto& [key, committed] : offsets_[id]) {
    if (topics.empty() || topics.back().name != key.first) topics.push_back({key.first, topic_id});
    topics.back().partitions.push_back(committed);
  }
  return topics;
}

Destination Cluster::route(const GroupId& id, Intent intent) {
  Destination way{};
  node_.step(id, [&](StepContext& step, Group& group) {
    way = groups::route(step, group, intent, /*may_adopt=*/true);
    if (way == Destination::upstream) end_relay(group);
  });
  if (way != Destination::adopt) return way;
  if (run_.fault(5)) {
    node_.step(id, end_move);
    return Destination::wait;
  }
  UpstreamGroup upstream{.exists = !offsets_[id].empty(), .offsets = read(id)};
  if (upstream.exists && run_.one_in(3)) upstream.offsets.pop_back();  // a topic that this client may not see
  node_.step(id, [&](StepContext& step, Group& group) { adopt(step, group, upstream); });
  run_.count("adoptions");
  return Destination::local;
}

void Cluster::begin_release(const GroupId& id) {
  if (release_) return;
  node_.step(id, [&](StepContext& step, Group& group) {
    if (drain(step, group)) release_ = Release{id};
  });
}

void Cluster::unpin(const GroupId& id) {
  node_.step(id, [](StepContext& step, Group& group) {
    if (group.ownership.pinned_upstream && group.move.phase == Move::Phase::none) group.write_ownership(step, {});
  });
}

void Cluster::step(const GroupId& pending_offset) {
  if (pass_) return step_pass();
  if (release_) return step_release();
  node_.step(pending_offset, [&](StepContext& step, Group& group) {
    const MirrorMode mode{.write = mirror_};
    if (mirror_due(step, group, mode, std::chrono::seconds{5}) == MirrorDue::no) return;
    pass_ = Pass{pending_offset, mode, read(pending_offset)};
  });
}

void Cluster::step_release() {
  if (release_->stage == Release::Stage::durable) {
    run_.count("releases");
    return end_release();
  }
  node_.step(release_->group, [&](StepContext& step, Group& group) {
    if (release_->stage == Release::Stage::draining && (drained(group) || run_.one_in(4))) {
      freeze(group);
      release_->stage = Release::Stage::frozen;
    } else if (release_->stage == Release::Stage::frozen && step.now >= group.mirror.unconfirmed_write_until) {
      pass_ = Pass{group.id, {.resolve = true}, read(group.id)};
    }
  });
}

void Cluster::end_release() { node_.step(std::exchange(release_, std::nullopt)->group, end_move); }

void Cluster::step_pass() {
  Pass& pass = *pass_;
  switch (pass.stage) {
    case Pass::Stage::read:
      node_.step(pass.group, [&](StepContext& step, Group& group) {
        pass.plan = plan_mirror(step, group, pass.upstream, {{"t", {topic_id}}, {"u", {topic_id}}}, pass.mode);
      });
      if (run_.sabotage == Sabotage::mirror_early) return carry_out(pass);
      pass.stage = Pass::Stage::planned;
      return node_.when_durable(pass.group, [&pass] { pass.stage = Pass::Stage::durable; });
    case Pass::Stage::planned:
      return;
    case Pass::Stage::durable:
      return carry_out(pass);
    case Pass::Stage::carried_out:
      return finish(*std::exchange(pass_, std::nullopt));
  }
}

void Cluster::carry_out(Pass& pass) {
  auto& offsets = offsets_[pass.group];
  auto& [of_group_delete, of_rest] = pass.outcome;
  if (pass.plan.delete_group) of_group_delete = send([&offsets] { offsets.clear(); });
  const auto then = [&](const Offsets& topics, auto change) {
    if (topics.empty()) return;
    const auto earlier = of_rest ? of_rest : of_group_delete;
    const auto request = [topics, change] {
      for (const auto& topic : topics) {
        for (const Committed& one : topic.partitions) change(TopicPartition{topic.name, one.index}, one);
      }
    };
    const bool unknown = earlier && earlier->error == Error::request_timed_out;
    if (const auto failure = unknown ? earlier : send(request)) of_rest = failure;
  };
  then(pass.plan.deletes, [&offsets](const TopicPartition& key, const Committed&) { offsets.erase(key); });
  then(pass.plan.writes, [&offsets](const TopicPartition& key, const Committed& one) { offsets[key] = one; });
  if (pass.plan.delete_group) run_.count("mirrored group deletes");
  if (!pass.plan.deletes.empty()) run_.count("mirrored offset deletes");
  if (!pass.plan.writes.empty()) run_.count("mirrored writes");
  pass.stage = Pass::Stage::carried_out;
}

std::optional<MirrorFailure> Cluster::send(Node::Action request) {
  if (!run_.fault(4)) {
    request();
    return std::nullopt;
  }
  if (run_.one_in(2)) return MirrorFailure{Error::group_authorization_failed, "refused"};
  if (run_.one_in(2)) {
    late_writes_.emplace(node_.now() + std::chrono::seconds{run_.below(10)}, std::move(request));
    run_.count("stragglers");
  }
  return MirrorFailure{Error::request_timed_out, "no answer"};
}

void Cluster::finish(const Pass& pass) {
  bool more_to_do = false;
  node_.step(pass.group, [&](StepContext& step, Group& group) {
    finish_mirror(step, group, pass.plan, pass.outcome);
    more_to_do = group.mirror.removal_owed;
  });
  if (!pass.mode.resolve) return;
  if (pass.outcome.of_rest || pass.outcome.of_group_delete) return end_release();
  if (more_to_do) return;
  node_.step(pass.group, [](StepContext& step, Group& group) { release(step, group, Pin::yes); });
  release_->stage = Release::Stage::recorded;
  node_.when_durable(pass.group, [this] { release_->stage = Release::Stage::durable; });
}

void Cluster::land_late_writes(Instant until) {
  while (!late_writes_.empty() && late_writes_.begin()->first <= until) {
    late_writes_.extract(late_writes_.begin()).mapped()();
  }
}

// dogear relies on the requests of the process before it to land within two seconds of its start.
void Cluster::dogear_crashed() {
  pass_.reset();
  release_.reset();
  const Instant latest = node_.now() + std::chrono::seconds{2};
  for (auto& [time, request] : std::exchange(late_writes_, {})) {
    late_writes_.emplace(std::min(time, latest), std::move(request));
  }
}

}  // namespace dogear::simulation
