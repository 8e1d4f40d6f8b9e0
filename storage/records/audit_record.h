#pragma once

#include "storage/records/steering_records.h"

namespace dogear::storage {

// One entry of the audit log: who did what. It may be written only from `steering_level` on.
struct AuditRecord {
  static constexpr int16_t key_type = 1017;
  static constexpr protocol::Format format = steering_format;

  Timestamp time;
  std::string action;
  std::optional<std::string> group;  // null if it is about many, or about dogear
  std::string detail;
  std::string user;     // as it was verified; empty if nothing was
  std::string via;      // how: token, sso, sasl or certificate
  std::string claimed;  // a login name or a client id, which anybody could give
  std::string host;

  static void fields(auto& wire, auto& self) {
    wire(self.time);
    wire(self.action);
    wire(self.detail);
    wire(self.user);
    wire(self.via);
    wire(self.claimed);
    wire(self.host);
  }
  static void tagged_fields(auto& tag, auto& self) { tag(0, self.group); }
};

}  // namespace dogear::storage
