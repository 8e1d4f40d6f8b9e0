#pragma once

#include "protocol/wire.h"

namespace dogear {

// In place of a random one. They sort as their numbers do.
inline Uuid numbered_uuid(uint64_t number) {
  Uuid id;
  protocol::encode(number, {}).copy(id.bytes.data() + sizeof number, sizeof number);
  return id;
}

}  // namespace dogear
