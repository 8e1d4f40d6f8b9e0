find_package(CLI11 REQUIRED)

add_sources_library(cli client commands output)
target_link_libraries(dogear_cli PUBLIC dogear_server dogear_verify)

add_executable(dogear main.cpp)
target_link_libraries(dogear PRIVATE dogear_cli CLI11::CLI11)
target_compile_definitions(dogear PRIVATE DOGEAR_VERSION="${PROJECT_VERSION}")
