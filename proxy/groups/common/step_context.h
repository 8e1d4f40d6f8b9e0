// The state machines in groups/ have no clock, socket, file or random source. Each call is given a StepContext, which
// says what time it is and collects what the call wants done.
#pragma once

#include <chrono>
#include <string>
#include <variant>
#include <vector>

#include "protocol/messages/membership.h"
#include "protocol/text.h"
#include "proxy/groups/common/settings.h"
#include "storage/records/audit_record.h"
#include "storage/records/change.h"
#include "storage/records/operator_records.h"

namespace dogear::groups {

// Names a request whose reply may come in a later step. Each gets exactly one Reply.
enum class RequestId : uint64_t {};

// The member has sent the request again. Kafka answers only the newer one.
struct Superseded {};

// What the request waited for is over: a move between dogear and the cluster, or a change to the cluster's copy.
struct Moved {};

// This instance has lost the group's partition, and with it the request.
struct Abandoned {};

struct Reply {
  RequestId to{};
  std::variant<Superseded, Moved, Abandoned, protocol::JoinGroupResponse, protocol::SyncGroupResponse> response;
};

// Something that an operator would want to find in the log, or in the group's timeline.
struct GroupEvent {
  enum class Role {
    remark,
    cause,      // of a rebalance
    departure,  // the member left
    expulsion,  // it was removed for being late
    awaited,    // it has done its part in a rebalance
    steering,   // an operator's order, or a change to the member that needs no rebalance
  };

  GroupId group;
  std::string text;  // empty if it is not worth logging; users' text in it is already quoted
  Role role = Role::remark;
  std::optional<storage::Participant> member;
};

// Adds the reason that a client gave, if it gave one.
inline std::string with_reason(std::string_view what, const std::optional<std::string>& reason) {
  return std::string(what) + (reason && !reason->empty() ? ", saying " + protocol::quoted(*reason) : "");
}

// What became of an offset inside a transaction.
struct TransactionEnd {
  GroupId group;
  std::string topic;
  int32_t partition = 0;
  int64_t offset = -1;
  bool committed = false;
};

// No reply, here or returned, may be revealed until `change` and all earlier changes are durable.
struct Effects {
  storage::Change change;
  std::vector<Reply> replies;
  std::vector<GroupEvent> events;
  std::vector<GroupEvent> conflicts;
  std::vector<TransactionEnd> transaction_ends;
  std::vector<storage::AuditRecord> audit;
  std::vector<GroupId> given_up;  // nothing may be relayed for these until `change` is durable
  size_t history_bytes = 0;       // added by this step
  int adopted_groups = 0;         // the change in the number of local groups
  bool wake_mirror = false;       // it has work that should not wait for its next round
};

// Who has asked for the step: a client, or an operator, who has no client id.
struct Caller {
  static constexpr size_t longest_name = 200;

  std::string_view client_id;
  std::string_view host;
  // Only for commits and offset fetches.
  bool is_tool = false;          // it has shown that it is no consumer
  bool is_first_commit = false;  // of its connection, for the group

  // Of a client whose login or certificate has been verified.
  std::string_view user;
  std::string_view via;

  std::string_view address() const { return host.substr(host.starts_with('/') ? 1 : 0); }
  std::string text() const {
    return (client_id.empty() ? "" : "client " + std::string(client_id.substr(0, longest_name)) + " at ") +
           std::string(address()) + (user.empty() ? "" : ", logged in as " + std::string(user));
  }
};

// Why something is refused while `StepContext::record_level` is too low for it.
constexpr std::string_view older_instance =
    "an instance runs an older release, or did in the last 10 minutes; finish the upgrade first";

struct StepContext {
  Instant now;
  Timestamp wall_clock;
  const Settings& settings;
  Effects& effects;
  Caller caller;
  int record_level = 1;  // the highest level of record that may be written, for the sake of older instances
};

// What a join needs besides its fields.
struct Joiner {
  RequestId request{};
  protocol::Version version = 0;
  std::string client_id;
  std::string client_host;
  Uuid random;  // for the member id, if a new one is needed
};

// A member id in the form that the consumer protocol uses.
inline MemberId short_member_id(const Uuid& random) { return MemberId{protocol::to_base64(random)}; }

}  // namespace dogear::groups
