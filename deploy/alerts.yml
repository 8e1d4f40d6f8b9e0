# Prometheus alert rules for dogear. Add this file to `rule_files`, and scrape every instance in a job named dogear,
# or dogear/NAME if there are several deployments.
# A group's series move with it between instances, so its rules leave the instance out.
groups:
  - name: dogear-groups
    rules:
      # A group without members is left out, since a batch job is in that state between runs.
      - alert: ConsumerGroupStuck
        expr: |
          max by (job, consumergroup) (dogear_group_status{status=~"STALL|STOP"})
            unless on (job, consumergroup) (dogear_group_paused == 1 or kafka_consumergroup_members == 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Group {{ $labels.consumergroup }} has lag and is not moving."
          description: "'dogear groups lag GROUP' shows the partition, and the member that has it."

      - alert: ConsumerGroupLostItsMembers
        expr: |
          max by (job, consumergroup) (dogear_group_status{status="STOP"})
            and on (job, consumergroup) max by (job, consumergroup) (kafka_consumergroup_members) == 0
            and on (job, consumergroup) max_over_time(kafka_consumergroup_members[2h]) > 0
            unless on (job, consumergroup) dogear_group_paused == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.consumergroup }} has lag, and its members are gone."
          description: "'dogear groups timeline GROUP' shows who left, and why."

      - alert: ConsumerGroupFallingBehind
        expr: |
          max by (job, consumergroup) (dogear_group_status{status="WARN"})
            unless on (job, consumergroup) (dogear_group_paused == 1 or dogear_group_warning{kind="no_commit"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.consumergroup }} reads more slowly than its topics are written."

      # Make the quarter of an hour what your consumers promise.
      - alert: ConsumerGroupLagOld
        expr: |
          max by (job, consumergroup) (dogear_group_lag_seconds) > 900
            unless on (job, consumergroup) (
              dogear_group_paused == 1 or kafka_consumergroup_members == 0 or dogear_group_warning{kind="no_commit"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.consumergroup }} has yet to read a record from {{ $value | humanizeDuration }} ago."

      # Silence this for groups that keep their offsets elsewhere.
      - alert: ConsumerGroupNeverCommits
        expr: |
          max by (job, consumergroup) (dogear_group_warning{kind="no_commit"})
            and on (job, consumergroup) dogear_group_status{status="WARN"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.consumergroup }} has members and unread records, and has never committed."

      - alert: ConsumerGroupPastLogEnd
        expr: max by (job, consumergroup) (dogear_group_warning{kind="past_log_end"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Group {{ $labels.consumergroup }} has an offset past the end of its partition."
          description: "'dogear groups lag GROUP' names it."

      - alert: ConsumerGroupSkippedRecords
        expr: max by (job, consumergroup) (dogear_group_warning{kind="skipped_records"})
        labels: {severity: critical}
        annotations:
          summary: "Group {{ $labels.consumergroup }} started at the end of a new partition, and skipped its first records."
          description: "A reset reads them, and 'dogear policy set GROUP --new-partitions earliest' prevents it."

      - alert: ConsumerGroupMayHaveSkippedRecords
        expr: max by (job, consumergroup) (dogear_group_warning{kind="maybe_skipped_records"})
        labels: {severity: warning}
        annotations:
          summary: "A new partition had records before group {{ $labels.consumergroup }} started on it."
          description: "They were skipped if auto.offset.reset is latest. 'dogear groups lag GROUP' names the partition."

      - alert: ConsumerGroupNearRetention
        expr: |
          max by (job, consumergroup) (dogear_group_warning{kind="near_retention"})
            unless on (job, consumergroup) (
              dogear_group_status{status="WARN"} and on (job, consumergroup) dogear_group_warning{kind="no_commit"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Retention will soon delete records that group {{ $labels.consumergroup }} has not read."
          description: "'dogear groups lag GROUP' says when."

      - alert: ConsumerGroupNearLogStart
        expr: max by (job, consumergroup) (dogear_group_warning{kind="near_log_start"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.consumergroup }} may soon lose unread records to the topic's retention."

      - alert: ConsumerGroupBehindLogStart
        expr: max by (job, consumergroup) (dogear_group_warning{kind="behind_log_start"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Records were deleted before group {{ $labels.consumergroup }} read them."

      - alert: ConsumerGroupOffsetsExpiring
        expr: max by (job, consumergroup) (dogear_group_warning{kind="expiring"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Offsets of group {{ $labels.consumergroup }} are about to expire."
          description: "'dogear retention set GROUP forever' keeps them."

      - alert: ConsumerGroupLeftPaused
        expr: max by (job, consumergroup) (dogear_group_paused or dogear_group_paused_partitions > 0)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.consumergroup }}, or a partition of it, has been paused for an hour."
          description: "'dogear groups resume GROUP' ends the pause."

  - name: dogear
    rules:
      - alert: DogearDown
        expr: up{job=~"dogear(/.+)?"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "dogear on {{ $labels.instance }} cannot be scraped."

      - alert: DogearLogNotWritable
        expr: dogear_log_writable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "dogear on {{ $labels.instance }} takes no commits: its log is full, has failed or is out of reach."
          description: "'dogear status' gives the cause."

      - alert: DogearBrokerUnreachable
        expr: dogear_broker_unreachable == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "dogear on {{ $labels.instance }} cannot reach broker {{ $labels.broker }}."
          description: "'dogear config check' tries each broker."

      - alert: DogearCertificateExpiring
        expr: dogear_certificate_expiry_timestamp_seconds - time() < 14 * 86400 >= 2 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A certificate ({{ $labels.use }}) on {{ $labels.instance }} expires in {{ $value | humanizeDuration }}."
          description: "Renew it. dogear reads the new one on SIGHUP, or at a restart."

      - alert: DogearCertificateNearlyExpired
        expr: dogear_certificate_expiry_timestamp_seconds - time() < 2 * 86400
        labels: {severity: critical}
        annotations:
          summary: "A certificate ({{ $labels.use }}) on {{ $labels.instance }} expires within two days, or has expired."
          description: "Renew it. dogear reads the new one on SIGHUP, or at a restart."

      - alert: DogearConflict
        expr: dogear_conflicts > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} groups of {{ $labels.instance }} are also in use directly on the cluster."
          description: "'dogear groups list' names them."

      - alert: DogearMirrorFailing
        expr: dogear_mirror_enabled == 1 and dogear_mirror_groups_failing > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "dogear on {{ $labels.instance }} cannot copy some groups' offsets to the cluster."
          description: "'dogear groups list' names them, with the cause."

      - alert: DogearCompactionFailing
        expr: increase(dogear_log_compaction_failures_total[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A compaction failed on {{ $labels.instance }}, so its log may keep growing."

      - alert: DogearInstanceNotReady
        expr: dogear_instance_ready == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "dogear on {{ $labels.instance }} cannot reach the other instances, or read the log's topic."
          description: "Its /readyz gives the cause."

      - alert: DogearLostPartitions
        expr: increase(dogear_log_partitions_lost_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "dogear on {{ $labels.instance }} lost partitions of the replicated log without handing them over."

      - alert: DogearSlowCommits
        expr: |
          histogram_quantile(0.99, sum by (job, instance, le) (
            rate(dogear_request_duration_seconds_bucket{api="OffsetCommit", way!="relayed"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One commit in a hundred takes more than half a second on {{ $labels.instance }}."

      - alert: DogearLagUnknown
        expr: dogear_lag_failing == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "dogear on {{ $labels.instance }} cannot read all that lag needs, so group alerts may not fire."
          description: "'dogear groups lag' gives the cause."

      - alert: DogearMetricsDropped
        expr: dogear_metrics_dropped_series > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "dogear on {{ $labels.instance }} leaves out {{ $value }} series."
          description: "Raise --metrics-series, or narrow --metrics-groups."
