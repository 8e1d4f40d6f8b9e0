#include "proxy/verify/steps.h"

#include <fmt/core.h>

namespace dogear::verify {

namespace json = boost::json;
using namespace std::chrono_literals;
using Feeding = Run::Feeding;

namespace {

constexpr auto default_auto_commit = 5s;  // which may be on beside the service's own commits
constexpr auto heartbeat_time = 4s;       // for a member to hear of a rebalance

json::object on_write(const Run& run, json::object rule) {
  rule.insert({{"api", "Produce"}, {"topic", *run.options.output_topic}});
  return rule;
}

// The request with the offsets.
json::object on_commit(const Run& run, json::object rule) {
  rule.insert(
      {{"api", run.group.commits_in_transactions ? "TxnOffsetCommit" : "OffsetCommit"}, {"group", run.options.group}});
  return rule;
}

// The request that makes the offsets final: EndTxn in a transaction, and otherwise the commit itself.
json::object on_decision(const Run& run, json::object rule) {
  if (!run.group.commits_in_transactions) return on_commit(run, std::move(rule));
  rule["api"] = "EndTxn";
  return rule;
}

void rebalance(Run& run) { run.instance.call_on_group("POST", "/rebalance"); }

// Many bugs show only while the service has records that it has fetched and not finished.
void build_backlog(Run& run) { run.wait(400ms, Feeding::backlog); }

// The usual input favours the first partitions, which would leave the copy that has the others idle.
void build_backlog_for_each_copy(Run& run) { run.wait(400ms, Feeding::even_backlog); }

void restart_after(Run& run, const json::object& rule, Run::Held held, Feeding feeding) {
  run.fire_and_freeze(rule, feeding);
  const size_t copies = run.kill_copies();
  const size_t commits = run.group.commit_requests;
  run.remove_rule(held);
  if (held == Run::Held::apply) run.wait(1s, Feeding::none, [&] { return run.group.commit_requests > commits; });
  run.wait_for_suspected_losses();
  run.evict_all();
  while (run.copies() < copies) run.start_copy();
}

void stall_write(Run& run) {
  run.fire(on_write(run, {{"hold", true}}));
  run.feed_every_partition();
  run.wait(std::max<std::chrono::milliseconds>(default_auto_commit, run.baseline().commit_interval) + 1500ms,
           Feeding::none);
  run.wait_for_suspected_losses();
  run.remove_rule();
}

// Clients do not repeat this one by themselves, and it does not say that the record is bad.
void fail_write(Run& run) { run.fire(on_write(run, {{"error", "UNKNOWN_SERVER_ERROR"}, {"times", 1}})); }

void lose_write_reply(Run& run) { run.fire(on_write(run, {{"drop_reply", true}, {"times", 1}})); }

void kill_at_write(Run& run) { restart_after(run, on_write(run, {{"hold", true}}), Run::Held::drop, Feeding::steady); }

void fail_commit(Run& run) {
  build_backlog(run);
  const char* error = run.group.commits_in_transactions ? "ILLEGAL_GENERATION"
                      : run.group.is_classic            ? "REBALANCE_IN_PROGRESS"
                                                        : "STALE_MEMBER_EPOCH";
  run.fire(on_commit(run, {{"error", run.group.members.empty() ? "REQUEST_TIMED_OUT" : error}, {"times", 1}}),
           Feeding::backlog);
}

void lose_commit_reply(Run& run) { run.fire(on_decision(run, {{"drop_reply", true}, {"times", 1}})); }

// A service that also commits outside its transactions is most at risk there.
void kill_before_commit(Run& run) {
  json::object rule = on_commit(run, {{"hold", true}});
  if (run.group.commits_plainly) rule["api"] = "OffsetCommit";
  restart_after(run, rule, Run::Held::drop, Feeding::steady);
}

// A commit may run ahead of the work only now and then, so this is repeated. It gets more time where no write can be
// stalled, since nothing else shows that bug there.
void kill_after_commit(Run& run) {
  constexpr int most_kills = 6;
  const int fewest_kills = run.baseline().commits_on_a_timer() ? 1 : 3;
  const auto deadline = Run::Clock::now() + (run.options.output_topic ? 5s : 20s);
  for (int kills = 0; kills < fewest_kills || (kills < most_kills && Run::Clock::now() < deadline); ++kills) {
    run.wait_for_members(Feeding::none);
    // Records that are worked on side by side can overtake each other only within a partition.
    run.wait(1s, Feeding::backlog_in_one_partition);
    restart_after(run, on_decision(run, {{"hold", true}}), Run::Held::apply, Feeding::backlog_in_one_partition);
  }
}

void rebalance_at_work(Run& run) {
  build_backlog(run);
  rebalance(run);
  run.wait_for_members(Feeding::backlog);
}

void rebalance_at_write(Run& run) {
  run.fire(on_write(run, {{"hold", true}}));
  run.feed_every_partition();
  rebalance(run);
  run.wait(heartbeat_time, Feeding::none);
  run.wait_for_suspected_losses();
  run.remove_rule();
}

// The first copy must commit again after the second has.
void scale_out(Run& run) {
  run.start_copy();
  run.wait_for_members(Feeding::backlog);
  run.settle(Run::Until::commits);
  if (!run.baseline().commits_on_a_timer()) run.settle(Run::Until::commits);
}

void scale_in(Run& run) {
  if (run.copies() == 1) {
    run.start_copy();
    run.settle();
  }
  build_backlog_for_each_copy(run);
  run.stop_copy();
}

void evict_one(Run& run) {
  build_backlog_for_each_copy(run);
  run.wait_for_members(Feeding::steady);
  run.instance.evict(run.group.members.at(run.choose(run.group.members.size())));
  run.wait_for_members(Feeding::backlog);
}

constexpr std::string_view commits_first = "It commits a record's offset before it has finished with the record.";
constexpr std::string_view commits_unflushed =
    "It commits before its write has been acknowledged. Wait for the producer first.";
constexpr std::string_view commits_on_revoke =
    "When it loses partitions or stops, it commits the positions of records that it has fetched and not finished.";

using enum Step::Needs;

constexpr auto steps = std::to_array<Step>({
    {"stall-write", "a write stalls for longer than the commit interval", output_topic, stall_write, commits_unflushed},
    {"fail-write", "a write fails", output_topic, fail_write,
     "It takes a failed write for done. Check each record's delivery: flush() returns after a failure too."},
    {"lose-write-reply", "a write's reply is lost", output_topic, lose_write_reply, commits_unflushed},
    {"kill-at-write", "it is killed while it writes", output_topic, kill_at_write, commits_unflushed},
    {"fail-commit", "a commit fails", nothing, fail_commit,
     "After a failed commit or transaction it carries on without going back to the records in it."},
    {"lose-commit-reply", "a commit's reply is lost", nothing, lose_commit_reply, commits_first},
    {"kill-before-commit", "it is killed as it commits, and the commit is lost", nothing, kill_before_commit,
     commits_first},
    {"kill-after-commit", "it is killed as it commits, and the commit arrives", effects, kill_after_commit,
     commits_first},
    {"rebalance", "the group rebalances", members, rebalance_at_work, commits_on_revoke},
    {"rebalance-at-write", "the group rebalances while a write stalls", output_topic, rebalance_at_write,
     commits_unflushed},
    {"scale-out", "a second copy joins", members, scale_out, commits_on_revoke},
    {"scale-in", "a copy is stopped", members, scale_in, commits_on_revoke},
    {"evict", "a member loses its session", members, evict_one, commits_on_revoke},
});

}  // namespace

std::span<const Step> all_steps() { return steps; }

std::vector<const Step*> shuffled_steps(uint64_t seed) {
  std::vector<const Step*> order;
  // By hand, since std::shuffle differs between libraries, and a seed must always give the same order.
  std::mt19937_64 random(seed);
  for (const Step& step : steps)
    order.insert(order.begin() + static_cast<ptrdiff_t>(random() % (order.size() + 1)), &step);
  const auto out = std::ranges::find(order, "scale-out", &Step::name);
  const auto in = std::ranges::find(order, "scale-in", &Step::name);
  if (in < out) std::iter_swap(in, out);
  return order;
}

std::string likely_cause(Promise promise, const Step* step, const Run::Baseline& baseline) {
  const std::string_view name = step != nullptr ? step->name : "";
  switch (promise) {
    case Promise::nothing_lost:
      if (baseline.commits_on_a_timer() && name != "fail-write") {
        return fmt::format(
            "It commits on a timer, as enable.auto.commit does, while records are still with a worker or in "
            "the producer's buffer. librdkafka counts a record as done once poll returns it, unless "
            "enable.auto.offset.store is off{}.",
            baseline.is_classic ? "" : "; with group.protocol=consumer, Java's auto-commit can do so too");
      }
      return std::string(step != nullptr ? step->cause_of_loss : commits_first);
    case Promise::commits_within_log:
      return "It adds too much to an offset, or commits one partition's offset for another. A commit names the last "
             "record's offset + 1.";
    case Promise::commits_go_forwards:
      return "It keeps the offsets of partitions that it has lost, and commits them again. Forget them when they are "
             "revoked.";
    case Promise::commits_reach_end:
      return "It commits the last record's offset, and not the next one; or it commits only after so many records, and "
             "not when it is idle.";
    case Promise::nothing_twice:
      if (name.contains("write") && !name.starts_with("kill"))
        return "It writes again without idempotence, or outside a transaction.";
      return "Its effects and its offsets are not stored as one: the offsets are outside the transaction, or the "
             "effect is not idempotent.";
    case Promise::lives:
      return "It does not catch the error that this fault raises. If it exits on purpose, to be restarted, add "
             "--may-exit.";
    case Promise::makes_progress:
      return "It is stuck, or a thread of it has died, or it has not resumed partitions that it had paused. If it is "
             "only slow, raise --patience.";
  }
  std::unreachable();
}

}  // namespace dogear::verify
