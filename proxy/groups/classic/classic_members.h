#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "proxy/groups/common/counts.h"
#include "proxy/groups/common/step_context.h"

namespace dogear::groups {

// The members of a classic group, with the counts that keep a rebalance linear in their number.
class ClassicMembers {
 public:
  class Member {
   public:
    MemberId id;
    std::optional<InstanceId> instance;
    std::string client_id;
    std::string client_host;
    Timeout session_timeout{};
    Timeout rebalance_timeout{};
    Bytes assignment;
    Instant deadline = never;
    bool is_new = false;  // has yet to see a join complete
    bool owes_sync = false;
    bool drained = false;  // hidden from the leader, which therefore gives its share to the others
    std::optional<RequestId> parked_sync;

    const Protocols& protocols() const { return protocols_; }
    storage::Participant participant() const { return {id, client_id, client_host}; }
    size_t bytes() const { return bytes_; }  // without its assignment
    bool has_joined() const { return parked_join_.has_value(); }

    // Empty if the member does not support `protocol`.
    Bytes metadata(const std::string& protocol) const;

   private:
    friend ClassicMembers;

    Protocols protocols_;
    size_t bytes_ = 0;
    std::optional<RequestId> parked_join_;
  };

  size_t size() const { return members_.size(); }
  bool empty() const { return members_.empty(); }
  size_t joined() const { return joined_; }
  size_t bytes() const { return bytes_; }

  static size_t bytes_of_member(const MemberId& id, const std::optional<InstanceId>& instance,
                                std::string_view client_id, const Protocols& protocols);

  auto begin() { return members_.begin(); }
  auto end() { return members_.end(); }
  auto begin() const { return members_.begin(); }
  auto end() const { return members_.end(); }

  Member* find(const MemberId& id);
  const Member* find(const MemberId& id) const { return const_cast<ClassicMembers*>(this)->find(id); }
  Member* find(const InstanceId& instance);

  // Whether a request that names this member and instance comes from a current member.
  Error validate(const MemberId& id, const std::optional<InstanceId>& instance) const;

  Member& add(const MemberId& id, const std::optional<InstanceId>& instance);
  void remove(Member& member);  // which has no parked join
  void rename(Member& member, const MemberId& id);
  void set_protocols(Member& member, Protocols protocols);  // also recounts its bytes, so set its ids first

  // Puts `request` in place of the member's parked join, and gives the one that was there.
  std::optional<RequestId> exchange_join(Member& member, std::optional<RequestId> request);

  bool share_one_of(const Protocols& protocols) const;

  // Each member votes for its first choice among the protocols that all support. `absent` is left out, as if it had
  // gone; at least one other member must remain.
  std::string vote(const Member* absent = nullptr) const;
  size_t first_choices_of(const std::string& protocol) const;

  Timeout longest_rebalance_timeout() const;

 private:
  void count(const Protocols& protocols, int change);
  bool all_support(const std::string& protocol) const { return support_.of(protocol) == members_.size(); }

  std::map<MemberId, Member> members_;
  std::map<InstanceId, MemberId> by_instance_;
  ProtocolSupport support_;
  std::map<std::string, size_t> first_choices_;
  size_t joined_ = 0;
  size_t bytes_ = 0;
};

}  // namespace dogear::groups
