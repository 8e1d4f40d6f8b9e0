#pragma once

#include "proxy/relay/faults/rules.h"
#include "proxy/relay/local/local.h"

namespace dogear::relay {

// Shows a request to the fault rules, and does what the one that fires asks for. Then, unless that was the end of it,
// the request is served by `local`. False if it is not one of those, and is still to be relayed.
// Throws Disconnected to close the connection.
Task<bool> serve_with_faults(Local& local, Faults& faults, std::string_view frame,
                             const shards::Errand::Partitions* scope = nullptr);

}  // namespace dogear::relay
