#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "tests/simulation/world/deployment.h"
#include "tests/simulation/world/network.h"
#include "tests/simulation/world/script.h"
#include "tests/simulation/world/world.h"

namespace dogear::simulation {

using namespace std::chrono_literals;

namespace {

constexpr size_t deployment_size = 3;
constexpr auto failure_time = 8s;

class Failovers {
 public:
  Failovers(Run& run, Process& process) : run_(run), process_(process) {
    for (const char* name : {"a", "b", "c"}) {  // one in each log partition
      const Application& application = applications_.emplace_back(GroupId{name});
      for (size_t index = 0; index < deployment_size; ++index)
        running_.add(keep_working(workers_.emplace_back(index), application));
    }
  }

  void run() {
    try {
      fail_in_each_way();
    } catch (const Violation& violation) {
      run_.fail(violation.what());
    }
    running_.stop();
    deployment_.stop();
  }

 private:
  // It commits and fetches through one instance.
  struct Worker {
    size_t instance = 0;
    Instant answered;
    Instant::duration longest_wait{0};
    Instant::duration longest_failure{0};
    int failures = 0;
  };

  Task<> keep_working(Worker& worker, const Application& application) {
    ClientLine line(loop_, {deployment_.addresses().at(worker.instance)});
    for (const std::vector keys{application.keys().front()};; co_await loop_.sleep(run_.up_to(20ms))) {
      const Instant sent = process_.now();
      const bool answered = run_.one_in(2)
                                ? co_await commit_values(clients_, line, {application.id}, keys, false) == Error::none
                                : !(co_await fetch_values(clients_, line, keys)).empty();
      worker.failures += answered ? 0 : 1;
      if (!answered) worker.longest_failure = std::max(worker.longest_failure, process_.now() - sent);
      if (!answered) continue;
      worker.longest_wait = std::max(worker.longest_wait, process_.now() - worker.answered);
      worker.answered = process_.now();
    }
  }

  void fail_in_each_way() {
    const auto cut_from_peers = [&](Instance& one) {
      one.process().cut_from_peers_until = process_.now() + failure_time;
    };
    const auto cut_from_broker = [&](Instance& one) {
      Network::current().cut_from_broker(one.process(), process_.now() + failure_time);
    };
    suffer("a pause", 2s, Notice::none, [](Instance& one) { one.process().freeze(1500ms); });
    suffer("SIGTERM", 300ms, Notice::none, [](Instance& one) { one.terminate(); });
    suffer("a kill", 2s, Notice::closed_connections, [](Instance& one) { one.kill(); });
    suffer("a freeze", 4s, Notice::closed_connections, [](Instance& one) { one.process().freeze(failure_time); });
    suffer("a cut from its peers", 4s, Notice::not_ready, cut_from_peers);
    suffer("a cut from the broker", 4s, Notice::not_ready, cut_from_broker);
  }

  enum class Notice { none, closed_connections, not_ready };

  // The limit is for the clients of the other instances, and holds for the return as well.
  void suffer(const char* failure, std::chrono::milliseconds limit, Notice notice, const auto& cause) {
    const auto promise = [&](bool kept, std::string_view otherwise) {
      if (!kept) throw Violation(fmt::format("after {}, {}", failure, otherwise));
    };
    const auto is_ready = [&](size_t index) { return deployment_.instance(index).log()->why_not_ready().empty(); };
    settle();
    for (Worker& worker : workers_) worker = {worker.instance, process_.now()};
    const size_t victim = run_.below(deployment_size);
    const size_t other = (victim + 1) % deployment_size;
    const uint64_t takeovers = takeovers_beside(victim);
    spdlog::info("instance {} meets {}", victim + 1, failure);
    cause(deployment_.instance(victim));

    process_.sleep_for(3s);
    promise(notice != Notice::not_ready || !is_ready(victim), "the instance is still ready");
    promise(is_ready(other), "another instance is not ready");
    process_.sleep_for(failure_time - 3s);
    const bool is_pause = notice == Notice::none && !deployment_.instance(victim).stopping();
    promise(takeovers_beside(victim) == takeovers + (is_pause ? 0 : 1), "the wrong partitions moved");
    if (deployment_.instance(victim).stopping()) deployment_.start_instance(victim);
    settle();

    for (const Worker& worker : workers_) {
      promise(worker.longest_failure <= limit || notice != Notice::none,
              "a request waited in vain at the instance itself");
      if (worker.instance == victim) continue;
      const auto wait = std::max(worker.longest_wait, process_.now() - worker.answered);
      promise(wait <= limit, fmt::format("a group was not served for {} ms", wait / 1ms));
      promise(notice != Notice::none || worker.failures == 0, "a request failed");
    }
    run_.count("failovers");
  }

  uint64_t takeovers_beside(size_t victim) {
    uint64_t count = 0;
    for (size_t index = 0; index < deployment_size; ++index)
      count += index != victim ? deployment_.instance(index).log()->stats().takeovers : 0;
    return count;
  }

  void settle() {
    for (size_t index = 0; index < deployment_size; ++index) {
      const auto has_its_share = [&] {
        const storage::ReplicatedLog* log = deployment_.instance(index).log();
        const auto has_one = [](const auto& instance) { return instance.partitions.size() == 1; };
        return log != nullptr && log->why_not_ready().empty() &&
               std::ranges::count_if(log->instances(), has_one) == deployment_size;
      };
      eventually(has_its_share, "the partitions are not shared out");
    }
    process_.sleep_for(3s + run_.up_to(1000ms));
  }

  Run& run_;
  Process& process_;
  ModelCluster cluster_{process_, std::chrono::days{7}};
  Deployment deployment_{cluster_, /*replicated=*/true, /*mirror=*/true, deployment_size};
  OffsetChecker checker_;
  Loop loop_;
  Clients clients_{run_, loop_, cluster_, checker_, deployment_.addresses()};
  std::deque<Application> applications_;
  std::deque<Worker> workers_;
  ClientThread running_{process_, loop_};
};

}  // namespace

void simulate_failovers(Run& run) {
  run.faults = false;
  run_script(run, [&](Process& outside) { Failovers(run, outside).run(); });
}

}  // namespace dogear::simulation
