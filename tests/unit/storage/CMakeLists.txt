add_unit_tests(storage
  crash_test.cpp
  damage_test.cpp
  folder_test.cpp
  format_test.cpp
  local_log_test.cpp
  model.cpp
  property_test.cpp
  repair_test.cpp
  simulated_disk.cpp
  simulation.cpp)
target_compile_definitions(storage_tests PRIVATE KEPT_FOLDERS="${CMAKE_CURRENT_SOURCE_DIR}/kept_folders")
