#pragma once

#include "proxy/cluster/topics.h"
#include "proxy/groups/operating/resets.h"
#include "proxy/shards/moves.h"

namespace dogear::shards {

// An operator's change to one group's offsets: finds what the cluster has to say about it, plans it, and if asked to,
// carries it out. Calls block, and throw Refused.
class OffsetEdits {
 public:
  // What the cluster has said of topics. The edits of many groups share one, and so ask once.
  struct KnownTopics {
    std::map<std::string, std::optional<cluster::TopicFacts>> facts;
    std::map<groups::TopicPartition, groups::Wish::Bounds> bounds;
  };

  struct Options {
    bool execute = false;
    bool live = false;
    std::string by;
    int64_t batch = 0;
    std::shared_ptr<KnownTopics> known = std::make_shared<KnownTopics>();
    std::shared_ptr<Moves::Listing> listing;
  };

  struct Reset {
    enum class To { earliest, latest, current, offset, shift, time };

    To to = To::earliest;
    int64_t value = 0;
    std::map<std::string, std::set<int32_t>> topics;  // none is all that have offsets; no partitions is all
  };

  struct Plan {
    groups::History::Kind kind{};
    size_t members = 0;
    std::vector<groups::PlannedChange> changes;
    std::optional<std::pair<int64_t, groups::History::Record>> undone;  // without its topics
  };

  struct Refused : std::runtime_error {
    Refused(Moves::Refusal::Kind why, const std::string& message) : std::runtime_error(message), kind(why) {}

    Moves::Refusal::Kind kind;
  };

  OffsetEdits(const Errand& errand, Moves moves, cluster::Client& client, GroupId id, Options options)
      : errand_(errand), moves_(std::move(moves)), client_(client), id_(std::move(id)), options_(std::move(options)) {
    moves_.use(options_.listing);
  }

  Plan reset(const Reset& reset);
  Plan restore(Timestamp time);
  Plan undo();

  // A wish's note says where it comes from, for the errors. `exactly` removes the offsets that are not wished for, and
  // keeps the others even if they are outside the log.
  enum class Import { over, exactly };
  Plan import(std::vector<groups::Wish> wishes, Import how);

 private:
  enum class Missing { refuse, drop };

  struct Current {
    groups::OffsetTable offsets;
    size_t members = 0;
  };

  Current read_current();
  void look_up(std::vector<groups::Wish>& wishes, Missing missing);
  void find_times(std::vector<groups::Wish>& wishes, int64_t time_ms);
  Plan finish(Plan plan, std::vector<groups::Wish> wishes);

  const Errand errand_;
  Moves moves_;
  cluster::Client& client_;
  const GroupId id_;
  const Options options_;
};

}  // namespace dogear::shards
