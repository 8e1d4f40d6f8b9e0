// DescribeAcls, as far as it tells whether a broker has an authorizer.
#pragma once

#include "protocol/apis.h"

namespace dogear::protocol {

struct DescribeAclsResponse {
  Timeout throttle{};
  Error error{};  // security_disabled without an authorizer
  std::string_view rest;

  static void fields(auto& wire, auto& self) {
    wire(self.throttle);
    wire(self.error);
  }
};

// Only the response's error code matters, so the filter is meant to match no ACL.
struct DescribeAclsRequest {
  static constexpr ApiKey key = ApiKey::describe_acls;
  static constexpr Version version = 2;
  using Response = DescribeAclsResponse;

  static constexpr int8_t any = 1;
  int8_t resource_type = any;
  std::string resource = "dogear-probe";
  int8_t pattern_type = any;
  std::optional<std::string> principal;
  std::optional<std::string> host;
  int8_t operation = any;
  int8_t permission = any;

  static void fields(auto& wire, auto& self) {
    wire(self.resource_type);
    wire(self.resource);
    wire(self.pattern_type);
    wire(self.principal);
    wire(self.host);
    wire(self.operation);
    wire(self.permission);
  }
};

}  // namespace dogear::protocol
