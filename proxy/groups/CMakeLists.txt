add_library(dogear_groups STATIC
  classic/classic_group.cpp classic/classic_join.cpp classic/classic_members.cpp
  consumer/consumer_group.cpp consumer/consumer_records.cpp consumer/consumer_targets.cpp consumer/heartbeat.cpp
  consumer/range_assignor.cpp consumer/standing.cpp consumer/subscriptions.cpp consumer/uniform_assignor.cpp
  operating/control.cpp operating/cues.cpp operating/history.cpp operating/lag_status.cpp operating/resets.cpp operating/retention.cpp
  operating/lag.cpp operating/partition_log.cpp operating/timeline.cpp
  sizes.cpp
  commit_rights.cpp coordinator.cpp group.cpp member_requests.cpp membership.cpp migration.cpp mirror_rules.cpp
  offset_rules.cpp offset_table.cpp ownership.cpp removal.cpp settings.cpp takeover.cpp transactions.cpp witness.cpp
  broker_outage.cpp topic_tracker.cpp)
target_link_libraries(dogear_groups PUBLIC dogear_storage absl::flat_hash_map absl::node_hash_map absl::strings)
