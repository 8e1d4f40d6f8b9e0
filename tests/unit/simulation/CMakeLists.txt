add_library(dogear_simulation STATIC cluster.cpp consumers.cpp fleet.cpp fleet_classic.cpp fleet_consumer.cpp
  fleet_lookups.cpp node.cpp)
target_link_libraries(dogear_simulation PUBLIC dogear_groups simulated_storage)
target_compile_options(dogear_simulation PRIVATE -O0)

add_unit_tests(simulation rebalance_test.cpp simulation_test.cpp)
