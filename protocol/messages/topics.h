// DescribeTopicPartitions and ListOffsets, at the versions that dogear asks for itself, and the topics in the Metadata
// that it relays.
#pragma once

#include "protocol/messages/cluster.h"
#include "protocol/messages/relayed.h"

namespace dogear::protocol {

// Past this many partitions, DescribeTopicPartitions about one of them costs a broker less than Metadata about all.
constexpr int32_t wide_topic_partitions = 64;

struct PartitionCursor {
  std::string topic;
  int32_t partition = 0;

  static void fields(auto& wire, auto& self) {
    wire(self.topic);
    wire(self.partition);
  }
};

struct DescribeTopicPartitionsResponse {
  struct Partition {
    Error error{};
    int32_t index = 0;
    BrokerId leader = -1;
    int32_t leader_epoch = -1;
    std::vector<BrokerId> replicas;
    std::vector<BrokerId> in_sync;
    std::optional<std::vector<BrokerId>> eligible;
    std::optional<std::vector<BrokerId>> last_eligible;
    std::vector<BrokerId> offline;

    static void fields(auto& wire, auto& self) {
      wire(self.error);
      wire(self.index);
      wire(self.leader);
      wire(self.leader_epoch);
      wire(self.replicas);
      wire(self.in_sync);
      wire(self.eligible);
      wire(self.last_eligible);
      wire(self.offline);
    }
  };

  struct Topic {
    Error error{};
    std::optional<std::string> name;
    Uuid id;
    bool internal = false;
    std::vector<Partition> partitions;
    int32_t operations = operations_not_asked;

    static void fields(auto& wire, auto& self) {
      wire(self.error);
      wire(self.name);
      wire(self.id);
      wire(self.internal);
      wire(self.partitions);
      wire(self.operations);
    }
  };

  Timeout throttle{};
  std::vector<Topic> topics;
  std::optional<PartitionCursor> next;

  // For the response to `last_of`. Gives the topic if that partition is still its last, and otherwise null.
  const Topic* ending_at(int32_t partition) const {
    if (next || topics.size() != 1 || topics.front().error != Error::none) return nullptr;
    const std::vector<Partition>& found = topics.front().partitions;
    return found.size() == 1 && found.front().index == partition ? &topics.front() : nullptr;
  }

  static void fields(auto& wire, auto& self) {
    wire(self.throttle);
    wire(self.topics);
    wire(self.next);
  }
};

// Brokers have it from Kafka 3.8 on, unless they use ZooKeeper.
struct DescribeTopicPartitionsRequest {
  static constexpr ApiKey key = ApiKey::describe_topic_partitions;
  static constexpr Version version = 0;
  using Response = DescribeTopicPartitionsResponse;

  struct Topic {
    std::string name;

    static void fields(auto& wire, auto& self) { wire(self.name); }
  };

  std::vector<Topic> topics;
  int32_t most_partitions = 1;
  std::optional<PartitionCursor> from;

  // Asks about the last known partition only, which shows whether the topic has gained more.
  static DescribeTopicPartitionsRequest last_of(const std::string& topic, int32_t partitions) {
    return {.topics = {{topic}}, .from = PartitionCursor{topic, partitions - 1}};
  }

  static void fields(auto& wire, auto& self) {
    wire(self.topics);
    wire(self.most_partitions);
    wire(self.from);
  }
};

// Walks what follows the brokers in a Metadata response, from v1 on, without allocating. `visit` takes each topic's
// error, its name, and its id, which is empty before v10. Throws Malformed.
void each_topic_in_metadata(std::string_view bytes, Format format, auto visit) {
  Reader reader(bytes, format);
  const auto length = [&] {
    return std::max<int64_t>(format.flexible ? int64_t{reader.varint()} - 1 : reader.read<int32_t>(), 0);
  };
  if (format.version >= 2) reader.read<std::optional<std::string_view>>();  // the cluster's id
  reader.read<BrokerId>();                                                  // the controller
  for (int64_t topics = length(); topics > 0; --topics) {
    const auto error = reader.read<Error>();
    const auto name = reader.read<std::optional<std::string_view>>();
    visit(error, name.value_or(""), format.version >= 10 ? reader.read<Uuid>() : Uuid{});
    reader.read<bool>();  // whether it is internal
    for (int64_t partitions = length(); partitions > 0; --partitions) {
      reader.take(format.version >= 7 ? 14 : 10);  // its error, index, leader and leader epoch
      for (int lists = format.version >= 5 ? 3 : 2; lists > 0; --lists) reader.take(length() * sizeof(BrokerId));
      if (format.flexible) reader.skip_tags();
    }
    if (format.version >= 8) reader.read<int32_t>();  // its authorized operations
    if (format.flexible) reader.skip_tags();
  }
}

// ListOffsets as dogear writes it. ListOffsetsRequest reads only the start of a relayed one, in any version.
struct OwnListOffsetsRequest {
  static constexpr ApiKey key = ApiKey::list_offsets;
  static constexpr Version version = 6;
  using Response = ListOffsetsResponse;

  struct Partition {
    int32_t index = 0;
    int32_t leader_epoch = -1;
    int64_t time_ms = -1;

    static void fields(auto& wire, auto& self) {
      wire(self.index);
      wire(self.leader_epoch);
      wire(self.time_ms);
    }
  };

  using Topic = TopicEntry<Partition, never_by_id>;

  BrokerId replica = -1;
  int8_t isolation = 0;  // uncommitted records count
  std::vector<Topic> topics;

  static void fields(auto& wire, auto& self) {
    wire(self.replica);
    wire(self.isolation);
    wire(self.topics);
  }
};

}  // namespace dogear::protocol
