# Whole instances, with clients, on a simulated network. They run for longer than they compile, so they are optimized.
add_sources_library(world world)
target_link_libraries(dogear_world PUBLIC dogear_peers simulated_storage)
target_compile_options(dogear_world PRIVATE -O1)
add_unit_tests(world world_test.cpp)

add_library(dogear_rebalances STATIC rebalances/fleet.cpp rebalances/fleet_classic.cpp rebalances/fleet_consumer.cpp
  rebalances/fleet_lookups.cpp rebalances/fleet_steering.cpp rebalances/node.cpp rebalances/stored_state.cpp)
target_link_libraries(dogear_rebalances PUBLIC dogear_coordinator simulated_storage)
target_compile_options(dogear_rebalances PRIVATE -O0)
add_unit_tests(rebalances rebalances/rebalance_test.cpp rebalances/deploy_test.cpp)

add_library(dogear_transaction_model STATIC transactions/model.cpp transactions/rules.cpp)
target_link_libraries(dogear_transaction_model PUBLIC dogear_groups)
target_compile_options(dogear_transaction_model PRIVATE -O0)
add_unit_tests(transaction_model transactions/transactions_test.cpp)
