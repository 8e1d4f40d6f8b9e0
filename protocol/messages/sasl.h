// What dogear reads of a SASL exchange.
#pragma once

#include "protocol/apis.h"

namespace dogear::protocol {

struct SaslHandshakeRequest {
  std::string mechanism;

  static void fields(auto& wire, auto& self) { wire(self.mechanism); }
};

struct SaslHandshakeResponse {
  Error error{};
  std::vector<std::string> mechanisms;

  static void fields(auto& wire, auto& self) {
    wire(self.error);
    wire(self.mechanisms);
  }
};

struct SaslAuthenticateRequest {
  BytesView token;

  static void fields(auto& wire, auto& self) { wire(self.token); }
};

struct SaslAuthenticateResponse {
  Error error{};
  std::optional<std::string_view> message;
  BytesView token;
  int64_t lifetime_ms = 0;  // 0 is for ever

  static void fields(auto& wire, auto& self) {
    wire(self.error);
    wire(self.message);
    wire(self.token);
    wire(self.lifetime_ms, since(1));
  }
};

}  // namespace dogear::protocol
