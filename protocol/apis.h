// The APIs that dogear knows. Any other is hidden from clients, since its replies could reveal a broker's address.
#pragma once

#include <string_view>

#include "protocol/wire.h"

namespace dogear::protocol {

// Only the keys that dogear looks into have names.
enum class ApiKey : int16_t {
  produce = 0,
  fetch = 1,
  list_offsets = 2,
  metadata = 3,
  offset_commit = 8,
  offset_fetch = 9,
  find_coordinator = 10,
  join_group = 11,
  heartbeat = 12,
  leave_group = 13,
  sync_group = 14,
  describe_groups = 15,
  list_groups = 16,
  sasl_handshake = 17,
  api_versions = 18,
  create_topics = 19,
  delete_topics = 20,
  init_producer_id = 22,
  add_partitions_to_txn = 24,
  add_offsets_to_txn = 25,
  end_txn = 26,
  txn_offset_commit = 28,
  describe_acls = 29,
  describe_configs = 32,
  sasl_authenticate = 36,
  delete_groups = 42,
  offset_delete = 47,
  describe_cluster = 60,
  consumer_group_heartbeat = 68,
  consumer_group_describe = 69,
  describe_topic_partitions = 75,
  share_group_heartbeat = 76,
  share_group_describe = 77,
  share_fetch = 78,
  share_acknowledge = 79,
  streams_group_heartbeat = 88,
  streams_group_describe = 89,
};

constexpr size_t api_key_count = 95;

struct Api {
  std::string_view name;
  Versions versions;
  Versions flexible;

  Format format(Version version) const { return {version, flexible.has(version)}; }
};

// Null for a key that dogear does not know.
const Api* find_api(ApiKey key);

// For the named keys.
const Api& api(ApiKey key);

}  // namespace dogear::protocol
