add_library(dogear_simulation STATIC cluster.cpp consumers.cpp node.cpp)
target_link_libraries(dogear_simulation PUBLIC dogear_groups simulated_storage)
target_compile_options(dogear_simulation PRIVATE -O0)

add_unit_tests(simulation simulation_test.cpp)
