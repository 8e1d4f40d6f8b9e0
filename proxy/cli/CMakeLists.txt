find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)

add_library(dogear_time_text STATIC time_text.cpp)
target_link_libraries(dogear_time_text PRIVATE dogear_protocol absl::strings absl::time)

add_library(dogear_config STATIC config.cpp config_file.cpp options.cpp secrets.cpp spelling.cpp units.cpp)
target_link_libraries(dogear_config PUBLIC dogear_admin PRIVATE dogear_time_text tomlplusplus::tomlplusplus)

add_library(dogear_cli STATIC
  api_client.cpp cells.cpp command.cpp plans.cpp table.cpp
  fault_commands.cpp group_commands.cpp log_commands.cpp offset_commands.cpp progress_commands.cpp record_command.cpp
  retention_commands.cpp server_commands.cpp snapshot_commands.cpp wait_command.cpp
  cluster_check.cpp config_check.cpp logging.cpp manual.cpp serve.cpp storage.cpp)
target_link_libraries(dogear_cli PUBLIC dogear_config PRIVATE dogear_journal_topic dogear_time_text)

add_executable(dogear main.cpp)
target_link_libraries(dogear PRIVATE dogear_cli CLI11::CLI11)
target_compile_definitions(dogear PRIVATE DOGEAR_VERSION="${PROJECT_VERSION}")
