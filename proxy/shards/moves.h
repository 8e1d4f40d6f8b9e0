#pragma once

#include <expected>
#include <string>
#include <vector>

#include "proxy/shards/mirror.h"

namespace dogear::shards {

// librdkafka does not show a consumer group's members, but the connection of one that comes through dogear may have.
void add_sighted_members(const groups::Group& group, cluster::DescribedGroup& upstream);
std::vector<cluster::DescribedGroup::Member> members_of(const groups::ConsumerDescription& consumers);

// What an operator can do about who owns a group. Every call blocks until its result is durable, and can be made again
// after a crash: a move is one record, written last.
class Moves {
 public:
  enum class Force { no, yes };

  struct Refusal {
    enum class Kind { not_found, not_now, unavailable, invalid };

    Kind kind = Kind::not_now;
    std::string message;
  };

  // What was done, in words.
  using Outcome = std::expected<std::string, Refusal>;
  using Outcomes = std::map<GroupId, Outcome>;

  // `stop` ends the waits of a call in progress.
  Moves(const Errand& errand, Mirror& mirror, cluster::Client& client, std::stop_token stop)
      : errand_(errand), shards_(errand.shards()), mirror_(mirror), client_(client), stop_(std::move(stop)) {}

  Outcome adopt(const GroupId& id, Force force);
  Outcome release(const GroupId& id, Force force);
  Outcome remove(const GroupId& id, const std::string& by);

  // For changing the offsets of a group that is not local. Like a commit, that adopts it, if it may be adopted.
  std::expected<groups::Offsets, Refusal> offsets_to_adopt(const GroupId& id);
  Outcome make_local(const GroupId& id);

  // Describing one group costs the cluster a list of all. Work on many shares a listing, which is kept a few seconds.
  struct Listing {
    groups::Instant until;
    std::map<GroupId, cluster::DescribedGroup> groups;
  };
  void use(std::shared_ptr<Listing> listing) { listing_ = std::move(listing); }

  // Stops adoptions, and releases every local group.
  Outcomes release_all(Force force);

  // Undoes `release_all`: groups are adopted again as they are used.
  void resume_adoptions();

 private:
  Outcome end_conflict(const GroupId& id, bool has_members, Force force);
  Outcome take_over(const GroupId& id, cluster::DescribedGroup upstream, Force force);
  enum class IfMissing { refuse, create };
  Outcome adopt_idle(const GroupId& id, Force force, IfMissing missing = IfMissing::refuse);
  cluster::Result<std::optional<cluster::DescribedGroup>> describe_idle(const GroupId& id);
  Outcomes release_local(const std::vector<GroupId>& ids, Force force);
  bool wait_for(std::chrono::milliseconds patience, const std::function<bool()>& condition) const;
  void stop_adoptions(bool stopped);

  const Errand errand_;
  Shards& shards_;
  Mirror& mirror_;
  cluster::Client& client_;
  std::stop_token stop_;
  std::shared_ptr<Listing> listing_;
};

}  // namespace dogear::shards
