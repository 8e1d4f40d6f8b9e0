#include "proxy/groups/consumer/consumer_group.h"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/groups/common/sizes.h"

namespace dogear::groups {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

constexpr auto settings_interval = 5s;

// Each refusal is a line in the broker's audit log.
constexpr auto denied_settings_interval = 30min;

// While the group is held or a member is steered, so that partitions are soon given up, and soon read again.
constexpr std::chrono::milliseconds held_heartbeat_interval = 500ms;

int32_t epoch_after(int32_t epoch) { return epoch == std::numeric_limits<int32_t>::max() ? 1 : epoch + 1; }

const char* overdue(const ConsumerMember& member, Instant now) {
  if (member.session_deadline <= now) return "its session timed out";
  if (member.revoke_deadline <= now) return "it did not give up its partitions within the rebalance timeout";
  if (member.rejoin_deadline <= now) return "it did not rejoin in time";
  return member.sync_deadline <= now ? "it did not sync within the rebalance timeout" : nullptr;
}

}  // namespace

void ConsumerGroup::start_sessions(StepContext& step) {
  for (auto& [id, member] : members_) {
    restart_session(step, member);
    member.rejoin_deadline = member.sync_deadline = member.revoke_deadline = never;
    if (!member.assignment.revoking.empty() && !member.classic()) {
      member.revoke_deadline = deadline_in(step, member.about.rebalance_timeout);
    }
  }
}

bool ConsumerGroup::all_classic_members_support(const std::string& protocol) const {
  return classic_support_.of(protocol) == classic_members_;
}

ConsumerMember* ConsumerGroup::find(const MemberId& id) {
  const auto found = members_.find(id);
  return found == members_.end() ? nullptr : &found->second;
}

const ConsumerMember* ConsumerGroup::find(const MemberId& id) const {
  const auto found = members_.find(id);
  return found == members_.end() ? nullptr : &found->second;
}

ConsumerMember* ConsumerGroup::find(const InstanceId& instance) {
  const auto found = by_instance_.find(instance);
  return found == by_instance_.end() ? nullptr : find(found->second);
}

bool ConsumerGroup::has_room_for(const StepContext& step, const MemberId& id,
                                 const std::optional<InstanceId>& instance) const {
  return members_.size() < step.settings.max_consumers() || members_.contains(id) ||
         (instance && by_instance_.contains(*instance));
}

bool ConsumerGroup::can_store(const MemberId& id, const storage::ConsumerMemberRecord& about,
                              const MetadataSnapshot& snapshot) const {
  const auto same_instance = about.instance ? by_instance_.find(*about.instance) : by_instance_.end();
  const Member* earlier = find(same_instance != by_instance_.end() ? same_instance->second : id);
  const size_t before = earlier != nullptr ? key_bytes(earlier->id) + bytes_of(earlier->about) : 0;
  const size_t after = key_bytes(id) + bytes_of(about);
  const size_t learnt = subscriptions_.growth(snapshot);
  return may_grow(before, after, max_member_bytes) && learnt <= max_repeated_id_bytes &&
         may_grow(bytes(), bytes() - before + after + learnt, max_consumer_group_bytes);
}

std::expected<ConsumerMember*, Error> ConsumerGroup::identify(const MemberId& id,
                                                              const std::optional<InstanceId>& instance) {
  Member* member = instance ? find(*instance) : find(id);
  if (member == nullptr) return std::unexpected(Error::unknown_member_id);
  if (member->id != id) return std::unexpected(Error::fenced_instance_id);
  return member;
}

MetadataQuery ConsumerGroup::query(const StepContext& step, const MemberId& id,
                                   const storage::ConsumerMemberRecord& about) const {
  // A new member reads the group's settings, except in a large group, where many join at once and would all read the
  // same.
  const bool is_new = !members_.contains(id) && members_.size() < 100;
  MetadataQuery query{.settings =
                          about.classic() == nullptr && (step.now >= settings_due_ || (is_new && !settings_denied_))};
  subscriptions_.add_to_query(step.now, id, about, query);
  return query;
}

ConsumerMember& ConsumerGroup::enrol(StepContext& step, const MemberId& id, const std::optional<InstanceId>& instance) {
  Member* earlier = instance ? find(*instance) : nullptr;
  if (earlier == nullptr) return member_for(id);

  Member successor{id, earlier->about, earlier->target, earlier->assignment};
  successor.assignment.epoch = successor.assignment.previous_epoch = 0;
  note(step, fmt::format("member {} takes the place of {}", quoted_start(id.text), quoted_start(earlier->id.text)));
  write_tombstones(step, earlier->id);
  const bool drained = earlier->drained;
  forget(*earlier);
  if (Member* namesake = find(id)) {
    remove(step, *namesake, "a static member has taken its id");
    write_epoch(step, epoch_after(epoch_));
  }
  restore(step, successor);
  find(id)->drained = drained;
  return *find(id);
}

void ConsumerGroup::update(StepContext& step, Member& member, storage::ConsumerMemberRecord about,
                           const MetadataSnapshot& snapshot, Admission admission) {
  if (snapshot.settings) settings_ = *snapshot.settings;
  if (snapshot.settings || snapshot.settings_denied) {
    settings_denied_ = snapshot.settings_denied;
    settings_due_ = snapshot.asked + (settings_denied_ ? denied_settings_interval : settings_interval);
  }

  const bool is_new = member.assignment == CurrentAssignment{};
  const std::string_view assignor = assignor_name(step.settings);
  const bool resubscribed = about.topics != member.about.topics || about.regex != member.about.regex;
  if (about != member.about) write_about(step, member, std::move(about));
  if (resubscribed) subscriptions_.forget_unused_regexes(step);
  replace_guessed_ids(step, snapshot);
  bool topics_changed = subscriptions_.learn_topics(step, snapshot);
  topics_changed |= subscriptions_.learn_matches(step, member.id, snapshot);

  const bool stays = admission == Admission::in_this_epoch;
  const bool votes_anew = stays && members_.size() == 1;  // those who had voted have all left their seats
  if (resubscribed && !stays) {
    advance_epoch(
        step, fmt::format("member {} {}", quoted_start(member.id.text), is_new ? "joined" : "changed its subscription"),
        &member);
  } else if (topics_changed || (!votes_anew && assignor != assignor_name(step.settings))) {
    advance_epoch(step, topics_changed ? "its topics changed" : "its members prefer another assignor");
  }
}

void ConsumerGroup::configure(StepContext& step, const GroupSettings& settings) {
  const bool first = settings_due_ == Instant{};
  settings_ = settings;
  own_reading_due_ = step.now + settings_interval - 1s;
  settings_due_ = std::max(settings_due_, step.now + 3 * settings_interval);
  if (!first) return;
  for (auto& [id, member] : members_) restart_session(step, member);
}

void ConsumerGroup::note_unread_settings(const StepContext& step, Error error) {
  own_reading_due_ = step.now + (error == Error::group_authorization_failed ? denied_settings_interval
                                 : error == Error::request_timed_out        ? settings_interval
                                                                            : 1min);
}

void ConsumerGroup::restart_session(const StepContext& step, Member& member) {
  auto session = settings_.session_timeout.value_or(step.settings.consumer_session_timeout);
  if (member.classic()) session = member.about.classic()->session_timeout;
  member.session_deadline = deadline_in(step, session);
}

void ConsumerGroup::remove(StepContext& step, Member& member, std::string_view reason, GroupEvent::Role role) {
  step.effects.events.push_back(
      {id_, fmt::format("removed member {}: {}", quoted_start(member.id.text), reason), role, member.participant()});
  write_tombstones(step, member.id);
  forget(member);
}

bool ConsumerGroup::depart(StepContext& step, Member& member, std::string_view reason, GroupEvent::Role role,
                           const KeepsSeat& keeps_seat) {
  if (!keeps_seat(member)) {
    remove(step, member, reason, role);
    return true;
  }
  remove(step, member, fmt::format("{}, without a rebalance", reason), GroupEvent::Role::steering);
  if (members_.empty()) write_epoch(step, epoch_);  // for the time at which it became empty
  return false;
}

void ConsumerGroup::advance_epoch(StepContext& step, std::string_view reason, const Member* cause) {
  write_epoch(step, epoch_after(epoch_));
  subscriptions_.forget_unused_regexes(step);
  if (!members_.empty()) {
    return step.effects.events.push_back({id_, fmt::format("rebalancing in epoch {}: {}", epoch_, reason),
                                          GroupEvent::Role::cause,
                                          cause != nullptr ? std::optional{cause->participant()} : std::nullopt});
  }
  write_target_epoch(step, {epoch_});
  subscriptions_.forget_unused(step, [](const Uuid&) { return false; });
  note(step, fmt::format("empty in epoch {}", epoch_));
}

void ConsumerGroup::leave_temporarily(StepContext& step, Member& member) {
  CurrentAssignment assignment = member.assignment;
  assignment.epoch = ConsumerGroupHeartbeatRequest::leaving_for_a_while;
  assignment.revoking.clear();
  for (auto& [one, epoch] : assignment.assigned) epoch = 0;
  write_assignment(step, member, std::move(assignment));
  member.revoke_deadline = never;
}

bool ConsumerGroup::remove_overdue(StepContext& step, const KeepsSeat& keeps_seat) {
  bool needs_rebalance = false;
  wake_ = never;
  for (auto next = members_.begin(); next != members_.end();) {
    Member& member = (next++)->second;
    if (const char* reason = overdue(member, step.now)) {
      // One that is alive and stuck is not about to be replaced.
      const bool has_gone = member.session_deadline <= step.now;
      needs_rebalance |= depart(step, member, reason, GroupEvent::Role::expulsion,
                                [&](const Member& leaver) { return has_gone && keeps_seat(leaver); });
    } else {
      wake_ = std::min(
          {wake_, member.session_deadline, member.revoke_deadline, member.rejoin_deadline, member.sync_deadline});
    }
  }
  return needs_rebalance;
}

Instant ConsumerGroup::deadline_in(const StepContext& step, std::chrono::milliseconds delay) {
  wake_ = std::min(wake_, step.now + delay);
  return step.now + delay;
}

void ConsumerGroup::revoke_all() {
  for (auto& [id, member] : members_) member.must_revoke_all = !member.assignment.assigned.empty();
}

bool ConsumerGroup::owns_nothing() const {
  return std::ranges::all_of(members_, [](const auto& one) {
    const CurrentAssignment& assignment = one.second.assignment;
    return assignment.epoch < 0 || (assignment.assigned.empty() && assignment.revoking.empty());
  });
}

std::chrono::milliseconds ConsumerGroup::heartbeat_interval(const StepContext& step, bool expects_change) const {
  const auto interval = settings_.heartbeat_interval.value_or(step.settings.consumer_heartbeat_interval);
  return held_ || expects_change ? std::min(interval, held_heartbeat_interval) : interval;
}

bool ConsumerGroup::is_reconciled(const Member& member) const {
  const CurrentAssignment& assignment = member.assignment;
  if (member.must_revoke_all || assignment.state != CurrentAssignment::State::stable ||
      assignment.epoch != target_.epoch)
    return false;
  if (held_) return assignment.assigned.empty();
  auto next = assignment.assigned.begin();
  const auto is_in_place = [&](const Partition& one) {
    if (std::ranges::binary_search(member.withheld, one)) return true;
    if (next == assignment.assigned.end() || next->first != one) return false;
    ++next;
    return true;
  };
  return std::ranges::all_of(member.target, is_in_place) && next == assignment.assigned.end();
}

std::string_view ConsumerGroup::state_name() const {
  if (members_.empty()) return "Empty";
  if (epoch_ != target_.epoch) return "Assigning";
  const bool stable = std::ranges::all_of(members_, [&](const auto& one) { return is_reconciled(one.second); });
  return stable ? "Stable" : "Reconciling";
}

std::string_view ConsumerGroup::assignor_name(const Settings& settings) const {
  if (assignor_votes_.empty()) return settings.default_assignor();
  const auto votes = [&](std::string_view name) {
    const auto found = assignor_votes_.find(std::string(name));
    return found == assignor_votes_.end() ? 0 : found->second;
  };
  return votes(range_assignor) > votes(uniform_assignor) ? range_assignor : uniform_assignor;
}

ConsumerGroupDescribeResponse::Group ConsumerGroup::describe(const Settings& settings) const {
  const auto named = [&](Partitions partitions) {
    ConsumerGroupDescribeResponse::Assignment assignment;
    std::ranges::sort(partitions);
    for (TopicPartitions& topic : by_topic(partitions)) {
      const std::string* name = subscriptions_.name_of(topic.topic);
      if (name != nullptr) assignment.topics.push_back({topic.topic, *name, std::move(topic.partitions)});
    }
    return assignment;
  };
  ConsumerGroupDescribeResponse::Group group{.id = id_,
                                             .state = std::string(state_name()),
                                             .epoch = epoch_,
                                             .assignment_epoch = target_.epoch,
                                             .assignor = std::string(assignor_name(settings))};
  for (const auto& [id, member] : members_) {
    const storage::ConsumerMemberRecord& about = member.about;
    Partitions held = partitions_of(member.assignment.assigned);
    std::ranges::copy(partitions_of(member.assignment.revoking), std::back_inserter(held));
    group.members.push_back({id, about.instance, about.rack, member.assignment.epoch, about.client_id,
                             about.client_host, about.topics, about.regex, named(std::move(held)), named(member.target),
                             static_cast<int8_t>(member.classic() ? 0 : 1)});
  }
  return group;
}

}  // namespace dogear::groups
