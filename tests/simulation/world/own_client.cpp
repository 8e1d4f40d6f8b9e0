#include "tests/simulation/world/own_client.h"

#include <spdlog/spdlog.h>

#include "protocol/errors.h"
#include "tests/simulation/world/network.h"

namespace dogear::simulation {

using namespace protocol;
using namespace std::chrono_literals;
using cluster::Properties;
using cluster::Result;

namespace {

constexpr auto call_timeout = 3s;
constexpr auto latest_landing = 9000ms;  // dogear waits 10 s for a write that got no answer

std::chrono::milliseconds time_for(cluster::Patience patience) {
  return patience == cluster::Patience::brief ? cluster::brief_patience : call_timeout;
}

std::unexpected<cluster::Failure> failure_with(Error error) {
  return std::unexpected(cluster::Failure{error, name_of(error)});
}

Result<void> first_error(const auto& topics) {
  for (const auto& topic : topics) {
    for (const PartitionOutcome& one : topic.partitions) {
      if (one.error != Error::none) return failure_with(one.error);
    }
  }
  return {};
}

Result<Offsets> send_fetch(ModelCluster& model, const OffsetFetchRequest& request) {
  OffsetFetchResponse::Group group = model.answer(request).groups.at(0);
  if (group.error != Error::none) return failure_with(group.error);
  return std::move(group.topics);
}

Result<void> send_commit(ModelCluster& model, const OffsetCommitRequest& request) {
  Run& run = Scheduler::current().run;
  if (run.sabotage == Sabotage::lose_mirror_writes) return {};
  run.count("mirrored writes");
  return first_error(model.answer(request).topics);
}

Result<void> send_offset_delete(ModelCluster& model, const OffsetDeleteRequest& request) {
  Scheduler::current().run.count("mirrored offset deletes");
  const OffsetDeleteResponse response = model.answer(request);
  if (response.error != Error::none && response.error != Error::group_id_not_found) return failure_with(response.error);
  return first_error(response.topics);
}

Result<void> send_group_delete(ModelCluster& model, const DeleteGroupsRequest& request) {
  Scheduler::current().run.count("mirrored group deletes");
  const Error error = model.answer(request).groups.at(0).error;
  if (error != Error::none && error != Error::group_id_not_found) return failure_with(error);
  return {};
}

std::vector<int32_t> indexes_of(const OffsetFetchResponse::Topic& topic) {
  std::vector<int32_t> indexes;
  std::ranges::transform(topic.partitions, std::back_inserter(indexes), &OffsetFetchResponse::Partition::index);
  return indexes;
}

}  // namespace

template <class T>
Result<T> OwnClient::call(const std::function<Result<T>(ModelCluster&)>& request, cluster::Patience patience) {
  if (interrupted_ || process_.dead()) return failure_with(Error::request_timed_out);
  Scheduler& scheduler = Scheduler::current();
  Run& run = scheduler.run;
  const bool late = run.fault(100);
  const bool lost = run.fault(200) || process_.is_cut_from_broker();
  const bool answer_lost = run.fault(200);
  if (late) run.count("late requests");
  if (late || lost || answer_lost)
    spdlog::info("a request of its own is {}", late ? "late" : lost ? "lost" : "not answered");
  const auto answer = std::make_shared<std::optional<Result<T>>>();
  const Instant arrival = scheduler.now() + Network::latency() + (late ? run.up_to(latest_landing - 500ms) : 0ms);
  scheduler.at(arrival, [=, &sender = process_, &model = model_, limit = lands_after_death_] {
    if (lost || model.state() == ModelCluster::State::down || (sender.dead() && sender.now() > sender.died() + limit))
      return;
    Result<T> result = request(model);
    if (!answer_lost) *answer = std::move(result);
  });
  const Instant deadline = scheduler.now() + time_for(patience);
  const auto wait_until = [&](Instant time) {
    while (!interrupted_ && process_.now() < time) process_.sleep_until(std::min(time, process_.now() + 100ms));
  };
  wait_until(std::min(arrival + Network::latency(), deadline));
  if (*answer && !process_.dead()) return std::move(**answer);
  wait_until(deadline);
  return failure_with(Error::request_timed_out);
}

template <class T, class Request>
std::vector<Result<T>> OwnClient::call_each(const std::vector<Request>& requests,
                                            Result<T> (*send)(ModelCluster&, const Request&),
                                            cluster::Patience patience) {
  if (requests.empty()) return {};
  const auto all = call<std::vector<Result<T>>>(
      [requests, send](ModelCluster& model) {
        std::vector<Result<T>> results;
        results.reserve(requests.size());
        for (const Request& one : requests) results.push_back(send(model, one));
        return results;
      },
      patience);
  return all ? *all : std::vector<Result<T>>(requests.size(), std::unexpected(all.error()));
}

Result<void> OwnClient::check_cluster() {
  return call<void>([](const ModelCluster& model) -> Result<void> {
    if (model.state() == ModelCluster::State::starting) return failure_with(Error::leader_not_available);
    return {};
  });
}

Result<Properties> OwnClient::broker_properties(BrokerId /*broker*/, const std::vector<std::string>& /*names*/) {
  // It never fails, or the members' sessions would have Kafka's default length, which the checks do not expect.
  return model_.properties();
}

std::vector<Result<Properties>> OwnClient::group_properties(std::span<const GroupId> groups,
                                                            const std::vector<std::string>& /*names*/) {
  return std::vector<Result<Properties>>(groups.size());
}

Result<Properties> OwnClient::topic_properties(const std::string& /*topic*/) { return Properties{}; }

Result<std::map<std::string, std::optional<cluster::TopicFacts>>> OwnClient::describe_topics(
    const std::set<std::string>& names) {
  std::map<std::string, std::optional<cluster::TopicFacts>> topics;
  if (names.empty()) return topics;
  if (const Result<void> answered = check_cluster(); !answered) return std::unexpected(answered.error());
  if (Run& run = Scheduler::current().run; run.fault(30)) {
    run.count("brokers that lag behind");
    topics_unknown_until_ = process_.now() + run.up_to(20'000ms);
    spdlog::info("its broker knows no topics for {} ms", (topics_unknown_until_ - process_.now()) / 1ms);
  }
  for (const std::string& name : names) {
    const ModelTopic* topic = process_.now() >= topics_unknown_until_ ? find_model_topic(name) : nullptr;
    topics[name] = topic != nullptr
                       ? std::optional{cluster::TopicFacts{topic->id, std::vector<bool>(topic->partitions, true)}}
                       : std::nullopt;
  }
  return topics;
}

Result<std::map<TopicPartition, cluster::FoundOffset>> OwnClient::find_offsets(
    const std::map<TopicPartition, int64_t>& times, cluster::Isolation /*isolation*/) {
  constexpr int64_t end = int64_t{1} << 40;
  std::map<TopicPartition, cluster::FoundOffset> found;
  if (const Result<void> answered = check_cluster(); !answered) return std::unexpected(answered.error());
  for (const auto& [at, time] : times) {
    if (time < 0) found[at] = {time == cluster::log_start ? 0 : end};
  }
  return found;
}

Result<std::vector<cluster::DescribedGroup>> OwnClient::read_groups() {
  using Groups = std::vector<cluster::DescribedGroup>;
  if (!model_.out_of_reach.empty()) {
    process_.sleep_for(call_timeout);
    return failure_with(Error::request_timed_out);
  }
  return call<Groups>([](ModelCluster& model) -> Result<Groups> {
    if (model.coordinator_error() != Error::none) return failure_with(model.coordinator_error());
    return model.describe_all();
  });
}

Result<std::vector<cluster::ListedGroup>> OwnClient::list_groups(cluster::Listing which) {
  auto all = read_groups();
  if (!all) return std::unexpected(all.error());
  if (which == cluster::Listing::with_members) std::erase_if(*all, [](const auto& one) { return !one.has_members(); });
  return std::vector<cluster::ListedGroup>(all->begin(), all->end());
}

std::vector<Result<cluster::DescribedGroup>> OwnClient::describe_groups(std::span<const cluster::ListedGroup> groups) {
  if (groups.empty()) return {};
  const auto all = read_groups();
  if (!all) return {groups.size(), std::unexpected(all.error())};
  std::vector<Result<cluster::DescribedGroup>> described;
  for (const cluster::ListedGroup& one : groups) {
    const auto found = std::ranges::find(*all, one.id, &cluster::DescribedGroup::id);
    described.emplace_back(found != all->end() ? *found : cluster::DescribedGroup{{one.id, "Dead", one.type}});
  }
  return described;
}

std::vector<Result<Offsets>> OwnClient::read_offsets(std::span<const GroupId> groups, cluster::Patience patience) {
  std::vector<OffsetFetchRequest> requests;
  for (const GroupId& id : groups) requests.push_back({{{.id = id}}});
  const Instant deadline = process_.now() + time_for(patience);
  std::vector<Result<Offsets>> results = call_each(requests, send_fetch, patience);
  for (size_t index = 0; index < groups.size(); ++index) {
    if (!model_.out_of_reach.contains(groups[index])) continue;
    process_.sleep_until(deadline);
    results[index] = failure_with(Error::request_timed_out);
  }
  return results;
}

std::vector<Result<Offsets>> OwnClient::read_stable_offsets(const Changes& wanted, cluster::Patience patience) {
  std::vector<OffsetFetchRequest> requests;
  for (const auto& [id, offsets, still_owned] : wanted) {
    auto& topics = requests.emplace_back(OffsetFetchRequest{{{.id = id}}, true}).groups.front().topics.emplace();
    for (const auto& topic : offsets) topics.push_back({topic.name, {}, indexes_of(topic)});
  }
  return call_each(requests, send_fetch, patience);
}

std::vector<Result<void>> OwnClient::write_offsets(const Changes& changes) {
  std::vector<OffsetCommitRequest> requests;
  for (const auto& [id, offsets, still_owned] : changes) {
    for (auto& topics = requests.emplace_back(id).topics; const auto& topic : offsets) {
      for (auto& partitions = topics.emplace_back(topic.name).partitions; const auto& one : topic.partitions)
        partitions.push_back({one.index, one.offset, one.leader_epoch, -1, one.metadata});
    }
  }
  return call_each(requests, send_commit);
}

std::vector<Result<void>> OwnClient::delete_offsets(const Changes& changes) {
  std::vector<OffsetDeleteRequest> requests;
  for (const auto& [id, offsets, still_owned] : changes) {
    for (auto& topics = requests.emplace_back(id).topics; const auto& topic : offsets)
      topics.push_back({topic.name, indexes_of(topic)});
  }
  return call_each(requests, send_offset_delete);
}

std::vector<Result<void>> OwnClient::delete_groups(const Changes& changes) {
  std::vector<DeleteGroupsRequest> requests;
  for (const auto& [id, offsets, still_owned] : changes) requests.push_back({{id}});
  return call_each(requests, send_group_delete);
}

std::vector<Result<void>> OwnClient::join_and_leave(std::span<const GroupId> /*groups*/,
                                                    std::chrono::milliseconds /*session*/) {
  throw Violation("only Kafka 3 needs a member for a tombstone, and the model is of Kafka 4");
}

}  // namespace dogear::simulation
