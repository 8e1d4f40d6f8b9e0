// The names of Kafka's error codes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol/types.h"

namespace dogear::protocol {

// Such as NOT_COORDINATOR. A code that is newer than dogear gives its number.
std::string name_of(Error error);

std::optional<Error> error_named(std::string_view name);

}  // namespace dogear::protocol
