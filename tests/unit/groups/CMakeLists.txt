add_unit_tests(groups assignors_test.cpp audit_test.cpp classic_test.cpp consumer_test.cpp history_test.cpp lag_test.cpp
  offsets_test.cpp ownership_test.cpp mirror_test.cpp differences_test.cpp sizes_test.cpp
  broker_outage_test.cpp policies_test.cpp topic_tracker_test.cpp costs_test.cpp calm_test.cpp orders_test.cpp
  guard_rails_test.cpp)
