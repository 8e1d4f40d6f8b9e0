#pragma once

#include <string>

#include "protocol/types.h"

namespace dogear::coordinator {

// Who a client is to its broker.
struct Identity {
  // Two connections have the same key only if they lead to the same broker, with the same certificate, SASL mechanism
  // and credential. It is empty if that cannot be told.
  std::string key;
  Instant expiry = never;  // of the login; no verdict on the client's rights is kept past it
  bool anonymous = false;  // it has neither logged in nor shown a certificate

  // For the audit alone. The name is empty where the mechanism hides it.
  std::string user;
  std::string via;  // sasl or certificate
};

}  // namespace dogear::coordinator
