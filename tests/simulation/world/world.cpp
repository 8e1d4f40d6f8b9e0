#include "tests/simulation/world/world.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "tests/simulation/world/network.h"
#include "tests/simulation/world/operator.h"
#include "tests/simulation/world/script.h"

namespace dogear::simulation {

using namespace std::chrono_literals;

namespace {

constexpr auto time_with_faults = 150s;

class World {
 public:
  World(Run& run, Process& process)
      : run_(run),
        process_(process),
        offsets_expire_(run.one_in(5)),
        cluster_(process, offsets_expire_ ? 1min : std::chrono::days{7}),
        deployment_(cluster_, /*replicated=*/run.one_in(2) || run.sabotage == Sabotage::stop_frozen_clocks,
                    /*mirror=*/!run.one_in(5)) {
    for (const char* name : {"a", "b", "c", "d"})
      add_application(name);  // the first and the last share a log partition
    for (int count = 0; count < 3; ++count) start(keep_fetching(clients_, applications_, 200ms));
    // These also ask a frozen instance, long after the others have got stuck on it.
    for (int count = 0; count < 12; ++count) start(keep_fetching(clients_, applications_, 20s));
  }

  void run() {
    suffer_faults();
    try {
      if (run_.failure.empty()) settle();
    } catch (const Violation& violation) {
      run_.fail(violation.what());
    }
    running_.stop();
    deployment_.stop();
  }

 private:
  void add_application(const char* name) {
    Application& application =
        applications_.emplace_back(GroupId{name}, static_cast<Application::Protocol>(run_.below(3)));
    const bool bypassed = run_.one_in(3);
    application.is_bypassed = bypassed && run_.sabotage != Sabotage::hide_bypass;
    // A commit that bypasses dogear can undo a transaction or a delete. That is a conflict, and not a violation.
    application.has_transactions = !bypassed && run_.one_in(2);
    if (!bypassed) start(keep_deleting(clients_, application));
    if (bypassed) start(keep_committing(clients_, application, true));
    if (bypassed) start(excuse_handing_back(application));
    for (int count = 0; count < 2; ++count) start(keep_committing(clients_, application, false));
    for (int count = 0; count < 2 && application.has_transactions; ++count)
      start(keep_transacting(clients_, application, ++producers_));
    for (int count = 0; count < 3 + int{bypassed} && application.protocol != Application::Protocol::none; ++count)
      start(keep_consuming(clients_, application, count == 3));
    for (const OffsetChecker::Key& key : application.keys()) {
      if (offsets_expire_) checker_.begin_delete(key);  // which may take effect again and again
    }
  }

  void start(Task<> client) { running_.add(std::move(client)); }

  // A group that has members on the cluster can be handed back, and then goes on from what the cluster has.
  Task<> excuse_handing_back(const Application& application) {
    for (;; co_await loop_.sleep(50ms)) {
      if (Scheduler::current().now() >= application.bypassing_member_until) continue;
      for (const OffsetChecker::Key& key : application.keys())
        checker_.may_return(key, cluster_.committed(application.id, key.partition));
    }
  }

  void suffer_faults() {
    const Instant end = process_.now() + time_with_faults;
    std::vector<std::shared_ptr<Fiber>> causes;
    const auto again_and_again = [&](std::chrono::milliseconds longest_pause, const std::function<void()>& action) {
      causes.push_back(Fiber::start(process_, [this, end, longest_pause, action] {
        while (true) {
          process_.sleep_until(std::min(end, process_.now() + run_.up_to(longest_pause)));
          if (process_.now() >= end || !run_.failure.empty()) return;
          action();
        }
      }));
    };
    // Runs differ in what they have most of, since many faults of one kind hide those of another.
    const auto often_or_seldom = [&](std::chrono::milliseconds often) { return run_.one_in(2) ? often : 8 * often; };
    again_and_again(often_or_seldom(25s), [this] { deployment_.fail_an_instance(); });
    again_and_again(often_or_seldom(40s), [this] { deployment_.cut_an_instance_off(); });
    again_and_again(often_or_seldom(70s), [this] { deployment_.fail_the_broker(); });
    again_and_again(often_or_seldom(500ms), [] { Network::current().reset_a_connection(); });
    again_and_again(30s, [this] { run_.pick(applications_).members_run = !run_.one_in(3); });
    for (int count = 0; count < 2; ++count)
      again_and_again(8s, [this] { operate_on(run_.pick(applications_), deployment_, checker_); });
    for (const auto& one : causes) one->join();
  }

  void settle() {
    spdlog::info("the faults stop");
    run_.faults = false;
    for (Application& application : applications_) application.members_run = true;
    for (Application& application : applications_) {
      const std::string group = "group " + application.id.text;
      eventually([&] { return is_assigned(application); }, "a partition of " + group + " has no owner");
      check_for_conflict(application, deployment_);
      eventually([&] { return try_to(application, coordinator::adopt); }, group + " cannot be adopted");
    }
    clients_.writing = false;
    for (Application& application : applications_) {
      const std::string group = "group " + application.id.text;
      // The last commit that bypassed dogear may be noticed only now.
      const auto has_no_conflict = [&] {
        return !application.may_conflict(cluster_) || try_to(application, coordinator::adopt);
      };
      if (deployment_.mirrors())
        eventually([&] { return has_no_conflict() && cluster_agrees(clients_, application); },
                   "the cluster lacks offsets of " + group);
      check_for_conflict(application, deployment_);
      eventually([&] { return try_to(application, coordinator::release); }, group + " cannot be released");
      eventually([&] { return cluster_agrees(clients_, application) && is_assigned(application); },
                 group + " does not run on the cluster");
      check_owners(application);
    }
  }

  bool is_assigned(const Application& application) const {
    std::set<int32_t> held;
    for (const Application::Holding& one : application.holdings) {
      if (one.until > process_.now()) held.insert(one.partitions.begin(), one.partitions.end());
    }
    return application.holdings.empty() || std::ssize(held) == model_topics.front().partitions;
  }

  bool try_to(const Application& application, decltype(coordinator::adopt)& move) {
    try {
      const auto thrown =
          deployment_.call(application.id, [&](const coordinator::Job& job) { move(job, application.id, {}); });
      if (thrown) std::rethrow_exception(thrown);
      return true;
    } catch (const std::runtime_error& error) {
      spdlog::info("{}", error.what());
      const auto* refusal = dynamic_cast<const Refusal*>(&error);
      return refusal != nullptr && refusal->kind == Refusal::not_found;  // it has been deleted, or has expired
    }
  }

  static void check_owners(const Application& application) {
    for (const Application::Overlap& overlap : application.overlaps) {
      const auto excuses = [&](const auto& period) {
        return period.first <= overlap.time && overlap.time <= period.second;
      };
      if (!application.is_bypassed && std::ranges::none_of(application.members_thrown_out, excuses))
        throw Violation(fmt::format("at {} ms, {}", (overlap.time - Instant{1h}) / 1ms, overlap.text));
    }
  }

  Run& run_;
  Process& process_;
  const bool offsets_expire_;
  ModelCluster cluster_;
  Deployment deployment_;
  OffsetChecker checker_;
  Loop loop_;
  Clients clients_{run_, loop_, cluster_, checker_, deployment_.addresses()};
  std::deque<Application> applications_;
  ClientThread running_{process_, loop_};
  int64_t producers_ = 0;
};

}  // namespace

void simulate_world(Run& run) {
  run_script(run, [&](Process& outside) { World(run, outside).run(); });
}

}  // namespace dogear::simulation
