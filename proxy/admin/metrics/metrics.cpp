#include "proxy/admin/metrics/metrics.h"

#include <fnmatch.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <deque>

#include "protocol/text.h"
#include "proxy/peers/link.h"
#include "proxy/relay/relay.h"

namespace dogear::admin {

using namespace coordinator;
using namespace groups;
using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

namespace {

class Family {
 public:
  explicit Family(prometheus::MetricFamily& family) : family_(&family) {}

  prometheus::ClientMetric& add(Labels labels, auto value) const {
    prometheus::ClientMetric& metric = family_->metric.emplace_back();
    metric.label = std::move(labels);
    metric.gauge.value = metric.counter.value = metric.untyped.value = static_cast<double>(value);
    return metric;
  }

 private:
  prometheus::MetricFamily* family_;
};

class Page {
 public:
  Family family(std::string name, std::string help, MetricType type = MetricType::Gauge) {
    return Family(families_.emplace_back(std::move(name), std::move(help), type));
  }
  void gauge(std::string name, std::string help, auto value) {
    family(std::move(name), std::move(help)).add({}, value);
  }
  void counter(std::string name, std::string help, auto value) {
    family(std::move(name), std::move(help), MetricType::Counter).add({}, value);
  }

  std::string text() {
    std::erase_if(families_, [](const auto& one) { return one.metric.empty(); });
    return prometheus::TextSerializer().Serialize(
        {std::move_iterator(families_.begin()), std::move_iterator(families_.end())});
  }

 private:
  std::deque<prometheus::MetricFamily> families_;
};

// Limits the number of series with a group or a topic in their labels.
struct Budget {
  size_t left = 0;
  size_t dropped = 0;

  // A series with a long group id counts as several, which bounds the bytes too.
  bool take(size_t count, std::string_view group = "") {
    const size_t cost = count * (1 + group.size() / 256);
    const bool fits = cost <= left;
    if (fits) {
      left -= cost;
    } else {
      dropped += count;
    }
    return fits;
  }
};

double seconds(std::chrono::milliseconds time) { return std::chrono::duration<double>(time).count(); }

// can_be_local leaves out ids that are not UTF-8, two of which could get the same label.
bool is_exported(const Services& services, const GroupId& id) {
  return coordinator::can_be_local(id) && services.coordinator.serves(services.coordinator.partition_of(id)) &&
         std::ranges::any_of(services.metrics.groups, [&](const std::string& pattern) {
           return fnmatch(pattern.c_str(), id.text.c_str(), 0) == 0;
         });
}

// A series that an alert watches should not vanish only because the brokers' retention cannot be read.
std::optional<double> expiry_seconds(const GroupLag& group, bool retention_known) {
  if (group.expires) return seconds(group.expires->time_since_epoch());
  if (group.local && !retention_known) return std::numeric_limits<double>::infinity();
  return std::nullopt;
}

void add_group_summaries(Page& page, const std::vector<GroupLag>& groups, bool retention_known, Budget& budget) {
  const Family members = page.family("kafka_consumergroup_members", "Members of the group.");
  const Family status =
      page.family("dogear_group_status", "1 for the group's status: OK, WARN, REWIND, STALL or STOP.");
  const Family age = page.family("dogear_group_lag_seconds", "The age of the group's oldest unread record.");
  const Family catch_up =
      page.family("dogear_group_catch_up_seconds", "When it will have caught up; absent if it is not gaining.");
  const Family retention =
      page.family("dogear_group_retention_left_seconds",
                  "Until retention may delete its oldest unread record; absent if none is at risk.");
  const Family expiry =
      page.family("dogear_group_expiry_timestamp_seconds",
                  "When its first offset expires; absent if none can, or +Inf while retention is unknown.");
  const Family warning = page.family("dogear_group_warning", "1 for each kind of warning that its lag has.");
  const Family paused = page.family("dogear_group_paused", "1 while an operator has paused the group.");
  for (const GroupLag& group : groups) {
    const std::optional<double> expires = expiry_seconds(group, retention_known);
    if (!budget.take(1 + group.members.has_value() + group.age.has_value() + group.catch_up.has_value() +
                         group.retention_left.has_value() + expires.has_value() + group.warnings.size() + group.paused,
                     group.id.text))
      continue;
    const Labels::value_type name{"consumergroup", group.id.text};
    if (group.members) members.add({name}, *group.members);
    status.add({name, {"status", std::string(name_of(group.status))}}, 1);
    if (group.age) age.add({name}, seconds(*group.age));
    if (group.catch_up) catch_up.add({name}, seconds(*group.catch_up));
    if (group.retention_left) retention.add({name}, seconds(*group.retention_left));
    if (expires) expiry.add({name}, *expires);
    for (const GroupLag::Warning& one : group.warnings) warning.add({name, {"kind", std::string(one.kind)}}, 1);
    if (group.paused) paused.add({name}, 1);
  }
}

// A group that is not steered gets only the count of rebalances, and only after its first.
void add_group_steering(Page& page, const std::vector<GroupLag>& groups, Budget& budget) {
  using Count = size_t SteeringCounts::*;
  const auto counter = [&](const char* name, const char* help) { return page.family(name, help, MetricType::Counter); };
  const Family made = counter("dogear_group_rebalances_total", "Rebalances that have ended.");
  const Family paused = page.family("dogear_group_paused_partitions", "Partitions that are paused by themselves.");
  const auto others = std::to_array<std::pair<Family, Count>>({
      {counter("dogear_group_rebalances_avoided_total", "Joins and leaves that took none, by the calm policy."),
       &SteeringCounts::avoided},
      {counter("dogear_group_ignored_commits_total",
               "Commits with an offset that was late or foreign, and did not count."),
       &SteeringCounts::ignored_commits},
      {counter("dogear_group_foreign_commits_total",
               "Commits for a partition that the member did not own, under that policy."),
       &SteeringCounts::foreign_commits},
      {page.family("dogear_group_empty_seats", "Members that have left, and whose partitions wait for a newcomer."),
       &SteeringCounts::empty_seats},
      {page.family("dogear_group_waiting_members", "Newcomers that wait for a seat."),
       &SteeringCounts::waiting_members},
      {page.family("dogear_group_drained_members", "Members that are drained."), &SteeringCounts::drained_members},
  });
  for (const GroupLag& group : groups) {
    const SteeringCounts& counts = group.steering;
    if (!counts.steered && counts.rebalances == 0) continue;
    if (!budget.take(counts.steered ? others.size() + 2 : 1, group.id.text)) continue;
    const Labels labels{{"consumergroup", group.id.text}};
    made.add(labels, counts.rebalances);
    if (!counts.steered) continue;
    paused.add(labels, group.paused_partitions);
    for (const auto& [family, count] : others) family.add(labels, counts.*count);
  }
}

struct TopicSum {
  Labels labels;
  double offsets = 0;
  double lags = 0;
};

void sum_topics(const GroupLag& group, std::vector<TopicSum>& sums) {
  for (const GroupLag::Topic& topic : group.topics) {
    if (std::ranges::none_of(topic.partitions, [](const PartitionLag& one) { return one.lag.has_value(); })) continue;
    TopicSum& sum = sums.emplace_back(Labels{{"consumergroup", group.id.text}, {"topic", topic.name}});
    for (const PartitionLag& one : topic.partitions) {
      sum.offsets += static_cast<double>(one.offset.value_or(0));
      sum.lags += static_cast<double>(one.lag.value_or(0));
    }
  }
}

size_t series_of(const PartitionLag& one) { return !one.offset ? 0 : one.lag ? 2 : 1; }

size_t partition_series(const GroupLag& group) {
  size_t count = 0;
  for (const GroupLag::Topic& topic : group.topics) {
    for (const PartitionLag& one : topic.partitions) count += series_of(one);
  }
  return count;
}

// The sums come first, so that a short budget costs detail rather than groups.
void add_group_offsets(Page& page, const std::vector<TopicSum>& sums, const std::vector<GroupLag>& groups,
                       Budget& budget) {
  // promtool refuses a gauge whose name ends in _sum.
  const Family offset_sum = page.family("kafka_consumergroup_current_offset_sum",
                                        "Sum of the group's offsets in a topic.", MetricType::Untyped);
  const Family lag_sum = page.family("kafka_consumergroup_lag_sum", "The group's lag in a topic.", MetricType::Untyped);
  const Family offset = page.family("kafka_consumergroup_current_offset", "The group's committed offset.");
  const Family lag =
      page.family("kafka_consumergroup_lag", "Records from the committed offset to the end of the partition.");
  for (const TopicSum& sum : sums) {
    if (!budget.take(2, sum.labels.front().value)) continue;
    offset_sum.add(sum.labels, sum.offsets);
    lag_sum.add(sum.labels, sum.lags);
  }
  for (const GroupLag& group : groups) {
    for (const GroupLag::Topic& topic : group.topics) {
      for (const PartitionLag& one : topic.partitions) {
        if (!one.offset || !budget.take(series_of(one), group.id.text)) continue;
        const Labels labels{
            {"consumergroup", group.id.text}, {"partition", std::to_string(one.partition)}, {"topic", topic.name}};
        offset.add(labels, *one.offset);
        if (one.lag) lag.add(labels, *one.lag);
      }
    }
  }
}

// A busy group may have committed past the end that was last read.
std::map<TopicPartition, int64_t> later_ends(const std::vector<GroupLag>& groups) {
  std::map<TopicPartition, int64_t> ends;
  for (const GroupLag& group : groups) {
    for (const GroupLag::Topic& topic : group.topics) {
      for (const PartitionLag& one : topic.partitions) {
        if (one.is_end_old) ends[{topic.name, one.partition}] = std::max(ends[{topic.name, one.partition}], *one.end);
      }
    }
  }
  return ends;
}

void add_topics(Page& page, const Job& job, const std::map<TopicPartition, int64_t>& later, Budget& budget) {
  const Family partitions = page.family("kafka_topic_partitions", "Partitions of a topic that a group reads.");
  const Family end = page.family("kafka_topic_partition_current_offset", "The end of the partition's log.");
  const Family start = page.family("kafka_topic_partition_oldest_offset", "The start of the partition's log.");
  each_topic_log(job, [&](const std::string& name, const TopicLog& topic, Timestamp fresh_since) {
    if (budget.take(1)) partitions.add({{"topic", name}}, topic.partitions.size());
    for (size_t index = 0; index < topic.partitions.size(); ++index) {
      const PartitionLog& log = topic.partitions[index];
      if (log.seen() < fresh_since || !budget.take(2)) continue;
      const auto committed = later.find({name, static_cast<int32_t>(index)});
      end.add({{"partition", std::to_string(index)}, {"topic", name}},
              std::max(log.end(), committed != later.end() ? committed->second : 0));
      start.add({{"partition", std::to_string(index)}, {"topic", name}}, log.start());
    }
  });
}

void add_lag(Page& page, const Services& services, const Job& job, bool retention_known) {
  std::vector<GroupLag> groups;
  std::vector<TopicSum> sums;
  Budget budget{services.metrics.max_series};
  size_t kept_series = 0;

  for (const GroupLag& summary : lag_summaries(job)) {
    if (!is_exported(services, summary.id)) continue;
    std::optional<GroupLag> group = current_lag(job, summary.id);
    if (!group) continue;
    sum_topics(*group, sums);
    // Partitions that cannot be shown are not kept, since there may be millions.
    const bool may_fit = kept_series < budget.left;
    (may_fit ? kept_series : budget.dropped) += partition_series(*group);
    if (!may_fit) group->topics.clear();
    groups.push_back(std::move(*group));
  }
  add_group_summaries(page, groups, retention_known, budget);
  add_group_steering(page, groups, budget);
  add_group_offsets(page, sums, groups, budget);
  add_topics(page, job, later_ends(groups), budget);
  page.gauge("dogear_metrics_dropped_series", "Series left out for --metrics-series.", budget.dropped);
  page.gauge("dogear_lag_failing", "1 if the last round could not read all that lag needs.", !lag_failure(job).empty());
}

void add_requests(Page& page, const relay::Relay& relay) {
  using relay::RequestStats;
  constexpr auto ways = std::to_array<const char*>({"answered", "relayed", "passed_on"});
  const Family requests =
      page.family("dogear_requests_total",
                  "Clients' requests: answered here, relayed, or passed on to another instance.", MetricType::Counter);
  const Family durations = page.family("dogear_request_duration_seconds",
                                       "From a request to its reply, syncing included. Pipelined requests are sampled.",
                                       MetricType::Histogram);
  for (size_t key = 0; key < protocol::api_key_count; ++key) {
    for (size_t way = 0; way < RequestStats::ways; ++way) {
      const auto sum = [&](auto counter) {
        uint64_t total = 0;
        for (const RequestStats* stats : relay.request_stats()) total += counter(stats->of(key, way)).get();
        return total;
      };
      const uint64_t count = sum([](const auto& row) -> auto& { return row.requests; });
      if (count == 0) continue;
      const Labels labels{{"api", std::string(protocol::api(static_cast<protocol::ApiKey>(key)).name)},
                          {"way", ways[way]}};
      requests.add(labels, count);
      prometheus::ClientMetric::Histogram& histogram = durations.add(labels, 0).histogram;
      histogram.sample_sum = static_cast<double>(sum([](const auto& row) -> auto& { return row.nanoseconds; })) / 1e9;
      for (size_t bucket = 0; bucket <= RequestStats::bounds.size(); ++bucket) {
        histogram.sample_count += sum([&](const auto& row) -> auto& { return row.timed[bucket]; });
        histogram.bucket.push_back({histogram.sample_count, bucket < RequestStats::bounds.size()
                                                                ? RequestStats::bounds[bucket]
                                                                : std::numeric_limits<double>::infinity()});
      }
    }
  }
}

void add_connections(Page& page, const Services& services) {
  using relay::RequestStats;
  page.gauge("dogear_connections", "Clients' connections.", services.relay->connections());
  uint64_t to_broker = 0;
  uint64_t to_client = 0;
  for (const RequestStats* stats : services.relay->request_stats()) {
    for (size_t key = 0; key < protocol::api_key_count; ++key) {
      const RequestStats::Row& row = stats->of(key, std::to_underlying(RequestStats::Handling::relayed));
      to_broker += row.request_bytes.get();
      to_client += row.response_bytes.get();
    }
  }
  const Family bytes =
      page.family("dogear_relayed_bytes_total", "Of the requests and responses that are relayed.", MetricType::Counter);
  bytes.add({{"direction", "to_broker"}}, to_broker);
  bytes.add({{"direction", "to_client"}}, to_client);

  const Family unreachable =
      page.family("dogear_broker_unreachable",
                  "1 if the cluster lists the broker, and the last connection to it within a minute failed.");
  for (const auto& [id, has_failed] : services.relay->brokers().unreachable(services.coordinator.environment().now()))
    unreachable.add({{"broker", std::to_string(id)}}, has_failed);
  const Family expiry =
      page.family("dogear_certificate_expiry_timestamp_seconds", "When a certificate in use expires.");
  for (const auto& [use, time] : services.security->expiries()) expiry.add({{"use", use}}, time);
}

void add_log(Page& page, const Services& services) {
  const auto add = [&](uint64_t syncs, uint64_t bytes, const auto& stats) {
    page.counter("dogear_log_syncs_total", "Syncs of the journal, or writes to the replicated log.", syncs);
    page.gauge("dogear_log_size_bytes", "What a restart or a takeover would read.", bytes);
    page.counter("dogear_log_compactions_total", "Compactions that were finished.", stats.compactions_done);
    page.counter("dogear_log_compaction_failures_total", "Compactions that failed.", stats.compactions_failed);
  };
  const bool is_cut_off = services.peers != nullptr && services.peers->directory.log().is_cut_off();
  page.gauge("dogear_log_writable", "0 while commits fail because the log is full, has failed or is out of reach.",
             services.coordinator.log().health() == storage::Log::Health::writable && !is_cut_off);
  if (services.local_log != nullptr) {
    const storage::LocalLogStats stats = services.local_log->stats();
    add(stats.syncs, stats.journal_bytes + stats.segment_bytes, stats);
  }
  if (services.peers == nullptr) return;
  const storage::ReplicatedLog& log = services.peers->directory.log();
  const storage::ReplicatedLog::Stats stats = log.stats();
  add(stats.writes, stats.topic_bytes, stats);
  page.gauge("dogear_instances", "Instances that are alive, as this one sees it.", log.instances().size());
  page.gauge("dogear_instance_ready", "0 while this instance cannot reach the others, or read the topic.",
             log.why_not_ready().empty());
  page.gauge("dogear_log_standby_partitions", "Partitions that this instance keeps loaded, in case their owner fails.",
             stats.standbys);
  page.counter("dogear_log_takeovers_total", "Partitions of the log that this instance took.", stats.takeovers);
  page.counter("dogear_log_partitions_lost_total", "Partitions that it lost without handing them over.",
               stats.partitions_lost);
}

void add_coordinator(Page& page, const Status& status) {
  page.gauge("dogear_log_partitions", "Partitions of the log that this instance owns.", status.partitions);
  page.gauge("dogear_local_groups", "Groups that this instance coordinates.", status.local_groups);
  page.gauge("dogear_history_size_bytes", "What counts against --history-bytes.", status.history_bytes);
  page.gauge("dogear_retention_known", "0 while the brokers' retention cannot be read, and only rules expire offsets.",
             status.retention_known);
  page.gauge("dogear_expiry_delay_seconds", "How long expiry has waited for all partitions' rules to be compared.",
             std::chrono::duration<double>(status.expiry_delay).count());
  page.gauge("dogear_conflicts", "Local groups that are also in use on the cluster.", status.conflicts);
  page.counter("dogear_conflicts_raised_total", "Conflicts that were found.", status.conflicts_raised);

  const MirrorStatus& mirror = status.mirror;
  page.gauge("dogear_mirror_enabled", "1 if offsets are copied to the cluster.", mirror.enabled);
  page.gauge("dogear_mirror_groups_behind", "Groups with changes that are not yet copied.", mirror.groups_behind);
  page.gauge("dogear_mirror_groups_failing", "Groups whose last copy failed.", mirror.groups_failing);
  page.gauge("dogear_mirror_last_success_timestamp_seconds", "The last round without a failure; 0 before the first.",
             seconds(mirror.last_success.value_or(Timestamp{}).time_since_epoch()));
}

}  // namespace

std::string render_metrics(const Services& services) {
  const Job job = services.coordinator.begin();
  const Status status = read_status(job);
  Page page;
  page.gauge("kafka_brokers", "Brokers of the cluster.", services.brokers.load());
  add_lag(page, services, job, status.retention_known);
  add_requests(page, *services.relay);
  add_connections(page, services);
  add_log(page, services);
  add_coordinator(page, status);
  return page.text();
}

}  // namespace dogear::admin
