#include "proxy/groups/consumer/consumer_group.h"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/groups/sizes.h"

namespace dogear::groups {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

constexpr auto settings_interval = 5s;

// Each refusal is a line in the broker's audit log.
constexpr auto denied_settings_interval = 30min;

// While the group is held, so that it is soon drained, and soon on its way again.
constexpr std::chrono::milliseconds held_heartbeat_interval = 500ms;

int32_t epoch_after(int32_t epoch) { return epoch == std::numeric_limits<int32_t>::max() ? 1 : epoch + 1; }

const char* overdue(const ConsumerMember& member, Instant now) {
  if (member.session_deadline <= now) return "its session timed out";
  if (member.revoke_deadline <= now) return "it did not give up its partitions within the rebalance timeout";
  if (member.rejoin_deadline <= now) return "it did not rejoin in time";
  return member.sync_deadline <= now ? "it did not sync within the rebalance timeout" : nullptr;
}

}  // namespace

void ConsumerGroup::start_sessions(Turn& turn) {
  for (auto& [id, member] : members_) {
    restart_session(turn, member);
    member.rejoin_deadline = member.sync_deadline = member.revoke_deadline = never;
    if (!member.standing.revoking.empty() && !member.classic()) {
      member.revoke_deadline = deadline_in(turn, member.about.rebalance_timeout);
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

bool ConsumerGroup::has_room_for(const Turn& turn, const MemberId& id,
                                 const std::optional<InstanceId>& instance) const {
  return members_.size() < turn.settings.most_consumers() || members_.contains(id) ||
         (instance && by_instance_.contains(*instance));
}

bool ConsumerGroup::can_store(const MemberId& id, const storage::ConsumerMemberRecord& about,
                              const Findings& findings) const {
  const auto holder = about.instance ? by_instance_.find(*about.instance) : by_instance_.end();
  const Member* earlier = find(holder != by_instance_.end() ? holder->second : id);
  const size_t before = earlier != nullptr ? key_bytes(earlier->id) + bytes_of(earlier->about) : 0;
  const size_t after = key_bytes(id) + bytes_of(about);
  const size_t learnt = subscriptions_.growth(findings);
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

Questions ConsumerGroup::questions(const Turn& turn, const MemberId& id,
                                   const storage::ConsumerMemberRecord& about) const {
  const bool is_new = !members_.contains(id);
  Questions questions{.settings =
                          about.classic() == nullptr && (turn.now >= settings_due_ || (is_new && !settings_denied_))};
  subscriptions_.add_questions(turn.now, id, about, questions);
  return questions;
}

ConsumerMember& ConsumerGroup::enrol(Turn& turn, const MemberId& id, const std::optional<InstanceId>& instance) {
  Member* earlier = instance ? find(*instance) : nullptr;
  if (earlier == nullptr) return member_for(id);

  Member successor{id, earlier->about, earlier->target, earlier->standing};
  successor.standing.epoch = successor.standing.previous_epoch = 0;
  note(turn, fmt::format("member {} takes the place of {}", quoted_start(id.text), quoted_start(earlier->id.text)));
  write_tombstones(turn, earlier->id);
  forget(*earlier);
  if (Member* namesake = find(id)) {
    remove(turn, *namesake, "a static member has taken its id");
    write_epoch(turn, epoch_after(epoch_));
  }
  restore(turn, successor);
  return *find(id);
}

void ConsumerGroup::update(Turn& turn, Member& member, storage::ConsumerMemberRecord about, const Findings& findings) {
  if (findings.settings) settings_ = *findings.settings;
  if (findings.settings || findings.settings_denied) {
    settings_denied_ = findings.settings_denied;
    settings_due_ = findings.asked + (settings_denied_ ? denied_settings_interval : settings_interval);
  }

  const bool is_new = member.standing == Standing{};
  const std::string_view assignor = assignor_name(turn.settings);
  const bool resubscribed = about.topics != member.about.topics || about.regex != member.about.regex;
  if (about != member.about) write_about(turn, member, std::move(about));
  if (resubscribed) subscriptions_.forget_unused_regexes(turn);
  replace_guessed_ids(turn, findings);
  bool topics_changed = subscriptions_.learn_topics(turn, findings);
  topics_changed |= subscriptions_.learn_matches(turn, member.id, findings);

  if (resubscribed) {
    advance_epoch(
        turn, fmt::format("member {} {}", quoted_start(member.id.text), is_new ? "joined" : "changed its subscription"),
        &member);
  } else if (topics_changed || assignor != assignor_name(turn.settings)) {
    advance_epoch(turn, topics_changed ? "its topics changed" : "its members prefer another assignor");
  }
}

void ConsumerGroup::configure(Turn& turn, const GroupSettings& settings) {
  const bool first = settings_due_ == Instant{};
  settings_ = settings;
  if (!first) return;
  settings_due_ = turn.now;
  for (auto& [id, member] : members_) restart_session(turn, member);
}

void ConsumerGroup::restart_session(const Turn& turn, Member& member) {
  auto session = settings_.session_timeout.value_or(turn.settings.consumer_session_timeout);
  if (member.classic()) session = member.about.classic()->session_timeout;
  member.session_deadline = deadline_in(turn, session);
}

void ConsumerGroup::remove(Turn& turn, Member& member, std::string_view reason, Note::Role role) {
  turn.effects.notes.push_back(
      {id_, fmt::format("removed member {}: {}", quoted_start(member.id.text), reason), role, member.participant()});
  write_tombstones(turn, member.id);
  forget(member);
}

void ConsumerGroup::advance_epoch(Turn& turn, std::string_view reason, const Member* cause) {
  write_epoch(turn, epoch_after(epoch_));
  subscriptions_.forget_unused_regexes(turn);
  if (!members_.empty()) {
    return turn.effects.notes.push_back({id_, fmt::format("rebalancing in epoch {}: {}", epoch_, reason),
                                         Note::Role::cause,
                                         cause != nullptr ? std::optional{cause->participant()} : std::nullopt});
  }
  write_target_epoch(turn, {epoch_});
  subscriptions_.forget_unused(turn, [](const Uuid&) { return false; });
  note(turn, fmt::format("empty in epoch {}", epoch_));
}

void ConsumerGroup::step_away(Turn& turn, Member& member) {
  Standing standing = member.standing;
  standing.epoch = ConsumerGroupHeartbeatRequest::leaving_for_a_while;
  standing.revoking.clear();
  for (auto& [one, epoch] : standing.assigned) epoch = 0;
  write_standing(turn, member, std::move(standing));
  member.revoke_deadline = never;
}

bool ConsumerGroup::remove_overdue(Turn& turn) {
  const size_t before = members_.size();
  wake_ = never;
  for (auto next = members_.begin(); next != members_.end();) {
    Member& member = (next++)->second;
    if (const char* reason = overdue(member, turn.now)) {
      remove(turn, member, reason, Note::Role::expulsion);
    } else {
      wake_ = std::min(
          {wake_, member.session_deadline, member.revoke_deadline, member.rejoin_deadline, member.sync_deadline});
    }
  }
  return members_.size() < before;
}

Instant ConsumerGroup::deadline_in(const Turn& turn, std::chrono::milliseconds delay) {
  wake_ = std::min(wake_, turn.now + delay);
  return turn.now + delay;
}

void ConsumerGroup::take_back_all() {
  for (auto& [id, member] : members_) member.must_let_go = !member.standing.assigned.empty();
}

bool ConsumerGroup::owns_nothing() const {
  return std::ranges::all_of(members_, [](const auto& one) {
    const Standing& standing = one.second.standing;
    return standing.epoch < 0 || (standing.assigned.empty() && standing.revoking.empty());
  });
}

std::chrono::milliseconds ConsumerGroup::heartbeat_interval(const Turn& turn) const {
  const auto interval = settings_.heartbeat_interval.value_or(turn.settings.consumer_heartbeat_interval);
  return held_ ? std::min(interval, held_heartbeat_interval) : interval;
}

bool ConsumerGroup::is_reconciled(const Member& member) const {
  return !member.must_let_go && member.standing.state == Standing::State::stable &&
         member.standing.epoch == target_.epoch &&
         (held_ ? member.standing.assigned.empty()
                : std::ranges::equal(member.standing.assigned, member.target, {}, &Holdings::value_type::first));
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
    Partitions held = partitions_of(member.standing.assigned);
    std::ranges::copy(partitions_of(member.standing.revoking), std::back_inserter(held));
    group.members.push_back({id, about.instance, about.rack, member.standing.epoch, about.client_id, about.client_host,
                             about.topics, about.regex, named(std::move(held)), named(member.target),
                             static_cast<int8_t>(member.classic() ? 0 : 1)});
  }
  return group;
}

}  // namespace dogear::groups
