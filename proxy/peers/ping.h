// A ping and its answer, which are the same message.
#pragma once

#include "proxy/peers/link.h"

namespace dogear::peers {

constexpr size_t ping_limit = 128 * kibibyte;

void write_ping(Channel& channel, const Directory& directory);

// Tells the log and the coordinator what the ping says. Throws protocol::Malformed.
void take_ping(std::string_view body, storage::replicated::Contact::Kind kind, const Directory& directory);

}  // namespace dogear::peers
