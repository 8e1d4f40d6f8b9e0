// What makes an import of many groups whole or nothing. Each group's change carries the import's batch number.
#pragma once

#include "proxy/shards/errand.h"

namespace dogear::shards {

// Undoes the batch in the errand's partitions. It needs nothing of the cluster, whose failure may be the reason.
void take_back_import(const Errand& errand, int64_t batch);

// For the local log alone, whose one journal keeps the order of all partitions' changes. An import is open from before
// its first change until after its last, and one that a crash left open is taken back before any client is served.
void set_import_open(Shards& shards, int64_t batch, bool open);
void take_back_open_imports(Shards& shards);

}  // namespace dogear::shards
