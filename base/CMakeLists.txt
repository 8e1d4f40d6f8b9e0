add_sources_library(base .)
target_link_libraries(dogear_base PUBLIC dogear_protocol Boost::headers Threads::Threads)
