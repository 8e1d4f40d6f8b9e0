// Notices topics that are deleted and created again.
//
// An offset that is stored under a stale topic id is lost, so a commit normally asks the broker about its topics. A
// member's commit may skip that if it follows another of its own in the same generation, and moves no offset or leader
// epoch backwards. But it too asks after any of these signs of a new topic:
//  - a relayed DeleteTopics;
//  - another id for the name, in a probe or in relayed Metadata;
//  - relayed Metadata that names the topic, in a version too old to have ids.
// A consumer cannot read the new topic unnoticed, since it needs Metadata to find the leaders.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "protocol/wire.h"
#include "proxy/coordinator/topic_catalog.h"

namespace dogear::coordinator {

// The ids and sizes of the topics that local groups have used lately, whoever asked and whichever broker answered. It
// answers no client: it notices that a topic has been created anew, and says how to ask about one. Thread-safe.
class KnownTopics {
 public:
  // Each gives only the topic's name, id and partitions.
  std::optional<Topic> find(const std::string& name);
  std::optional<Topic> find(const Uuid& id);

  // Takes the answer to a probe.
  void learn(const Topic& topic);
  // Takes what follows the brokers in a relayed Metadata response. A consumer needs one to read a new topic.
  void see_metadata(std::string_view topics, protocol::Format format, Instant now);

  // Answers that were asked for up to this time may describe a topic that is gone, so they must not be reused.
  Instant changed() const { return changed_.load(std::memory_order_relaxed); }
  void note_change(Instant time);
  // Whether Metadata that is too old to have ids has named the topic since it was asked about.
  bool is_in_doubt(const Topic& topic);

 private:
  // Checks an answer against what is known. False if the known topic is gone or has another id, and then forgets it. An
  // empty id contradicts nothing.
  bool confirm(Error error, std::string_view name, const Uuid& id);

  void note_doubt(std::string_view name, Instant now);

  std::mutex mutex_;
  absl::flat_hash_map<std::string, Topic> by_name_;
  absl::flat_hash_map<Uuid, std::string> names_;
  absl::flat_hash_map<std::string, Instant> doubts_;
  std::atomic<Instant> last_doubt_;
  Instant tidied_;
  std::atomic<Instant> changed_;
};

}  // namespace dogear::coordinator
