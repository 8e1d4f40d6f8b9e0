// Puts the coordinator's parts together, and starts and stops them.
#include "proxy/coordinator/coordinator.h"

#include "proxy/coordinator/lag/lag_watch.h"
#include "proxy/coordinator/mirror/mirror.h"
#include "proxy/coordinator/offsets/imports.h"
#include "proxy/coordinator/offsets/shown_plans.h"
#include "proxy/coordinator/requests/request_context.h"
#include "proxy/coordinator/settings/policy_keeper.h"
#include "proxy/coordinator/settings/settings_follower.h"
#include "proxy/coordinator/starts/log_lookups.h"
#include "proxy/coordinator/starts/start_watch.h"

namespace dogear::coordinator {

struct Coordinator::Parts {
  Parts(Options given, Environment& machine, cluster::Cluster& kafka)
      : options(std::move(given)), environment(machine), cluster(kafka) {}

  groups::Settings read_settings(const std::vector<cluster::Broker>& brokers) {
    constexpr std::chrono::seconds interval{30};
    groups::Settings settings = follower.read(brokers);
    settings.max_members = options.limits.members;
    settings.tombstones_need_members = is_kafka_3 && !options.adoption.isolated;
    settings.replicated = options.replicated;
    settings.isolated = options.adoption.isolated;
    settings.mirror_interval = options.mirror_interval;
    settings.history_age = options.history_age;
    settings.history_bytes = options.history_bytes / options.partitions;
    settings_due = environment.now() + interval;
    return settings;
  }

  const Options options;
  Environment& environment;
  cluster::Cluster& cluster;
  std::string cluster_id;
  bool is_kafka_3 = false;
  std::stop_source stopping;
  Activity activity;
  Instant settings_due;
  EventLog events{environment, options.adoption.isolated ? EventLog::Tests::one : EventLog::Tests::several};
  SettingsFollower follower{environment, cluster, options.broker_settings};
  Shards shards{options.partitions, options.adoption, environment, options.logs_events ? &events : nullptr};
  Mirror mirror{shards, cluster, options.mirror, std::chrono::seconds{options.limits.unknown_topic_seconds}};
  LagWatch lag{shards, cluster, options.lag_interval};
  LogLookups lookups{environment, cluster};
  StartWatch start_watch{shards};
  Imports imports{shards};
  ShownPlans plans;
  VerdictsByIdentity verdicts{options.limits.cached_verdicts};
  KnownTopics topics;
  std::optional<PolicyKeeper> policy_keeper;
};

Coordinator::Coordinator(Options options, Environment& environment, cluster::Cluster& cluster)
    : parts_(std::make_unique<Parts>(std::move(options), environment, cluster)) {}

Coordinator::~Coordinator() = default;

storage::StateMachine& Coordinator::state_machine() { return parts_->shards; }

void Coordinator::note_broker_versions(const VersionTable& versions) {
  parts_->is_kafka_3 = !versions.of(protocol::ApiKey::consumer_group_heartbeat).has(1);
}

void Coordinator::open(storage::Log& log, std::string cluster_id, const std::vector<cluster::Broker>& brokers) {
  parts_->cluster_id = std::move(cluster_id);
  parts_->shards.start(log, parts_->read_settings(brokers));
  if (parts_->options.replicated) return;
  parts_->shards.serve_all();
  parts_->imports.take_back_abandoned([this](int64_t batch) { take_back_import(begin(), batch); });
}

void Coordinator::start() {
  parts_->mirror.start();
  parts_->lag.start();
  parts_->lookups.start();
  parts_->start_watch.start();
}

void Coordinator::start_expiry(std::function<std::vector<PolicySet>()> read_policy_sets) {
  parts_->policy_keeper.emplace(parts_->shards, std::move(read_policy_sets), parts_->stopping.get_token());
}

void Coordinator::start_import_recovery(std::function<void(int64_t)> take_back_import) {
  parts_->imports.start_recovery(std::move(take_back_import));
}

void Coordinator::follow_settings(const std::vector<cluster::Broker>& brokers) {
  parts_->follower.read_for_groups(parts_->shards);
  if (parts_->environment.now() >= parts_->settings_due) parts_->shards.configure(parts_->read_settings(brokers));
}

void Coordinator::begin_stop() { parts_->stopping.request_stop(); }

void Coordinator::stop_mirror() { parts_->mirror.stop(); }

void Coordinator::stop() {
  parts_->policy_keeper.reset();
  parts_->imports.stop_recovery();
  parts_->lag.stop();
  parts_->lookups.stop();
  parts_->start_watch.stop();
  parts_->shards.stop();
}

std::unique_ptr<RequestHandler> Coordinator::connect(const RequestHandler::Connections& connections) {
  return std::make_unique<RequestContext>(
      connections,
      RequestContext::Common{parts_->shards, parts_->verdicts, parts_->topics, parts_->lookups, parts_->start_watch,
                             parts_->options.limits, parts_->cluster_id, parts_->options.mirror,
                             parts_->options.replicated, parts_->follower.may_have_authorizer()});
}

Job Coordinator::begin(const LogPartitions* scope, std::string caller) {
  return {std::make_shared<ShardAccess>(parts_->shards, scope),
          parts_->environment,
          parts_->cluster,
          parts_->mirror,
          parts_->lag,
          parts_->imports,
          parts_->plans,
          std::make_shared<Activity::Line>(parts_->activity, caller),
          parts_->stopping.get_token(),
          std::move(caller)};
}

bool Job::covers(const GroupId& id) const { return access->covers(id); }

bool Coordinator::expects_list_offsets() const { return parts_->start_watch.expects_any(); }

void Coordinator::see_list_offsets(std::string_view frame, std::string_view client_host) const {
  try {
    const protocol::RequestFrame request = protocol::split_request(frame);
    parts_->start_watch.see({request.client_id, client_host},
                            protocol::decode<protocol::ListOffsetsRequest>(request.body, request.head.format()));
  } catch (const protocol::Malformed&) {
    return;  // the request is relayed anyway, and the broker rejects it
  }
}

Environment& Coordinator::environment() const { return parts_->environment; }
storage::Log& Coordinator::log() const { return parts_->shards.log(); }
bool Coordinator::log_stopped() const { return parts_->shards.log_stopped(); }
int32_t Coordinator::partition_of(const GroupId& group) const { return parts_->shards.partition_of(group); }
const LogPartitions& Coordinator::all_partitions() const { return parts_->shards.all_partitions(); }
bool Coordinator::serves(int32_t partition) const { return parts_->shards.serves(partition); }
LogPartitions Coordinator::compared_partitions() const { return parts_->shards.compared(); }
void Coordinator::note_compared_elsewhere(const LogPartitions& partitions) const {
  parts_->shards.note_compared_elsewhere(partitions);
}
KnownTopics& Coordinator::known_topics() const { return parts_->topics; }
EventLog* Coordinator::event_log() const { return parts_->shards.event_log(); }

}  // namespace dogear::coordinator
