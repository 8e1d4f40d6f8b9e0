#pragma once

#include <algorithm>
#include <expected>
#include <map>
#include <string>

#include <fmt/core.h>

#include "proxy/cluster/cluster.h"

namespace dogear::coordinator {

// What each broker has said of offsets.retention.minutes.
class BrokerRetentions {
 public:
  using Answer = std::expected<std::chrono::milliseconds, std::string>;

  void note(BrokerId broker, const Answer& answer, Instant now) {
    Entry& entry = entries_[broker];
    entry.asked = now;
    entry.failure = answer ? "" : fmt::format("broker {}: {}", broker, answer.error());
    if (!answer) return;
    entry.time = *answer;
    entry.answered = now;
  }

  Instant last_asked(BrokerId broker) const {
    const auto found = entries_.find(broker);
    return found != entries_.end() ? found->second.asked : Instant{};
  }

  // Empty if each of these brokers answered when it was last asked.
  std::string why_unknown(const std::vector<cluster::Broker>& brokers) const {
    for (const cluster::Broker& broker : brokers) {
      const auto found = entries_.find(broker.id);
      if (found == entries_.end()) return fmt::format("broker {}: it has not been asked yet", broker.id);
      if (!found->second.failure.empty()) return found->second.failure;
    }
    return brokers.empty() ? "there is no broker" : "";
  }

  // A broker that fails or is missing may only be restarting, so its last answer counts for another day.
  std::chrono::milliseconds longest(Instant now) const {
    std::chrono::milliseconds time{0};
    for (const auto& [broker, entry] : entries_) {
      if (now - entry.answered < std::chrono::days{1}) time = std::max(time, entry.time);
    }
    return time;
  }

 private:
  struct Entry {
    std::chrono::milliseconds time{0};
    Instant answered;
    Instant asked;
    std::string failure;
  };

  std::map<BrokerId, Entry> entries_;
};

}  // namespace dogear::coordinator
