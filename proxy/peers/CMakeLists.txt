add_sources_library(peers .)
target_link_libraries(dogear_peers PUBLIC dogear_relay dogear_replicated)
