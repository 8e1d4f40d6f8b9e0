// The values that Kafka's messages and records are made of.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace dogear {

constexpr size_t kibibyte = 1024;
constexpr size_t mebibyte = 1024 * kibibyte;

// For timers and timeouts. It means nothing after a restart, so what is stored is a Timestamp.
using Instant = std::chrono::steady_clock::time_point;
constexpr Instant never = Instant::max();

using TopicPartition = std::pair<std::string, int32_t>;
using LogPartitions = std::vector<int32_t>;  // of dogear's own log, in order

// A string that is one kind of identifier, so that mixing two kinds does not compile.
template <class Kind>
struct Id {
  std::string text;

  Id() = default;
  explicit Id(std::string_view value) : text(value) {}

  bool empty() const { return text.empty(); }
  friend auto operator<=>(const Id&, const Id&) = default;

  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const Id& id) {
    return Hash::combine(std::move(hash), id.text);
  }
};

using GroupId = Id<struct GroupKind>;
using MemberId = Id<struct MemberKind>;
using InstanceId = Id<struct InstanceKind>;

// Bytes that only clients interpret, such as a member's subscription.
struct Bytes {
  std::string data;
  friend bool operator==(const Bytes&, const Bytes&) = default;
};

// All zeros means "none".
struct Uuid {
  std::array<char, 16> bytes{};

  bool empty() const { return *this == Uuid{}; }
  friend auto operator<=>(const Uuid&, const Uuid&) = default;

  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const Uuid& id) {
    return Hash::combine(std::move(hash), id.bytes);
  }
};

using BrokerId = int32_t;
using Generation = int32_t;

// Milliseconds as the wire has them: a duration in 32 bits, a wall-clock time in 64.
using Timeout = std::chrono::duration<int32_t, std::milli>;
using Timestamp = std::chrono::sys_time<std::chrono::milliseconds>;

// The error codes that dogear gives or acts on. Any other code passes through as its number.
enum class Error : int16_t {
  unknown_server_error = -1,
  none = 0,
  unknown_topic_or_partition = 3,
  leader_not_available = 5,
  request_timed_out = 7,
  replica_not_available = 9,
  offset_metadata_too_large = 12,
  coordinator_load_in_progress = 14,
  coordinator_not_available = 15,
  not_coordinator = 16,
  invalid_topic = 17,
  illegal_generation = 22,
  inconsistent_group_protocol = 23,
  invalid_group_id = 24,
  unknown_member_id = 25,
  invalid_session_timeout = 26,
  rebalance_in_progress = 27,
  topic_authorization_failed = 29,
  group_authorization_failed = 30,
  unsupported_version = 35,
  invalid_request = 42,
  security_disabled = 54,
  operation_not_attempted = 55,
  non_empty_group = 68,
  group_id_not_found = 69,
  member_id_required = 79,
  group_max_size_reached = 81,
  fenced_instance_id = 82,
  group_subscribed_to_topic = 86,
  unstable_offset_commit = 88,
  unknown_topic_id = 100,
  fenced_member_epoch = 110,
  unreleased_instance_id = 111,
  unsupported_assignor = 112,
  stale_member_epoch = 113,
  invalid_regular_expression = 128,
  rebootstrap_required = 129,
};

}  // namespace dogear
