find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)

add_library(dogear_cli STATIC config.cpp config_file.cpp log_commands.cpp operator_commands.cpp serve.cpp storage.cpp table.cpp)
target_link_libraries(dogear_cli PUBLIC dogear_admin PRIVATE dogear_journal_topic tomlplusplus::tomlplusplus)

add_executable(dogear main.cpp)
target_link_libraries(dogear PRIVATE dogear_cli CLI11::CLI11)
target_compile_definitions(dogear PRIVATE DOGEAR_VERSION="${PROJECT_VERSION}")
target_compile_options(dogear PRIVATE -O0)  # CLI11 takes three times as long to compile otherwise
