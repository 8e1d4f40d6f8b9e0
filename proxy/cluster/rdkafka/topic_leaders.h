#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "protocol/types.h"

namespace dogear::cluster {

// The leader of each partition of the topics that have been described lately. Any thread may use it.
class TopicLeaders {
 public:
  using Leaders = std::shared_ptr<const std::vector<BrokerId>>;

  // Null unless it was described within that time.
  Leaders find(const std::string& topic, std::chrono::seconds within) {
    const std::scoped_lock lock(mutex_);
    const auto found = topics_.find(topic);
    return found != topics_.end() && Instant::clock::now() < found->second.second + within ? found->second.first
                                                                                           : nullptr;
  }

  void learn(const std::string& topic, std::vector<BrokerId> leaders) {
    const Instant now = Instant::clock::now();
    const std::scoped_lock lock(mutex_);
    topics_[topic] = {std::make_shared<const std::vector<BrokerId>>(std::move(leaders)), now};
    if (now < tidied_ + kept) return;
    tidied_ = now;
    std::erase_if(topics_, [&](const auto& one) { return now >= one.second.second + kept; });
  }

  static constexpr std::chrono::minutes kept{10};

 private:
  std::mutex mutex_;
  std::map<std::string, std::pair<Leaders, Instant>> topics_;
  Instant tidied_;
};

}  // namespace dogear::cluster
