#include "storage/replicated/readiness.h"

#include <fmt/format.h>

#include "storage/replicated/instance_address.h"

namespace dogear::storage::replicated {

void Readiness::read(BootInstant now) {
  if (now - std::exchange(read_at_, now) > 3 * tuning_.beat)
    steady_since_ = others_read_at_ ? now : now + tuning_.recovery;
  unread_write_at_.reset();
  others_read_at_.reset();
}

void Readiness::written(BootInstant now) {
  if (!unread_write_at_) unread_write_at_ = now;
}

void Readiness::note(const Contact& contact, BootInstant now) {
  if (contact.reads_topic && now - read_at_ >= tuning_.silence - tuning_.beat / 2) others_read_at_ = now;
}

bool Readiness::reads_topic(BootInstant now) const {
  return now - read_at_ <= 3 * tuning_.beat && now - steady_since_ >= tuning_.silence - tuning_.beat;
}

Readiness::Verdict Readiness::judge(const InstanceRegistry& registry, const JournalTopic::Trouble& trouble,
                                    BootInstant now) const {
  if (alone_cannot_read(now)) return {"it cannot read the topic, though other instances can", true};
  if (const auto* peer = registry.out_of_reach(now)) {
    return {fmt::format("it cannot reach the instance at {}: {}", host_and_port(peer->presence.address),
                        peer->reach.failure()),
            peer->reach.broken_for() >= tuning_.unreachable};
  }
  if (now - read_at_ < tuning_.unreachable) return {};
  const bool alone = registry.alone_since(now - tuning_.unreachable);
  if (trouble.refused) return {trouble.text, alone};
  // After a broker's failover, the producer may find the new leader long before the consumer does.
  if (unread_write_at_ && now - *unread_write_at_ > tuning_.stall_timeout + tuning_.recovery)
    return {"it can write the topic, but not read it", alone};
  return {.cut_off = alone};
}

}  // namespace dogear::storage::replicated
