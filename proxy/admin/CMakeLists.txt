find_package(prometheus-cpp REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

add_subdirectory(page)

add_sources_library(offsets_file files)
target_link_libraries(dogear_offsets_file PRIVATE dogear_protocol absl::cleanup absl::flat_hash_set absl::strings
                      Boost::json ${CSV_LIBRARY})

add_sources_library(admin . access http metrics routes)
target_link_libraries(dogear_admin PUBLIC dogear_peers Boost::json
                      PRIVATE absl::cleanup dogear_assets dogear_offsets_file prometheus-cpp::core)
