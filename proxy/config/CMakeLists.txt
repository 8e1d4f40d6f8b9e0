find_package(tomlplusplus REQUIRED)

add_sources_library(config .)
target_link_libraries(dogear_config PUBLIC dogear_coordinator dogear_net
                      PRIVATE dogear_cluster_client absl::strings absl::time tomlplusplus::tomlplusplus)
