#include "storage/replicated/journal_topic.h"

namespace dogear::storage {

void JournalTopic::perform(int32_t partition, const replicated::TopicActions& actions) {
  if (actions.reading) read(partition, *actions.reading);
  for (const auto& [tag, bytes] : actions.writes) write(partition, tag, bytes);
  if (actions.trim_before) trim(partition, *actions.trim_before);
}

}  // namespace dogear::storage
