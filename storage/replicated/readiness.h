#pragma once

#include <string>

#include "storage/replicated/instance_registry.h"
#include "storage/replicated/journal_topic.h"

namespace dogear::storage::replicated {

// Whether clients would be better off with another instance. While the brokers fail all instances alike, each stays
// ready, since it can still relay.
class Readiness {
 public:
  struct Verdict {
    std::string why_not;   // empty if it is ready
    bool cut_off = false;  // its clients are going on without it, so what they left here is stale
  };

  Readiness(const Tuning& tuning, BootInstant now) : tuning_(tuning), read_at_(now), steady_since_(now) {}

  // A presence record has been read, or one of this instance's has been written.
  void read(BootInstant now);
  void written(BootInstant now);

  void note(const Contact& contact, BootInstant now);

  // What this instance tells the others in pings. Just after it has recovered it still says no: they may be about to
  // recover too, and should not conclude that they alone cannot read.
  bool reads_topic(BootInstant now) const;

  bool alone_cannot_read(BootInstant now) const { return others_read_at_ && now - *others_read_at_ < tuning_.silence; }

  Verdict judge(const InstanceRegistry& registry, const JournalTopic::Trouble& trouble, BootInstant now) const;

 private:
  Tuning tuning_;
  BootInstant read_at_;
  BootInstant steady_since_;
  std::optional<BootInstant> unread_write_at_;  // the first since the last read
  std::optional<BootInstant> others_read_at_;   // when another reported reading, long after this one last did
};

}  // namespace dogear::storage::replicated
