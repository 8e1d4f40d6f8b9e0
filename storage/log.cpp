#include "storage/log.h"

#include <cstdlib>
#include <limits>

#include "protocol/text.h"

namespace dogear::storage {

int32_t partition_for(std::string_view group, int32_t partitions) {
  const int32_t hash = protocol::java_hash(group);
  return hash == std::numeric_limits<int32_t>::min() ? 0 : std::abs(hash) % partitions;
}

}  // namespace dogear::storage
