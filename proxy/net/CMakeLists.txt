find_package(OpenSSL 3 REQUIRED)

add_sources_library(net .)
# An object of its own, so that the simulation can link another network in its place.
set_source_files_properties(socket.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(dogear_net PUBLIC dogear_base OpenSSL::SSL PRIVATE absl::strings spdlog::spdlog)
