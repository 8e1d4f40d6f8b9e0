add_unit_tests(coordinator event_log_test.cpp group_acl_test.cpp)
