add_sources_library(faults .)
target_link_libraries(dogear_faults PUBLIC dogear_coordinator dogear_net)
