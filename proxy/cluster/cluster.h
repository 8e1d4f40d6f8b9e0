// What dogear asks of the Kafka cluster under its own identity. Calls block, so network threads make none.
#pragma once

#include <chrono>
#include <expected>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "protocol/messages/consumer_protocol.h"
#include "protocol/messages/offsets.h"

namespace dogear::cluster {

struct Failure {
  Error error = Error::unknown_server_error;  // a broker's code, or request_timed_out if no broker answered
  std::string message;
};

template <class T>
using Result = std::expected<T, Failure>;

struct Broker {
  BrokerId id = -1;
  std::string host;
  int32_t port = -1;
};

using Properties = std::map<std::string, std::string>;

struct TopicFacts {
  Uuid id;
  std::vector<bool> has_leader;  // for each partition
};

using TopicIds = std::map<std::string, std::optional<Uuid>, std::less<>>;

// What `find_offsets` takes in place of a time, as ListOffsets does.
constexpr int64_t log_start = -2;
constexpr int64_t log_end = -1;

// With `committed`, a log ends where its first open transaction begins.
enum class Isolation { uncommitted, committed };

struct FoundOffset {
  int64_t offset = -1;  // -1 if no record is that late
  int64_t time_ms = -1;
  int32_t leader_epoch = -1;  // at the end of the log, the partition's current one
};

struct TopicEnds {
  struct Ends {
    int64_t start = 0;
    int64_t end = 0;
  };

  Uuid id;
  std::vector<std::optional<Ends>> partitions;  // null if it has no leader, or that did not say
};

struct ReadableQuery {
  TopicPartition partition;
  int64_t from = 0;
  int32_t max_bytes = 0;  // though a broker always sends one whole batch
};

// Before this offset there are only markers, aborted records, and what compaction has removed.
struct Readable {
  int64_t offset = 0;
  bool found = false;  // whether a readable record is there; otherwise the answer ended there
};

struct TopicRecord {
  struct Header {
    std::string key;
    std::optional<std::string> value;
  };

  int64_t offset = 0;
  int64_t time_ms = -1;
  std::optional<std::string> key;
  std::optional<std::string> value;
  size_t value_size = 0;  // of the whole value
  std::vector<Header> headers;
};

struct RecordQuery {
  static constexpr size_t start_of_value = 1024;
  static constexpr size_t max_bytes = size_t{64} << 20;  // of the answer

  TopicPartition partition;
  int64_t first = 0;
  size_t count = 0;
  bool uncommitted = false;
  size_t whole = 0;  // the records after that many have only the start of their value
};

struct GroupChange {
  const GroupId& group;
  const Offsets& offsets;

  // Optional. A write or a delete is sent only if this returns true, and then reaches the cluster within
  // `longest_change_delay` or never.
  std::function<bool()> still_owned;
};

constexpr std::chrono::seconds longest_change_delay{9};

struct ListedGroup {
  GroupId id;
  std::string state;
  std::string type;  // "classic", "consumer", or "share or streams"
  std::string protocol_type;

  bool has_members() const { return state != "Empty" && state != "Dead"; }
  // True also for a group that never had members. False for Kafka Connect's, for example.
  bool is_for_consumers() const { return protocol_type.empty() || protocol_type == protocol::consumer_protocol_type; }
};

enum class Listing { all, with_members };

// Only classic groups show their members.
struct DescribedGroup : ListedGroup {
  struct Member {
    MemberId id;
    std::string client_id;
    std::string client_host;
    Bytes assignment;
  };

  std::string protocol;
  std::vector<Member> members;
};

// Whether a call about many groups waits for all their coordinators as long as usual, or gives up on the slow ones.
enum class Patience { usual, brief };
constexpr std::chrono::milliseconds brief_patience{500};

// Calls block, and any thread may make them. Those for several groups are in flight together, and give their results
// in the same order. No change is retried, but for one that was too large for the broker.
class Cluster {
 public:
  virtual ~Cluster() = default;

  // Fails if the cluster's id is not the expected one. Another cluster at the same address would lack every topic, and
  // must not be given this one's offsets.
  virtual Result<void> check_cluster() = 0;
  // Makes calls fail at once, now and from now on.
  virtual void interrupt() = 0;

  // Those of `names` that the broker has a value for.
  virtual Result<Properties> broker_properties(BrokerId broker, const std::vector<std::string>& names) = 0;
  // Those of `names` that are set for the group alone.
  virtual std::vector<Result<Properties>> group_properties(std::span<const GroupId> groups,
                                                           const std::vector<std::string>& names) = 0;
  // All that have a value, defaults included.
  virtual Result<Properties> topic_properties(const std::string& topic) = 0;
  // Those of `names`, for many topics. Leaves out the topics that do not exist, or whose settings may not be read.
  virtual Result<std::map<std::string, Properties>> some_topic_properties(const std::set<std::string>& topics,
                                                                          const std::vector<std::string>& names) = 0;

  // Gives null for a topic that does not exist, and leaves out one that dogear's client may not see. It fails if the
  // broker that answers lists no brokers: that one has just started, and knows no topic either.
  virtual Result<std::map<std::string, std::optional<TopicFacts>>> describe_topics(
      const std::set<std::string>& names) = 0;
  // The same for their ids alone, which can cost less.
  virtual Result<TopicIds> topic_ids(const std::set<std::string>& names);
  // The first record of each partition at or after a time. One that has no leader, or that its leader refuses, is left
  // out.
  virtual Result<std::map<TopicPartition, FoundOffset>> find_offsets(const std::map<TopicPartition, int64_t>& times,
                                                                     Isolation isolation) = 0;
  Result<std::map<TopicPartition, FoundOffset>> find_offsets(const std::map<TopicPartition, int64_t>& times) {
    return find_offsets(times, Isolation::uncommitted);
  }
  // For topics that have been described lately. Each is null if its leader does not say.
  virtual std::vector<std::optional<Readable>> find_readable(const std::vector<ReadableQuery>& queries) = 0;
  // Leaves out topics that do not exist, or may not be seen.
  Result<std::map<std::string, TopicEnds>> read_ends(const std::set<std::string>& names);

  // Gives fewer records than asked for at the end of the log. This and `write_records` each make a client of their own,
  // so they are for rare use.
  virtual Result<std::vector<TopicRecord>> read_records(const RecordQuery& query) = 0;
  // The records get the current time, and are partitioned by key. A failure may leave some written.
  virtual Result<void> write_records(const std::string& topic, const std::vector<TopicRecord>& records) = 0;

  // Fails if any broker does. So do `describe_all_groups` and `describe_group`, which call it.
  virtual Result<std::vector<ListedGroup>> list_groups(Listing which) = 0;
  virtual std::vector<Result<DescribedGroup>> describe_groups(std::span<const ListedGroup> groups) = 0;
  Result<std::vector<DescribedGroup>> describe_all_groups();  // that dogear's client may see
  Result<std::optional<DescribedGroup>> describe_group(const GroupId& group);

  // A missing group has no offsets.
  virtual std::vector<Result<Offsets>> read_offsets(std::span<const GroupId> groups, Patience patience) = 0;
  std::vector<Result<Offsets>> read_offsets(std::span<const GroupId> groups) {
    return read_offsets(groups, Patience::usual);
  }
  Result<Offsets> read_offsets_of(const GroupId& group) { return std::move(read_offsets({&group, 1}).front()); }
  // Of the partitions named. One on which a transaction is open has the error unstable_offset_commit.
  virtual std::vector<Result<Offsets>> read_stable_offsets(const std::vector<GroupChange>& wanted,
                                                           Patience patience) = 0;

  // A large change goes in pieces, so a failure may leave part of it done. An error in one partition does not stop the
  // other pieces; a missing coordinator does. The result is request_timed_out if a piece had no answer, and otherwise
  // the first error, where unknown_topic_or_partition counts last.
  //
  // The only negative offset that can be written is -2.
  virtual std::vector<Result<void>> write_offsets(const std::vector<GroupChange>& changes) = 0;
  // What is missing counts as deleted.
  virtual std::vector<Result<void>> delete_offsets(const std::vector<GroupChange>& changes) = 0;
  // A group that is too large to go at once loses its offsets in pieces first, unless it has members.
  virtual std::vector<Result<void>> delete_groups(const std::vector<GroupChange>& changes) = 0;

  // A classic member joins each group, reads nothing, and leaves. That takes the brokers' initial rebalance delay.
  virtual std::vector<Result<void>> join_and_leave(std::span<const GroupId> groups,
                                                   std::chrono::milliseconds session_timeout) = 0;
};

}  // namespace dogear::cluster
