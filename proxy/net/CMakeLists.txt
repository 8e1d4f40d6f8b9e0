find_package(OpenSSL 3 REQUIRED)

add_sources_library(net .)
target_link_libraries(dogear_net PUBLIC dogear_base OpenSSL::SSL PRIVATE absl::strings spdlog::spdlog)
