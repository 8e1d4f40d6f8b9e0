#pragma once

#include <functional>

#include "storage/records/change.h"
#include "storage/replicated/tuning.h"

namespace dogear::storage {

class JournalTopic;

// Makes the records that `source` replays the content of the replicated log, and gives how many bytes are live.
// `source` is called once, before anything is written, and puts each record in its partition of the topic.
//
// Blocks. Throws std::runtime_error with one line if an instance is running, the log holds records, `source` holds an
// unfinished import of offsets or the cluster fails. After an import that was cut short, instances refuse to start
// until one has finished.
uint64_t import_into(JournalTopic& topic, const std::function<void(const Replay&)>& source,
                     const replicated::Tuning& tuning = {});

}  // namespace dogear::storage
