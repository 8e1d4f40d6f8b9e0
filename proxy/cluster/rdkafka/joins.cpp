// Joins a group and leaves it again. In librdkafka that takes a consumer for each group.
#include <algorithm>

#include <fmt/format.h>

#include "proxy/cluster/rdkafka/calls.h"

namespace dogear::cluster {
namespace {

class PassingMember {
 public:
  PassingMember(const Properties& properties, const GroupId& group) {
    Configuration configuration;
    for (const auto& [name, value] : properties) configuration.set(name, value);
    configuration.set("group.id", group.text);
    rd_kafka_conf_set_events(configuration.get(), RD_KAFKA_EVENT_REBALANCE);
    handle_.reset(configuration.create(RD_KAFKA_CONSUMER).release());
    rd_kafka_poll_set_consumer(handle_.get());
    queue_.reset(rd_kafka_queue_get_consumer(handle_.get()));
    // librdkafka joins only for a topic that exists, as this one does wherever there are groups.
    const PartitionList topics(rd_kafka_topic_partition_list_new(1));
    rd_kafka_topic_partition_list_add(topics.get(), "__consumer_offsets", RD_KAFKA_PARTITION_UA);
    rd_kafka_subscribe(handle_.get(), topics.get());
  }

  bool has_left() const { return joined_ && rd_kafka_consumer_closed(handle_.get()) != 0; }

  void poll(int milliseconds) {
    const Owned<rd_kafka_event_t, rd_kafka_event_destroy> event(rd_kafka_queue_poll(queue_.get(), milliseconds));
    if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_REBALANCE) return;
    rd_kafka_assign(handle_.get(), nullptr);  // it takes none of the partitions that it is given
    if (!std::exchange(joined_, true))
      rd_kafka_error_destroy(rd_kafka_consumer_close_queue(handle_.get(), queue_.get()));
  }

 private:
  static void destroy(rd_kafka_t* handle) { rd_kafka_destroy_flags(handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE); }

  Owned<rd_kafka_t, destroy> handle_;
  Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> queue_;
  bool joined_ = false;
};

}  // namespace

std::vector<Result<void>> Client::join_and_leave(std::span<const GroupId> groups,
                                                 std::chrono::milliseconds session_timeout) {
  Properties properties{{"bootstrap.servers", fmt::to_string(fmt::join(addresses(), ","))},
                        {"group.protocol", "classic"},
                        {"partition.assignment.strategy", "range"},
                        {"session.timeout.ms", fmt::to_string(session_timeout.count())}};
  properties.insert(properties_.begin(), properties_.end());
  std::vector<PassingMember> members;
  members.reserve(groups.size());
  try {
    for (const GroupId& group : groups) members.emplace_back(properties, group);
  } catch (const std::invalid_argument& error) {  // such as a certificate file that has gone since the start
    return {groups.size(), std::unexpected(Failure{.message = error.what()})};
  }
  const auto deadline = std::chrono::steady_clock::now() + 3 * call_timeout;
  while (!std::ranges::all_of(members, &PassingMember::has_left) && !interrupted_ &&
         std::chrono::steady_clock::now() < deadline) {
    for (PassingMember& member : members) member.poll(5);
  }
  std::vector<Result<void>> results(groups.size());
  for (size_t i = 0; i < groups.size(); ++i) {
    if (!members[i].has_left())
      results[i] = std::unexpected(Failure{Error::request_timed_out, "it could not be joined"});
  }
  return results;
}

}  // namespace dogear::cluster
