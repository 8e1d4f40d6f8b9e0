#pragma once

#include "tests/simulation/world/model_cluster.h"

namespace dogear::simulation {

// Stands for librdkafka: one instance's own client of the model. While there are faults, requests and answers are
// lost, writes land after they have timed out, and a broker that lags behind calls every topic unknown.
class OwnClient final : public cluster::Cluster {
 public:
  // dogear relies on a late write landing within that time of its sender's death, or not at all.
  OwnClient(Process& process, ModelCluster& model, std::chrono::seconds lands_after_death)
      : process_(process), model_(model), lands_after_death_(lands_after_death) {}

  template <class T>
  using Result = cluster::Result<T>;
  using Changes = std::vector<cluster::GroupChange>;

  Result<void> check_cluster() override;
  void interrupt() override { interrupted_ = true; }
  Result<cluster::Properties> broker_properties(BrokerId broker, const std::vector<std::string>& names) override;
  std::vector<Result<cluster::Properties>> group_properties(std::span<const GroupId> groups,
                                                            const std::vector<std::string>& names) override;
  Result<cluster::Properties> topic_properties(const std::string& topic) override;
  Result<std::map<std::string, std::optional<cluster::TopicFacts>>> describe_topics(
      const std::set<std::string>& names) override;
  Result<std::map<TopicPartition, cluster::FoundOffset>> find_offsets(const std::map<TopicPartition, int64_t>& times,
                                                                      cluster::Isolation isolation) override;
  std::vector<std::optional<cluster::Readable>> find_readable(
      const std::vector<cluster::ReadableQuery>& queries) override {
    return std::vector<std::optional<cluster::Readable>>(queries.size());
  }
  Result<std::map<std::string, cluster::Properties>> some_topic_properties(
      const std::set<std::string>& /*topics*/, const std::vector<std::string>& /*names*/) override {
    return {};
  }
  Result<std::vector<cluster::TopicRecord>> read_records(const cluster::RecordQuery& /*query*/) override {
    throw Violation("the model's topics have no records");
  }
  Result<void> write_records(const std::string& /*topic*/,
                             const std::vector<cluster::TopicRecord>& /*records*/) override {
    throw Violation("the model's topics have no records");
  }
  Result<std::vector<cluster::ListedGroup>> list_groups(cluster::Listing which) override;
  std::vector<Result<cluster::DescribedGroup>> describe_groups(std::span<const cluster::ListedGroup> groups) override;
  std::vector<Result<Offsets>> read_offsets(std::span<const GroupId> groups, cluster::Patience patience) override;
  std::vector<Result<Offsets>> read_stable_offsets(const Changes& wanted, cluster::Patience patience) override;
  std::vector<Result<void>> write_offsets(const Changes& changes) override;
  std::vector<Result<void>> delete_offsets(const Changes& changes) override;
  std::vector<Result<void>> delete_groups(const Changes& changes) override;
  std::vector<Result<void>> join_and_leave(std::span<const GroupId> groups, std::chrono::milliseconds session) override;

 private:
  Result<std::vector<cluster::DescribedGroup>> read_groups();
  // Runs `request` at the broker. It may do so after this has given up, so `request` must own all that it uses.
  template <class T>
  Result<T> call(const std::function<Result<T>(ModelCluster&)>& request, cluster::Patience patience = {});
  // Several requests, sent together.
  template <class T, class Request>
  std::vector<Result<T>> call_each(const std::vector<Request>& requests,
                                   Result<T> (*send)(ModelCluster&, const Request&), cluster::Patience patience = {});

  Process& process_;
  ModelCluster& model_;
  const std::chrono::seconds lands_after_death_;
  bool interrupted_ = false;
  Instant topics_unknown_until_;
};

}  // namespace dogear::simulation
