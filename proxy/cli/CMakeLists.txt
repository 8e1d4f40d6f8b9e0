find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)

add_library(dogear_time_text STATIC time_text.cpp)
target_link_libraries(dogear_time_text PRIVATE dogear_protocol absl::strings absl::time)

add_library(dogear_cli STATIC command.cpp config.cpp config_file.cpp log_commands.cpp serve.cpp storage.cpp table.cpp)
target_link_libraries(dogear_cli PUBLIC dogear_admin PRIVATE dogear_journal_topic tomlplusplus::tomlplusplus)
target_sources(dogear_cli PRIVATE api_client.cpp cells.cpp fault_commands.cpp group_commands.cpp offset_commands.cpp plans.cpp
                                  progress_commands.cpp retention_commands.cpp server_commands.cpp)
target_sources(dogear_cli PRIVATE record_command.cpp snapshot_commands.cpp wait_command.cpp)
target_link_libraries(dogear_cli PRIVATE dogear_time_text)

add_executable(dogear main.cpp)
target_link_libraries(dogear PRIVATE dogear_cli CLI11::CLI11)
target_compile_definitions(dogear PRIVATE DOGEAR_VERSION="${PROJECT_VERSION}")
target_compile_options(dogear PRIVATE -O0)  # CLI11 takes three times as long to compile otherwise
