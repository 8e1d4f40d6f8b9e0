#pragma once

#include <map>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "protocol/messages/consumer_protocol.h"
#include "proxy/groups/consumer/current_assignment.h"
#include "proxy/groups/consumer/metadata.h"

namespace dogear::groups {

// In order, and each once.
std::vector<std::string> as_set(std::vector<std::string> names);

// The topics that a consumer group's members subscribe to, by name or by regular expression, as last seen.
class Subscriptions {
 public:
  using Subscriber = storage::ConsumerMemberRecord;

  explicit Subscriptions(GroupId group) : group_(std::move(group)) {}

  // Of records, in recovery. Null is a tombstone.
  void apply(const std::string& name, const std::optional<TopicShape>& shape);
  void apply(const std::string& regex, std::optional<storage::ResolvedRegexRecord> record);

  // These two write their records, and apply them.
  void set_shape(StepContext& step, const std::string& name, const std::optional<TopicShape>& shape);
  void set_matches(StepContext& step, const std::string& regex, std::vector<std::string> topics);

  // `change` is +1 or -1.
  void count(const Subscriber& subscriber, int change);

  void add_to_query(Instant now, const MemberId& member, const Subscriber& subscriber, MetadataQuery& query) const;

  // Each says whether anything that bears on the assignment has changed.
  bool learn_topics(StepContext& step, const MetadataSnapshot& snapshot);
  bool learn_matches(StepContext& step, const MemberId& member, const MetadataSnapshot& snapshot);

  // `held` says whether a member still has a partition of the topic.
  void forget_unused(StepContext& step, const std::function<bool(const Uuid&)>& held);
  void forget_unused_regexes(StepContext& step);
  void erase(StepContext& step) const;

  // What the topics and the patterns' matches take, and how much learning that metadata would add.
  size_t bytes() const { return bytes_; }
  size_t growth(const MetadataSnapshot& snapshot) const;

  bool includes(const std::string& topic) const;
  const TopicShape* shape_of(const std::string& topic) const;
  const std::string* name_of(const Uuid& id) const;

  // Both leave out the partitions of topics that are not known.
  Partitions by_id(const std::vector<protocol::NamedPartitions>& topics) const;
  std::vector<protocol::NamedPartitions> by_name(const Partitions& partitions) const;

  // Of the subscriber's topics that exist, in order of id.
  std::vector<const TopicShape*> shapes_of(const Subscriber& subscriber) const;

 private:
  struct Topic {
    std::optional<TopicShape> shape;
    Instant checked;
  };

  // One member's rights decide what a pattern matches, or members with different rights would take turns.
  struct Pattern {
    std::vector<std::string> topics;
    MemberId resolver;
    Instant due;
  };

  const std::vector<std::string>& matches_of(const Subscriber& subscriber) const;

  Topic& topic_named(const std::string& name);
  size_t record_bytes(const std::string& name) const { return group_.text.size() + name.size(); }
  size_t record_bytes(const std::string& regex, const std::vector<std::string>& matches) const;

  GroupId group_;
  size_t bytes_ = 0;
  absl::flat_hash_map<std::string, int> by_name_;  // how many members
  std::map<std::string, int> by_regex_;
  std::map<std::string, Topic> topics_;
  std::map<std::string, Pattern> patterns_;
  absl::flat_hash_map<Uuid, std::string> names_;
};

}  // namespace dogear::groups
