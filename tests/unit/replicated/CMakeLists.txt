add_unit_tests(replicated
  cluster_test.cpp
  format_test.cpp
  log_test.cpp
  memory_topic.cpp
  partition_test.cpp
  instance_registry_test.cpp
  readiness_test.cpp
  simulation.cpp
  simulation_test.cpp)
target_link_libraries(replicated_tests PRIVATE dogear_journal_topic dogear_rdkafka)
