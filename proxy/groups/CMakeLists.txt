add_sources_library(groups . *)
target_link_libraries(dogear_groups PUBLIC dogear_storage absl::flat_hash_map absl::node_hash_map absl::strings
                      Boost::headers)
