#include "tests/simulation/world/operator.h"

#include <spdlog/spdlog.h>

namespace dogear::simulation {

using namespace coordinator;

namespace {

enum class Outcome { done, refused, unknown };

Outcome attempt(const Application& application, Deployment& deployment, std::string_view what,
                const std::function<std::string(const Job&)>& operation) {
  spdlog::info("{}: an operator asks for {}", application.id.text, what);
  std::string result;
  Outcome outcome = Outcome::done;
  try {
    if (const auto thrown = deployment.call(application.id, [&](const Job& job) { result = operation(job); }))
      std::rethrow_exception(thrown);
  } catch (const std::runtime_error& error) {
    const auto* refusal = dynamic_cast<const Refusal*>(&error);
    outcome = refusal != nullptr && refusal->kind != Refusal::unavailable ? Outcome::refused : Outcome::unknown;
    result = error.what();
  }
  spdlog::info("{}: {} ends: {}", application.id.text, what, result);
  return outcome;
}

// Members that are thrown out go on reading until they hear of it.
std::pair<Instant, Instant>& begin_throwing_out(Application& application) {
  return application.members_thrown_out.emplace_back(Scheduler::current().now(), never);
}

void reset_one(Application& application, Deployment& deployment, OffsetChecker& checker) {
  Scheduler& scheduler = Scheduler::current();
  const std::vector<OffsetChecker::Key> keys = application.keys();
  const OffsetChecker::Key& key = scheduler.run.pick(keys);
  const bool live = scheduler.run.one_in(2);
  auto& thrown_out = begin_throwing_out(application);
  OffsetChecker::Change& change = checker.begin_commit(key);
  const Reset reset{Reset::To::offset, change.value, {{key.partition.first, {key.partition.second}}}};
  const Instant earlier = application.live_resets[key.partition];
  if (live) application.live_resets[key.partition] = never;
  bool throws_out = true;
  const Outcome outcome = attempt(application, deployment, live ? "a live reset" : "a reset", [&](const Job& job) {
    const EditPlan plan = reset_offsets(job, application.id, reset, {.execute = true, .live = live});
    throws_out = !plan.disturbance.everybody.empty();
    if (!plan.disturbance.owners.empty()) scheduler.run.count("seeks");
    return "done";
  });
  thrown_out.second =
      live && throws_out && outcome != Outcome::refused ? scheduler.now() + session_timeout : thrown_out.first;
  if (live && outcome != Outcome::unknown)
    application.live_resets[key.partition] = outcome == Outcome::done ? std::max(earlier, scheduler.now()) : earlier;
  if (outcome == Outcome::refused) checker.refuse(change);
  if (outcome != Outcome::done) return;
  checker.acknowledge(change, scheduler.now());
  scheduler.run.count("resets");
}

// Keeping the cluster's side undoes commits that the checker has seen, so only incident.cpp chooses it.
std::optional<groups::Side> any_choice(Run& run) {
  return run.one_in(2) ? std::optional{groups::Side::dogear} : std::nullopt;
}

void adopt_one(Application& application, Deployment& deployment) {
  Scheduler& scheduler = Scheduler::current();
  auto& thrown_out = begin_throwing_out(application);
  const Outcome outcome = attempt(application, deployment, "an adoption", [&](const Job& job) {
    std::string result = adopt(job, application.id, {.keep = any_choice(scheduler.run)}).result;
    if (result.starts_with("adopted"))
      scheduler.run.count(result.contains("members") ? "live adoptions" : "adoptions by an operator");
    if (result.contains("conflict")) scheduler.run.count("ended conflicts");
    return result;
  });
  // A live adoption that fails half way has removed the members from the cluster's group.
  thrown_out.second = outcome == Outcome::done ? thrown_out.first : scheduler.now() + session_timeout;
}

// Expiry spares partitions with an open transaction, so it is never certain.
void expire_all(Application& application, Deployment& deployment, OffsetChecker& checker) {
  std::vector<OffsetChecker::Change*> removals;
  for (const OffsetChecker::Key& key : application.keys()) removals.push_back(&checker.begin_delete(key));
  const Outcome outcome =
      attempt(application, deployment, "expiry", [&](const Job& job) { return expire_offsets(job, application.id); });
  for (OffsetChecker::Change* removal : removals) {
    outcome == Outcome::refused ? checker.refuse(*removal) : checker.give_up(*removal);
    if (outcome == Outcome::done) removal->done = Scheduler::current().now();
  }
}

}  // namespace

void operate_on(Application& application, Deployment& deployment, OffsetChecker& checker) {
  Run& run = Scheduler::current().run;
  check_for_conflict(application, deployment);
  const int kind = run.below(20);
  if (kind < 6) {
    attempt(application, deployment, "a release", [&](const Job& job) {
      std::string result = release(job, application.id, {}).result;
      if (result == "released") run.count("releases");
      return result;
    });
  } else if (kind < 15) {
    adopt_one(application, deployment);
  } else if (kind < 19 || application.is_bypassed) {
    reset_one(application, deployment, checker);
  } else {
    expire_all(application, deployment, checker);
  }
}

void check_for_conflict(const Application& application, Deployment& deployment) {
  std::string conflict;
  const auto thrown =
      deployment.call(application.id, [&](const Job& job) { conflict = describe_group(job, application.id).conflict; });
  if (!thrown && !conflict.empty() && !application.may_conflict(deployment.cluster()))
    Scheduler::current().run.fail("a false conflict in group " + application.id.text + ": " + conflict);
}

}  // namespace dogear::simulation
