// Each row of docs/guides/moving.md, "When the two sides differ". The checker takes every commit for the group's own,
// through dogear or not, and each is ahead of those before. So a replay shows as a stale fetch.
#include <spdlog/spdlog.h>

#include "tests/simulation/world/deployment.h"
#include "tests/simulation/world/script.h"
#include "tests/simulation/world/world.h"

namespace dogear::simulation {

using namespace std::chrono_literals;
using coordinator::Job;
using groups::Side;

namespace {

constexpr auto short_retention = 3min;
constexpr auto time_for_late_writes = 20s;  // and for the mirror to go on after one

class Incident {
 public:
  Incident(Run& run, Process& process) : run_(run), process_(process) {
    for (int32_t index = 0; Placement & one : consumers_) {
      running_.add(assigns() ? keep_assigning(clients_, application_, index++, one)
                             : keep_consuming(clients_, application_, one));
    }
  }

  void run() {
    try {
      if (assigns()) move_in_one_by_one();
      for (int count = 0; count < 3 && run_.failure.empty(); ++count) {
        run_through_dogear();
        const std::array kinds{&Incident::crash,
                               &Incident::crash,
                               &Incident::bypass,
                               &Incident::restore,
                               &Incident::stray_reset,
                               &Incident::late_write,
                               &Incident::other_coordinator_down};
        (this->*run_.pick(kinds))();
        settle();
      }
    } catch (const Violation& violation) {
      run_.fail(violation.what());
    }
    running_.stop();
    deployment_.stop();
  }

 private:
  bool assigns() const { return application_.protocol == Application::Protocol::none; }
  OffsetChecker::Key first_key() const { return application_.keys().front(); }

  // Until each consumer has committed, and one has then committed each partition.
  void let_them_work() {
    for (int round = 0; round < 2; ++round) {
      for (Placement& one : consumers_) one.commits = 0;
      eventually([&] { return std::ranges::none_of(consumers_, [](const auto& one) { return one.commits < 2; }); },
                 "a consumer cannot commit");
    }
    process_.sleep_for(run_.up_to(3000ms));
  }

  void move(std::span<Placement> some, Site site) {
    spdlog::info("{} consumers go to site {}", some.size(), std::to_underlying(site));
    for (Placement& one : some) one.wanted = site;
    eventually([&] { return std::ranges::all_of(some, [&](const auto& one) { return one.actual == site; }); },
               "a consumer cannot be moved");
  }

  void move_one_by_one(Site site) {
    for (Placement& one : consumers_) {
      move({&one, 1}, site);
      let_them_work();
    }
  }

  // With faults it may take several tries.
  template <class Operation>
  auto ask(Operation operation) {
    std::optional<std::invoke_result_t<Operation, const Job&>> result;
    eventually([&] { return !deployment_.call(application_.id, [&](const Job& job) { result = operation(job); }); },
               "an operator's call fails");
    return std::move(*result);
  }

  coordinator::GroupDescription describe() {
    return ask([&](const Job& job) { return describe_group(job, application_.id); });
  }

  void run_through_dogear() {
    move(consumers_, Site::dogear);
    let_them_work();
    if (!describe().local) ask([&](const Job& job) { return adopt(job, application_.id, {}); });
    let_them_work();
  }

  // Until their sessions have ended, and the mirror has nothing more to write.
  void stop_consumers() {
    move(consumers_, Site::nowhere);
    eventually([&] { return describe().members.empty(); }, "members stay");
    if (deployment_.mirrors()) eventually([&] { return cluster_agrees(clients_, application_); }, "the mirror lags");
    process_.sleep_for(time_for_late_writes);
  }

  void come_back(const std::function<void()>& before) {
    if (run_.one_in(2)) {
      before();
      move_one_by_one(Site::dogear);
      if (!assigns()) require(!describe().local, "a group with members on the cluster was not handed back");
      return run_.count(assigns() ? "returns of assigners one by one" : "groups handed back");
    }
    move(consumers_, Site::nowhere);
    process_.sleep_for(run_.up_to(2 * session_timeout));
    before();
    move(consumers_, Site::dogear);
    run_.count("returns all at once");
  }

  void move_in_one_by_one() {
    move(consumers_, Site::cluster);
    let_them_work();
    move_one_by_one(Site::dogear);
    run_.count("moves of assigners");
    settle();
  }

  void crash() {
    deployment_.kill_all();
    move(consumers_, Site::cluster);
    const bool outlasts_retention = offsets_expire_ && run_.one_in(2);
    process_.sleep_for(outlasts_retention ? 2 * short_retention : time_for_late_writes);
    let_them_work();
    come_back([&] { deployment_.start_all(); });
    run_.count(outlasts_retention ? "outages longer than the retention" : "outages");
  }

  // dogear runs on, so it has a conflict until they are back.
  void bypass() {
    if (assigns()) return;
    stop_consumers();
    move(consumers_, Site::cluster);
    let_them_work();
    process_.sleep_for(30s);
    const coordinator::GroupDescription group = describe();  // a takeover would have handed it back
    require(!group.conflict.empty() || !group.local, "a bypass raised no conflict");
    come_back([] {});
    run_.count("bypasses");
  }

  void restore() {
    if (replicated_ || !deployment_.mirrors()) return;
    auto backup = deployment_.back_up();
    let_them_work();
    stop_consumers();
    deployment_.kill_all();
    deployment_.restore(std::move(backup));
    deployment_.start_all();
    move(consumers_, Site::dogear);
    run_.count("restores");
  }

  void commit_directly(int64_t value) {
    const TopicPartition at = first_key().partition;
    const auto response = cluster_.answer(
        protocol::OffsetCommitRequest{.group = application_.id, .topics = {{at.first, {}, {{at.second, value}}}}});
    require(response.topics.at(0).partitions.at(0).error == Error::none, "the cluster refused a commit");
  }

  int64_t served() {
    std::optional<std::map<OffsetChecker::Key, int64_t>> values;
    eventually([&] { return (values = fetch_now(clients_, application_)).has_value(); }, "nothing can be fetched");
    return values->at(first_key());
  }

  // A partition of the replicated log that is taken over counts as a start, and a call that fails may have had its
  // effect. So this has no faults.
  void stray_reset() {
    run_.faults = false;
    stop_consumers();
    const int64_t ours = served();
    const int64_t theirs = checker_.begin_commit(first_key()).value;
    for (const int64_t value : {ours, theirs}) checker_.may_return(first_key(), value);
    commit_directly(theirs);
    eventually([&] { return !describe().conflict.empty(); }, "a stray reset raises no conflict");
    require(served() == ours, "a stray reset was taken in");

    const std::array<std::optional<Side>, 3> choices{std::nullopt, Side::dogear, Side::cluster};
    const std::optional<Side> keep = run_.pick(choices);
    for (const OffsetChecker::Key& key : application_.keys())
      checker_.may_return(key, cluster_.committed(key.group, key.partition));
    auto* end_conflict = run_.one_in(2) ? coordinator::adopt : coordinator::release;
    ask([&](const Job& job) { return end_conflict(job, application_.id, {.keep = keep}); });
    require(served() == (keep == Side::dogear ? ours : theirs), "the wrong side was kept");
    ask([&](const Job& job) { return undo_last_edit(job, application_.id, {.execute = true}); });
    require(served() == (keep == Side::dogear ? theirs : ours), "undo did not bring the other side back");
    move(consumers_, Site::dogear);
    run_.faults = true;
    run_.count("ended conflicts");
  }

  // As when a broker that takes the group over lacks the last writes. Only the instance that made them knows them.
  void late_write() {
    if (!deployment_.mirrors()) return;
    run_.faults = false;
    process_.sleep_for(time_for_late_writes);
    const auto on_cluster = [&] { return cluster_.committed(application_.id, first_key().partition); };
    const int64_t earlier = on_cluster();
    eventually([&] { return on_cluster() != earlier; }, "the mirror stands still");
    commit_directly(earlier);
    eventually([&] { return on_cluster() != earlier; }, "a late write stops the mirror");
    run_.faults = true;
    run_.count("late writes");
  }

  void other_coordinator_down() {
    if (!deployment_.mirrors()) return;
    run_.faults = false;
    process_.sleep_for(time_for_late_writes);
    // It shares the group's partition of the log, and so its instance.
    Application other{GroupId{"d"}};
    if (offsets_expire_) checker_.begin_delete(other.keys().front());  // it may have, since the last time
    Placement placement{Site::dogear};
    const Task<> committing = watch(keep_assigning(clients_, other, 0, placement));
    cluster_.out_of_reach.insert(other.id);
    for (int round = 0; round < 4; ++round) {
      const int64_t offset = served();
      process_.sleep_for(mirror_interval + 1800ms);  // with a round of the mirror, and its brief patience
      require(cluster_.committed(application_.id, first_key().partition) >= offset, "one coordinator delays others");
    }
    cluster_.out_of_reach.clear();
    move({&placement, 1}, Site::nowhere);
    run_.faults = true;
    run_.count("unreachable coordinators");
  }

  // With no command from an operator.
  void settle() {
    let_them_work();
    stop_consumers();
    require(describe().conflict.empty(), "a conflict is left");
  }

  Run& run_;
  Process& process_;
  const bool offsets_expire_ = run_.one_in(2);
  const bool replicated_ = run_.one_in(2);
  ModelCluster cluster_{process_, offsets_expire_ ? short_retention : std::chrono::days{7}};
  Deployment deployment_{cluster_, replicated_, /*mirror=*/!run_.one_in(3)};
  OffsetChecker checker_;
  Loop loop_;
  Clients clients_{run_, loop_, cluster_, checker_, deployment_.addresses()};
  Application application_{GroupId{"a"}, static_cast<Application::Protocol>(run_.below(3))};
  std::array<Placement, model_topics.front().partitions> consumers_;
  ClientThread running_{process_, loop_};
};

}  // namespace

void simulate_incident(Run& run) {
  run_script(run, [&](Process& outside) { Incident(run, outside).run(); });
}

}  // namespace dogear::simulation
