// A classic group as Kafka stores it: key type 2.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/wire.h"

namespace dogear::storage {

struct ClassicGroupRecord {
  static constexpr int16_t key_type = 2;
  static constexpr protocol::Format format{.version = 3, .flexible = false};

  struct Member {
    MemberId id;
    std::optional<InstanceId> instance;
    std::string client_id;
    std::string client_host;
    Timeout rebalance_timeout{};
    Timeout session_timeout{};
    Bytes subscription;
    Bytes assignment;

    static void fields(auto& wire, auto& self) {
      wire(self.id);
      wire(self.instance);
      wire(self.client_id);
      wire(self.client_host);
      wire(self.rebalance_timeout);
      wire(self.session_timeout);
      wire(self.subscription);
      wire(self.assignment);
    }
  };

  std::string protocol_type;
  Generation generation = 0;
  std::optional<std::string> protocol;
  std::optional<MemberId> leader;
  Timestamp state_time;
  std::vector<Member> members;

  static void fields(auto& wire, auto& self) {
    wire(self.protocol_type);
    wire(self.generation);
    wire(self.protocol);
    wire(self.leader);
    wire(self.state_time);
    wire(self.members);
  }
};

// What restarts have changed about a static member since its ClassicGroupRecord was written. Kafka would rewrite the
// whole group instead. These records are deleted just before the group's next record is written.
struct RestartedMemberRecord {
  static constexpr int16_t key_type = 1010;
  static constexpr protocol::Format format{.version = 0, .flexible = true};
  static constexpr int level = 2;  // see `Log::common_level`

  MemberId id;
  Timeout rebalance_timeout{};
  Timeout session_timeout{};
  Bytes subscription;

  static void fields(auto& wire, auto& self) {
    wire(self.id);
    wire(self.rebalance_timeout);
    wire(self.session_timeout);
    wire(self.subscription);
  }
};

// A member that has come, changed or gone without a rebalance since its group's record was written. It overrides both
// records above, and is also deleted just before the group's next record is written.
struct AmendedMemberRecord {
  static constexpr int16_t key_type = 1011;
  static constexpr protocol::Format format{.version = 0, .flexible = true};

  std::optional<ClassicGroupRecord::Member> member;  // null if it has gone

  static void fields(auto& /*wire*/, auto& /*self*/) {}
  static void tagged_fields(auto& tag, auto& self) { tag(0, self.member); }
};

}  // namespace dogear::storage
