#pragma once

#include <algorithm>

#include <boost/uuid/random_generator.hpp>

#include "protocol/types.h"

namespace dogear::relay {

// For member ids, since the rules have no random source.
inline Uuid random_uuid() {
  Uuid id;
  std::ranges::copy(boost::uuids::random_generator()(), id.bytes.begin());
  return id;
}

}  // namespace dogear::relay
