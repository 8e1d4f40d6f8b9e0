# Built and run by scripts/bench-assignors.
add_executable(bench_assignors EXCLUDE_FROM_ALL assignors.cpp)
target_link_libraries(bench_assignors PRIVATE dogear_groups)
