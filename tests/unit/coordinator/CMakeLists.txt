add_unit_tests(coordinator event_log_test.cpp group_acl_test.cpp known_topics_test.cpp longest_waiting_test.cpp
  verdicts_test.cpp batches_test.cpp broker_retentions_test.cpp)
