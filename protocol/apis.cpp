#include "protocol/apis.h"

#include <array>

namespace dogear::protocol {
namespace {

constexpr Version never = std::numeric_limits<Version>::max();

struct Row {
  size_t key;
  std::string_view name;
  Version newest;
  Version flexible_from;
};

// What brokers serve, up to Kafka 4.4. Before raising a version, check that its reply gained no address.
// clang-format off
constexpr auto rows = std::to_array<Row>({
    {0, "Produce", 13, 9},
    {1, "Fetch", 15, 12},  // later replies hold addresses behind the records, which would have to be walked
    {2, "ListOffsets", 11, 6},
    {3, "Metadata", 13, 9},
    {8, "OffsetCommit", 10, 8},
    {9, "OffsetFetch", 10, 6},
    {10, "FindCoordinator", 6, 3},
    {11, "JoinGroup", 9, 6},
    {12, "Heartbeat", 4, 4},
    {13, "LeaveGroup", 5, 4},
    {14, "SyncGroup", 5, 4},
    {15, "DescribeGroups", 6, 5},
    {16, "ListGroups", 5, 3},
    {17, "SaslHandshake", 1, never},
    {18, "ApiVersions", 5, 3},
    {19, "CreateTopics", 7, 5},
    {20, "DeleteTopics", 6, 4},
    {21, "DeleteRecords", 2, 2},
    {22, "InitProducerId", 6, 2},
    {23, "OffsetForLeaderEpoch", 4, 4},
    {24, "AddPartitionsToTxn", 5, 3},
    {25, "AddOffsetsToTxn", 4, 3},
    {26, "EndTxn", 5, 3},
    {27, "WriteTxnMarkers", 2, 1},
    {28, "TxnOffsetCommit", 6, 3},
    {29, "DescribeAcls", 3, 2},
    {30, "CreateAcls", 3, 2},
    {31, "DeleteAcls", 3, 2},
    {32, "DescribeConfigs", 4, 4},
    {33, "AlterConfigs", 2, 2},
    {34, "AlterReplicaLogDirs", 2, 2},
    {35, "DescribeLogDirs", 5, 2},
    {36, "SaslAuthenticate", 2, 2},
    {37, "CreatePartitions", 3, 2},
    {38, "CreateDelegationToken", 3, 2},
    {39, "RenewDelegationToken", 2, 2},
    {40, "ExpireDelegationToken", 2, 2},
    {41, "DescribeDelegationToken", 3, 2},
    {42, "DeleteGroups", 3, 2},
    {43, "ElectLeaders", 2, 2},
    {44, "IncrementalAlterConfigs", 1, 1},
    {45, "AlterPartitionReassignments", 1, 0},
    {46, "ListPartitionReassignments", 0, 0},
    {47, "OffsetDelete", 0, never},
    {48, "DescribeClientQuotas", 1, 1},
    {49, "AlterClientQuotas", 1, 1},
    {50, "DescribeUserScramCredentials", 0, 0},
    {51, "AlterUserScramCredentials", 0, 0},
    {55, "DescribeQuorum", 2, 0},  // controllers' addresses are for operators, who reach them directly
    {57, "UpdateFeatures", 2, 0},
    {60, "DescribeCluster", 2, 0},
    {61, "DescribeProducers", 0, 0},
    {64, "UnregisterBroker", 0, 0},
    {65, "DescribeTransactions", 0, 0},
    {66, "ListTransactions", 2, 0},
    {68, "ConsumerGroupHeartbeat", 1, 0},
    {69, "ConsumerGroupDescribe", 1, 0},
    {71, "GetTelemetrySubscriptions", 0, 0},
    {72, "PushTelemetry", 0, 0},
    {74, "ListConfigResources", 1, 0},
    {75, "DescribeTopicPartitions", 0, 0},
    {76, "ShareGroupHeartbeat", 1, 0},
    {77, "ShareGroupDescribe", 1, 0},
    {78, "ShareFetch", 2, 0},
    {79, "ShareAcknowledge", 2, 0},
    {80, "AddRaftVoter", 1, 0},
    {81, "RemoveRaftVoter", 0, 0},
    {83, "InitializeShareGroupState", 0, 0},
    {84, "ReadShareGroupState", 0, 0},
    {85, "WriteShareGroupState", 1, 0},
    {86, "DeleteShareGroupState", 0, 0},
    {87, "ReadShareGroupStateSummary", 1, 0},
    {88, "StreamsGroupHeartbeat", 1, 0},
    {89, "StreamsGroupDescribe", 1, 0},
    {90, "DescribeShareGroupOffsets", 1, 0},
    {91, "AlterShareGroupOffsets", 0, 0},
    {92, "DeleteShareGroupOffsets", 0, 0},
    {93, "StreamsGroupTopologyDescriptionUpdate", 0, 0},
    {94, "UnregisterController", 0, 0},
});
// clang-format on

constexpr auto by_key = [] {
  std::array<Api, api_key_count> table{};
  for (const Row& row : rows) table.at(row.key) = {row.name, until(row.newest), since(row.flexible_from)};
  return table;
}();

}  // namespace

const Api* find_api(ApiKey key) {
  const auto index = static_cast<size_t>(key);
  return index < by_key.size() && !by_key[index].name.empty() ? &by_key[index] : nullptr;
}

const Api& api(ApiKey key) {
  const Api* found = find_api(key);
  invariant(found != nullptr, "a named API is in the table");
  return *found;
}

}  // namespace dogear::protocol
