// dogear's own records of what it changes in members' assignments without a rebalance.
#pragma once

#include "protocol/messages/consumer_protocol.h"
#include "storage/records/operator_records.h"

namespace dogear::storage {

// The level that these records need, as do AmendedMemberRecord, a policy's grace time, and skips. See
// `Log::common_level`.
constexpr int steering_level = 3;

constexpr protocol::Format steering_format{.version = 0, .flexible = true};

// Which members are to have no partitions.
struct Drain {
  enum class By : int8_t { client_id, member, host };

  int8_t by_number = 0;
  std::string value;  // a shell pattern, or a member's id or instance id

  By by() const { return By{by_number}; }
  friend bool operator==(const Drain&, const Drain&) = default;

  static void fields(auto& wire, auto& self) {
    wire(self.by_number);
    wire(self.value);
  }
};

inline std::string_view name_of(Drain::By by) {
  return by == Drain::By::client_id ? "client_id" : by == Drain::By::member ? "member" : "host";
}

// What operators have ordered.
struct OrdersRecord {
  static constexpr int16_t key_type = 1012;
  static constexpr protocol::Format format = steering_format;

  std::vector<protocol::NamedPartitions> paused;  // an empty list of partitions means the whole topic
  std::vector<Drain> drains;

  static void fields(auto& wire, auto& self) {
    wire(self.paused);
    wire(self.drains);
  }
};

// The partitions that a member has had since before their offsets were changed, and must give up.
struct ReleasingRecord {
  static constexpr int16_t key_type = 1013;
  static constexpr protocol::Format format = steering_format;

  Participant member;
  std::vector<protocol::NamedPartitions> topics;
  bool hurried = false;  // an operator will not wait for its rebalance timeout

  static void fields(auto& wire, auto& self) {
    wire(self.member);
    wire(self.topics);
    wire(self.hurried);
  }
};

// The partitions of one topic whose offsets have lately been changed under running members.
struct SeeksRecord {
  static constexpr int16_t key_type = 1014;
  static constexpr protocol::Format format = steering_format;

  struct Seek {
    int32_t partition = 0;
    int64_t floor = -1;  // the new offset, if it is ahead of the old one
    Timestamp until;

    static void fields(auto& wire, auto& self) {
      wire(self.partition);
      wire(self.floor);
      wire(self.until);
    }
  };

  std::vector<Seek> seeks;  // in order of partition

  static void fields(auto& wire, auto& self) { wire(self.seeks); }
};

// A seat is the partitions that the assignor meant for one member. It is stored only if it cannot be derived from
// the member's own assignment.
struct SeatRecord {
  static constexpr int16_t key_type = 1015;
  static constexpr protocol::Format format = steering_format;

  enum class State : int8_t {
    held,       // by a member that is given only some of it
    inherited,  // by one that has yet to make progress in it
    empty,      // its member has left
    awaited,    // a newcomer has none yet
  };

  int32_t epoch = 0;  // or generation; the next one ends all seats
  int8_t state_number = 0;
  std::string client_id;
  std::vector<std::string> topics;  // the subscription, in order
  std::string regex;
  Bytes assignment;
  int64_t offsets_sum = 0;  // when it was inherited

  State state() const { return State{state_number}; }

  static void fields(auto& wire, auto& self) {
    wire(self.epoch);
    wire(self.state_number);
    wire(self.client_id);
    wire(self.topics);
    wire(self.regex);
    wire(self.assignment);
    wire(self.offsets_sum);
  }
};

// A static member goes by its instance id, which outlasts its restarts.
struct SeatKey {
  bool is_static = false;
  std::string name;

  friend auto operator<=>(const SeatKey&, const SeatKey&) = default;

  static void fields(auto& wire, auto& self) {
    wire(self.is_static);
    wire(self.name);
  }
};

}  // namespace dogear::storage
