#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "proxy/cluster/rdkafka/coordinators.h"
#include "proxy/cluster/rdkafka/topic_leaders.h"

struct rd_kafka_s;

namespace dogear::cluster {

// In a failure's message, when the token server gave no token.
constexpr const char* token_failure = "Failed to acquire SASL OAUTHBEARER token";

struct Description {
  std::string id;
  std::vector<Broker> brokers;
};

using Addresses = std::set<std::string>;  // as in bootstrap.servers

// The cluster, through librdkafka.
class Client final : public Cluster {
 public:
  // Throws std::invalid_argument, naming the property that librdkafka refuses.
  Client(const std::string& bootstrap, Properties properties);
  ~Client() override;

  Result<Description> describe();

  // Of the brokers in the last description. The client falls back on them when its bootstrap servers are gone.
  Addresses addresses();
  void learn(Addresses addresses);

  void expect_cluster(std::string id) { cluster_id_ = std::move(id); }  // before other threads use the client

  Result<void> check_cluster() override;
  void interrupt() override { interrupted_ = true; }
  Result<Properties> broker_properties(BrokerId broker, const std::vector<std::string>& names) override;
  std::vector<Result<Properties>> group_properties(std::span<const GroupId> groups,
                                                   const std::vector<std::string>& names) override;
  Result<Properties> topic_properties(const std::string& topic) override;
  Result<std::map<std::string, Properties>> some_topic_properties(const std::set<std::string>& topics,
                                                                  const std::vector<std::string>& names) override;
  Result<std::map<std::string, std::optional<TopicFacts>>> describe_topics(const std::set<std::string>& names) override;
  Result<TopicIds> topic_ids(const std::set<std::string>& names) override;
  Result<std::map<TopicPartition, FoundOffset>> find_offsets(const std::map<TopicPartition, int64_t>& times,
                                                             Isolation isolation) override;
  using Cluster::find_offsets;
  std::vector<std::optional<Readable>> find_readable(const std::vector<ReadableQuery>& queries) override;
  Result<std::vector<TopicRecord>> read_records(const RecordQuery& query) override;
  Result<void> write_records(const std::string& topic, const std::vector<TopicRecord>& records) override;
  Result<std::vector<ListedGroup>> list_groups(Listing which) override;
  std::vector<Result<DescribedGroup>> describe_groups(std::span<const ListedGroup> groups) override;
  using Cluster::read_offsets;
  std::vector<Result<Offsets>> read_offsets(std::span<const GroupId> groups, Patience patience) override;
  std::vector<Result<Offsets>> read_stable_offsets(const std::vector<GroupChange>& wanted, Patience patience) override;
  std::vector<Result<void>> write_offsets(const std::vector<GroupChange>& changes) override;
  std::vector<Result<void>> delete_offsets(const std::vector<GroupChange>& changes) override;
  std::vector<Result<void>> delete_groups(const std::vector<GroupChange>& changes) override;
  std::vector<Result<void>> join_and_leave(std::span<const GroupId> groups,
                                           std::chrono::milliseconds session_timeout) override;

  // With the bootstrap servers and dogear's defaults.
  const Properties& properties() const { return properties_; }

  // Connects anew, reading certificates again. Throws like the constructor, and then changes nothing.
  void reload();

  bool interrupted() const { return interrupted_; }
  Coordinators& coordinators() { return coordinators_; }

 private:
  friend class Calls;

  using Handle = std::shared_ptr<rd_kafka_s>;

  Result<Properties> properties_of(int type, const std::string& name);
  Handle connect();
  Handle handle();
  static void serve_callbacks(const Handle& handle);
  void remember(std::string problem);
  Failure explain(Failure cause);

  Properties properties_;
  std::string cluster_id_;
  std::atomic<bool> interrupted_ = false;
  Coordinators coordinators_{*this};
  TopicLeaders leaders_;
  std::mutex mutex_;
  std::string last_problem_;  // a timeout says nothing, while librdkafka's errors name the cause
  Handle handle_;
  Addresses addresses_;
  Addresses added_;  // to the handle's bootstrap servers
};

}  // namespace dogear::cluster
