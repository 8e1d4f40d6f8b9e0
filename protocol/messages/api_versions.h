// ApiVersions.
#pragma once

#include "protocol/apis.h"

namespace dogear::protocol {

struct ApiVersionsResponse {
  struct Offer {
    int16_t key = 0;
    Versions versions;

    static void fields(auto& wire, auto& self) {
      wire(self.key);
      wire(self.versions.oldest);
      wire(self.versions.newest);
    }
  };

  Error error{};
  std::vector<Offer> apis;
  std::string_view rest;  // the throttle time and the cluster's features

  static void fields(auto& wire, auto& self) {
    wire(self.error);
    wire(self.apis);
  }
};

// Only v0, which has no fields, is ever written.
struct ApiVersionsRequest {
  static constexpr ApiKey key = ApiKey::api_versions;
  using Response = ApiVersionsResponse;

  static void fields(auto& /*wire*/, auto& /*self*/) {}
};

}  // namespace dogear::protocol
