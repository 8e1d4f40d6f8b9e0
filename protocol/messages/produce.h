// What comes before a Produce request's records, which are never decoded.
#pragma once

#include "protocol/apis.h"

namespace dogear::protocol {

struct ProduceRequestStart {
  std::optional<std::string_view> transactional_id;
  int16_t acks = 0;
  std::string_view rest;

  static void fields(auto& wire, auto& self) {
    wire(self.transactional_id, since(3));
    wire(self.acks);
  }
};

}  // namespace dogear::protocol
