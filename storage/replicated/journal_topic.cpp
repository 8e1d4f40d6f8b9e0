#include "storage/replicated/journal_topic.h"

namespace dogear::storage {

void JournalTopic::perform(int32_t partition, const replicated::Effects& effects) {
  if (effects.reading) *effects.reading ? start_reading(partition) : stop_reading(partition);
  for (const auto& [tag, bytes] : effects.writes) write(partition, tag, bytes);
  if (effects.trim_before) trim(partition, *effects.trim_before);
}

}  // namespace dogear::storage
