#pragma once

#include "proxy/coordinator/ownership/operator_adoption.h"

namespace dogear::coordinator {

// An operator's change to one group's offsets: finds what the cluster has to say about it, plans it, and if asked to,
// carries it out. Calls block, and throw Refusal.
class OffsetEdits {
 public:
  // What the cluster has said. The edits of many groups share one, and so ask once.
  struct Known {
    std::map<std::string, std::optional<cluster::TopicFacts>> topics;
    std::map<TopicPartition, std::pair<cluster::FoundOffset, cluster::FoundOffset>> logs;  // start and end
    std::unique_ptr<SharedListing> listing;
  };

  OffsetEdits(const Job& job, GroupId id, EditOptions options,
              std::shared_ptr<Known> known = std::make_shared<Known>());

  // Throws Refusal to reject a plan. It runs in the same step that would execute the plan.
  using Check = std::function<void(const EditPlan&)>;

  EditPlan reset(const Reset& reset);
  EditPlan restore(Timestamp time);
  EditPlan undo(const Check& check = {});
  EditPlan remove(const groups::TopicChoice& topics);
  EditPlan apply(const EditPlan& shown);  // in apply.cpp
  EditPlan skip(const Skip& skip);        // in skip.cpp
  // `over` changes only the named offsets. `exactly` also removes the others, and keeps the named ones as they are even
  // if they are outside the log.
  enum class Mode { over, exactly };
  EditPlan import(std::vector<groups::OffsetChange> requested, Mode how);

 private:
  enum class Missing { refuse, drop };

  struct Current {
    groups::OffsetTable offsets;
    size_t members = 0;
    bool exists = false;
    std::optional<int64_t> last_edit;
  };

  Current read_current();
  void look_up(std::vector<groups::OffsetChange>& requested, Missing missing);
  std::map<TopicPartition, cluster::FoundOffset> find_all(const std::vector<groups::OffsetChange>& requested,
                                                          int64_t time);
  void drop_impossible_epochs(std::vector<groups::OffsetChange>& requested) const;
  void find_times(std::vector<groups::OffsetChange>& requested, int64_t time_ms);
  static void keep_unclamped(std::vector<groups::OffsetChange>& requested);
  EditPlan finish(EditPlan plan, std::vector<groups::OffsetChange> requested, const Check& check = {});
  void copy_to_dead_letters(const Skip& skip, std::vector<cluster::TopicRecord> records);

  const Job& job_;
  const ShardAccess& access_ = *job_.access;
  const GroupId id_;
  const EditOptions options_;
  const std::shared_ptr<Known> known_;
  // The group stays with the cluster, but an undo is to change it anyway.
  bool left_to_cluster_ = false;
};

}  // namespace dogear::coordinator
