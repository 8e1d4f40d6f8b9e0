// The coordinator, and all that can be asked of it. Nothing outside this folder and ../groups sees a Group.
//
// The relay gives it clients' requests through a RequestHandler. All else is an operation, which takes a Job. Unless it
// says otherwise, an operation blocks until what it has changed or seen is durable, so it is not for network threads.
// It throws Refusal, or std::runtime_error if the log fails.
#pragma once

#include <deque>
#include <expected>

#include "base/limits.h"
#include "base/refusal.h"
#include "proxy/coordinator/adoption_policy.h"
#include "proxy/coordinator/connections.h"
#include "proxy/coordinator/edits.h"
#include "proxy/coordinator/event_log.h"
#include "proxy/coordinator/job.h"
#include "proxy/coordinator/known_topics.h"
#include "proxy/coordinator/moves.h"
#include "proxy/coordinator/reports.h"
#include "storage/log.h"
#include "storage/records/audit_record.h"

namespace dogear::coordinator {

class Coordinator {
 public:
  struct Options {
    int32_t partitions = 0;  // of the log
    bool replicated = false;
    AdoptionPolicy adoption;
    bool mirror = true;
    std::chrono::milliseconds mirror_interval{};
    bool logs_events = false;
    Limits limits;
    std::chrono::milliseconds lag_interval{};
    std::chrono::milliseconds history_age{};
    size_t history_bytes = 0;
    std::map<std::string, std::string> broker_settings;  // in place of the brokers' own
  };

  Coordinator(Options options, Environment& environment, cluster::Cluster& cluster);
  ~Coordinator();

  // To start, call these in this order. A local log replays into `state_machine` before `open`; a replicated one hands
  // it partitions afterwards. The two callbacks reach all instances: `read_policy_sets` reads every partition's
  // policies, and `take_back_import` runs the operation of that name.
  storage::StateMachine& state_machine();
  void note_broker_versions(const VersionTable& versions);
  void open(storage::Log& log, std::string cluster_id, const std::vector<cluster::Broker>& brokers);
  void start();
  void start_expiry(std::function<std::vector<PolicySet>()> read_policy_sets);
  void start_import_recovery(std::function<void(int64_t batch)> take_back_import);
  // Copies the settings of brokers and groups when that is due. One thread calls it every few seconds.
  void follow_settings(const std::vector<cluster::Broker>& brokers);

  // To stop, call these in this order. No Job or RequestHandler may be used after `stop`.
  void begin_stop();
  void stop_mirror();  // gives recent changes a moment to reach the cluster
  void stop();         // after the cluster's calls have been interrupted

  // None of these blocks.
  std::unique_ptr<RequestHandler> connect(const RequestHandler::Connections& connections);
  // An operation on all groups visits the log partitions in `scope`, and throws NotCoordinator if one is another
  // instance's. Without a scope it visits those that this instance has.
  Job begin(const LogPartitions* scope = nullptr, std::string caller = {});
  Environment& environment() const;
  storage::Log& log() const;
  bool log_stopped() const;  // it has failed or stalled, so nothing of a local group can be vouched for
  int32_t partition_of(const GroupId& group) const;
  const LogPartitions& all_partitions() const;
  bool serves(int32_t partition) const;
  // The log partitions whose groups have been compared with the cluster. Instances tell each other these, so that the
  // new owner need not compare them again after a quick failover.
  LogPartitions compared_partitions() const;
  void note_compared_elsewhere(const LogPartitions& partitions) const;
  KnownTopics& known_topics() const;
  // Relayed ListOffsets requests reveal where a consumer without an offset starts. See starts/start_watch.h.
  bool expects_list_offsets() const;
  void see_list_offsets(std::string_view frame, std::string_view client_host) const;
  EventLog* event_log() const;  // null while it is off

 private:
  struct Parts;
  const std::unique_ptr<Parts> parts_;
};

// Each describes its outcome in words. It is safe to repeat after a crash, since a move is one record, written last.

MoveOutcome adopt(const Job& job, const GroupId& id, const MoveOptions& options);
MoveOutcome release(const Job& job, const GroupId& id, const MoveOptions& options);
// Stops adoptions too, until `resume_adoptions`, after which groups are adopted again as they are used.
std::map<GroupId, std::expected<MoveOutcome, Refusal>> release_all(const Job& job, const MoveOptions& options);
void resume_adoptions(const Job& job);
std::string delete_group(const Job& job, const GroupId& id);

// ---- offsets/: changing offsets
// Like a commit, an edit that is executed adopts a group that may be adopted.

EditPlan reset_offsets(const Job& job, const GroupId& id, const Reset& reset, EditOptions options);
EditPlan restore_offsets(const Job& job, const GroupId& id, Timestamp time, EditOptions options);
EditPlan skip_records(const Job& job, const GroupId& id, const Skip& skip, EditOptions options);
EditPlan undo_last_edit(const Job& job, const GroupId& id, EditOptions options);
// Empty `topics` means all.
EditPlan delete_offsets(const Job& job, const GroupId& id, const groups::TopicChoice& topics, EditOptions options);
// Executes a plan that one of the edits above has made, except a skip's. Refuses if the group has changed since in a
// way that affects the plan.
EditPlan apply_plan(const Job& job, const GroupId& id, const std::string& plan_id, EditOptions options);
// Stops at the first group that is refused, and skips those that the job does not cover.
void import_offsets(const Job& job, const Import& import, EditOptions options,
                    const std::function<void(EditPlan)>& each);
// Undoes a batch. It needs nothing of the cluster, whose failure may be the reason.
void take_back_import(const Job& job, int64_t batch);
// Changes all groups or none, on every instance, whichever of them crashes. The job covers the empty group id.
void import_all_or_nothing(const Job& job, const ImportSteps& steps);
// Gives the groups exactly these offsets, and removes all offsets of the other local groups. Returns how many groups
// that is in all.
size_t replace_offsets(const Job& job, std::map<GroupId, std::vector<groups::OffsetChange>> offsets,
                       const std::optional<GroupId>& only, int64_t batch);

// ---- control/: acting on a running group

std::string set_paused(const Job& job, const GroupId& id, bool paused);  // resuming ends single partitions' pauses too
std::string pause_partitions(const Job& job, const GroupId& id, const groups::TopicChoice& topics);
std::string resume_partitions(const Job& job, const GroupId& id, const groups::TopicChoice& topics);
// What to do with a drain that would leave one of the group's topics, or all, without a reader.
enum class IfTopicUnread { refuse, allow };
std::string drain_members(const Job& job, const GroupId& id, const storage::Drain& asked, IfTopicUnread if_unread);
// Without `asked`, it ends all drains.
std::string undrain_members(const Job& job, const GroupId& id, const std::optional<storage::Drain>& asked);
// Events that a test injects. A member is named by its id, its instance id or its client id.
std::string force_rebalance(const Job& job, const GroupId& id);
std::string evict_member(const Job& job, const GroupId& id, const std::string& member);
// The group forgets the member, so `tell` must see to it that the member gets that error. It is called under a lock.
std::string fence_member(const Job& job, const GroupId& id, const std::string& member,
                         const std::function<void(const MemberId&, int32_t epoch, Error)>& tell);
std::string expire_offsets(const Job& job, const GroupId& id);
// These three do not block.
void suspend_timers(const Job& job, const GroupId& id, std::chrono::milliseconds time);
void resume_timers(const Job& job, const GroupId& id);
// Stops the timers of the groups whose members use these silent brokers. `has_left` says for each whether it has also
// left the cluster. Returns the brokers that any members still use.
std::set<BrokerId> report_silent_brokers(const Job& job, const std::map<BrokerId, bool>& has_left);

// ---- settings/: policies

PolicySettings read_policies(const Job& job);
std::vector<PolicySet> read_policy_sets(const Job& job);  // the job has a scope
// Returns the number of log partitions in which it changed anything.
size_t change_policy(const Job& job, const groups::PolicyChange& change);

// ---- queries/: reading state

Status read_status(const Job& job);                      // does not block
std::vector<std::string> read_activity(const Job& job);  // of the long jobs of the same caller; does not block
// The audit. Operators' entries are kept under the empty group id, and clients' with their groups.
void add_to_audit(const Job& job, const storage::AuditRecord& entry);
std::vector<storage::AuditRecord> read_audit(const Job& job);
std::string audit_text(const storage::AuditRecord& entry);
GroupList list_groups(const Job& job);
GroupDescription describe_group(const Job& job, const GroupId& id);
// These three first take in the transactions that have committed since the mirror's last round.
GroupOffsets export_group(const Job& job, const GroupId& id);
std::deque<GroupOffsets> export_local_groups(const Job& job, const std::optional<GroupId>& only);
EventLog::Events read_events(const Job& job, const GroupId& id, uint64_t after);
void clear_events(const Job& job, const GroupId& id);
Rebalances read_rebalances(const Job& job, const GroupId& id);
OffsetHistory read_history(const Job& job, const GroupId& id, bool with_samples);
LagReport read_lag(const Job& job, const GroupId& id);
bool wait_for_lag(const Job& job);  // for a moment, after a start or a failover; false if groups are still missing
// These four do not block. A summary dates from when the lag watch last looked at its group, and has no partitions;
// `current_lag` has them.
std::vector<groups::GroupLag> lag_summaries(const Job& job);
std::optional<groups::GroupLag> current_lag(const Job& job, const GroupId& id);
std::string lag_failure(const Job& job);  // of the last round; empty if it had none
// Ends that were seen before `fresh_since` count as unknown. `visit` is called under a lock.
void each_topic_log(
    const Job& job,
    const std::function<void(const std::string& name, const groups::TopicLog&, Timestamp fresh_since)>& visit);
// What tests wait for. No topics means all that the group reads.
Progress check_members(const Job& job, const GroupId& id, size_t wanted);
Progress check_offset(const Job& job, const GroupId& id, const TopicPartition& partition, int64_t wanted);
Progress check_no_lag(const Job& job, const GroupId& id, std::set<std::string> topics);

}  // namespace dogear::coordinator
