# The simulation of the coordinator runs on this disk too.
add_library(simulated_storage STATIC model.cpp simulated_disk.cpp simulation.cpp)
target_link_libraries(simulated_storage PUBLIC dogear_storage spdlog::spdlog)
target_compile_options(simulated_storage PRIVATE -O0)

add_unit_tests(storage
  crash_test.cpp
  damage_test.cpp
  folder_test.cpp
  format_test.cpp
  local_log_test.cpp
  pieces_test.cpp
  property_test.cpp
  repair_test.cpp)
target_link_libraries(storage_tests PRIVATE simulated_storage)
target_compile_definitions(storage_tests PRIVATE KEPT_FOLDERS="${CMAKE_CURRENT_SOURCE_DIR}/kept_folders")
