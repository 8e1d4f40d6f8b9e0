add_sources_library(relay .)
target_link_libraries(dogear_relay PUBLIC dogear_faults PRIVATE absl::strings Boost::json)
