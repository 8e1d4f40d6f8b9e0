#pragma once

#include "protocol/messages/own_fetch.h"
#include "proxy/cluster/cluster.h"

namespace dogear::cluster {

// How far a read_committed consumer would get in this answer to a fetch at `from`, before its first record.
Readable first_readable(const protocol::FetchResponse::Partition& answer, int64_t from);

}  // namespace dogear::cluster
