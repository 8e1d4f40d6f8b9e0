// The part of Run that waits for the service to come to rest, and judges one that does not.
#include <fmt/format.h>

#include "protocol/text.h"
#include "proxy/verify/run.h"

namespace dogear::verify {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

namespace {

// A killed producer's transaction, and with it the group, may stay open for its timeout, which is a minute by default.
constexpr auto transaction_time = 75s;
// Commits that stop one short of the end in every partition are a clear sign of a bug, so they need a shorter wait.
constexpr auto one_short_time = 8s;
constexpr int max_extra_feeds = 10;

}  // namespace

milliseconds Run::patience() const {
  const milliseconds usual =
      std::max(step_ == 0 ? 2 * options.patience : options.patience, 3 * baseline_.commit_interval);
  const bool may_be_blocked =
      group.commits_in_transactions && killed_ != Clock::time_point{} && Clock::now() < killed_ + transaction_time;
  return may_be_blocked ? std::max<milliseconds>(usual, transaction_time) : usual;
}

// False once nothing has moved for too long.
bool Run::wait_for_progress(const Condition& is_over) {
  const auto progress = [&] { return std::pair{inputs_done(), oracles_.inputs_committed()}; };
  while (true) {
    const auto before = progress();
    const bool is_one_short = oracles_.is_one_short_everywhere() && (!effects_ || inputs_done() == inputs());
    if (!wait(is_one_short ? std::max<milliseconds>(one_short_time, 2 * baseline_.commit_interval) : patience(),
              Feeding::none, [&] { return is_over() || progress() != before; }))
      return false;
    if (is_over()) return true;
  }
}

void Run::wait_for_members(Feeding feeding) {
  const auto wanted = [&] { return baseline_.members_per_copy * copies_.size(); };
  group.describe();
  if (wanted() == 0 ||
      wait(2 * patience(), feeding, [&] { return group.is_stable && group.members.size() >= wanted(); }))
    return;
  throw Broken(Promise::makes_progress,
               fmt::format("after {} s the group {} {} members, and not {}{}", 2 * patience() / 1s,
                           group.is_stable ? "has" : "is still rebalancing, with", group.members.size(), wanted(),
                           copies_.size() > 1 ? " (a group.instance.id must have {instance} in it)" : ""));
}

void Run::wait_for_rest(Until until) {
  const auto is_at_rest = [&] {
    return inputs_done() == inputs() && (until == Until::effects || !oracles_.first_uncommitted());
  };
  for (int feeds = 0;; ++feeds) {
    const size_t disruptions = group.disruptions;
    const auto is_disrupted = [&] {
      return group.disruptions != disruptions && feeds < max_extra_feeds && (until == Until::commits || !effects_);
    };
    feed_every_partition();
    if (!wait_for_progress([&] { return is_at_rest() || is_disrupted(); })) fail_to_rest();
    if (is_at_rest()) return;
    wait_for_members(Feeding::none);
    wait(500ms, Feeding::none);
  }
}

void Run::settle(Until until) {
  wait_for_members(Feeding::none);
  wait_for_rest(baseline_.commits_on_a_timer() ? until : Until::commits);
  if (options.exactly_once) catch_up_on_effects();
}

void Run::catch_up_on_effects() {
  effects_->mark();
  marked_for_.reset();
  if (!wait(patience(), Feeding::none, [&] { return effects_->has_reached_mark(); }))
    throw std::runtime_error("the effects cannot be read to their end, as when a transaction stays open");
}

void Run::fail_to_rest() {
  const std::optional<Place> uncommitted = oracles_.first_uncommitted();
  const std::optional<Place> undone = effects_ ? oracles_.first_without_effect(effects_->counts()) : uncommitted;
  if (uncommitted && (oracles_.is_one_short_everywhere() || !undone)) {
    throw Broken(Promise::commits_reach_end,
                 fmt::format("at rest its offset in partition {} is {}, and the end is {}, so every restart repeats {}",
                             uncommitted->partition, uncommitted->offset, oracles_.end_of(uncommitted->partition),
                             oracles_.is_one_short_everywhere() ? "a record" : "records"),
                 uncommitted);
  }
  throw Broken(
      Promise::makes_progress,
      fmt::format("for {} s it has made no progress, though the record at offset {} of partition {} {}",
                  patience() / 1s, undone->offset, undone->partition, effects_ ? "has no effect" : "is not committed"),
      undone);
}

// Without a fault, a missing effect is more likely a matter of the options than a loss.
void Run::check_first_effects() {
  if (!effects_) return;
  wait(1s, Feeding::none, [&] { return inputs_done() == inputs(); });
  catch_up_on_effects();
  // A service that commits too early may still be at work.
  for (size_t done = 0; done != inputs() && wait(done == 0 ? options.patience / 3 : options.patience, Feeding::none,
                                                 [&] { return inputs_done() > done; });)
    done = inputs_done();
  if (inputs_done() == 0) throw std::runtime_error("it commits, but no effect can be found: " + effects_->hint());
  if (const std::optional<Place> missing = oracles_.first_without_effect(effects_->counts())) {
    if (missing->input == 0 && inputs() - inputs_done() == early_inputs_)
      throw Broken(Promise::nothing_lost, "it skipped all records that were waiting when it started", missing);
    throw std::runtime_error(
        fmt::format("without any fault, {} of {} inputs have no effect, the first at offset {} of partition {}; either "
                    "it loses them, or it needs "
                    "input that it does not filter out, from --value or --sample",
                    inputs() - inputs_done(), inputs(), missing->offset, missing->partition));
  }
}

void Run::calibrate() {
  const auto is_committed = [&] { return !oracles_.first_uncommitted(); };
  const auto has_begun = [&] { return inputs_done() > 0 || oracles_.inputs_committed() > 0; };
  start_copy();
  feed_every_partition();
  // A service that seeks to the end does nothing until more comes.
  wait(patience(), Feeding::none, [&] { return has_begun() || (group.is_stable && !group.members.empty()); });
  if (!wait(3s, Feeding::none, has_begun)) {
    early_inputs_ = inputs();
    feed_every_partition();
  }
  if (!wait_for_progress(is_committed) && oracles_.inputs_committed() == 0) {
    if (!group.other_topics.empty())
      throw std::runtime_error("it commits topic " + protocol::quoted(*group.other_topics.begin()) +
                               ", and not the input topic");
    if (inputs_done() > 0) throw std::runtime_error("it has effects, and never commits an offset in this group");
    throw std::runtime_error(
        group.members.empty()
            ? "nobody has joined the group or committed in it; does the service use {bootstrap}, and this --group?"
            : "it has joined, and commits nothing; does it read the input topic, and can it parse the input?");
  }
  if (!is_committed() && effects_ && !oracles_.is_one_short_everywhere()) check_first_effects();
  if (!is_committed()) fail_to_rest();
  check_first_effects();

  // Times are measured on a second round, since the first included the service's start.
  const size_t before = inputs();
  const Clock::time_point fed = Clock::now();
  const auto elapsed = [&] { return std::chrono::duration_cast<milliseconds>(Clock::now() - fed); };
  feed_every_partition();
  wait_for_progress([&] { return inputs_done() == inputs() || is_committed(); });
  const milliseconds until_done = elapsed();
  if (!wait_for_progress(is_committed)) fail_to_rest();
  baseline_.commit_interval = elapsed();
  check_first_effects();
  baseline_.time_per_record = (effects_ && baseline_.commit_interval > until_done ? until_done : elapsed()) /
                              static_cast<int64_t>(inputs() - before);

  group.describe();
  baseline_.members_per_copy = group.members.size();
  baseline_.is_classic = group.is_classic;
  if (effects_) baseline_.effects_per_input = std::ranges::min(std::span(effects_->counts()).first(inputs()));
}

}  // namespace dogear::verify
