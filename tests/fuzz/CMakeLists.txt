# libFuzzer targets, which scripts/fuzz builds with the asan preset and runs.
add_custom_target(fuzzers)
function(add_fuzzer name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

add_fuzzer(requests dogear_groups)
add_fuzzer(large_requests dogear_groups spdlog::spdlog)
add_fuzzer(responses dogear_relay)
add_fuzzer(log_files dogear_groups simulated_storage)
target_compile_definitions(fuzz_log_files PRIVATE KEPT_FOLDER="${PROJECT_SOURCE_DIR}/tests/integration/storage/kept/1/data")
