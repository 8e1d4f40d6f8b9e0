# Built and run by scripts/bench-assignors.
add_executable(bench_assignors EXCLUDE_FROM_ALL assignors.cpp)
target_link_libraries(bench_assignors PRIVATE dogear_groups)

# Built and run by scripts/bench.
add_executable(bench_load EXCLUDE_FROM_ALL load.cpp)
