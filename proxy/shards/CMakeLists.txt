add_library(dogear_shards STATIC shards.cpp settings_follower.cpp)
target_link_libraries(dogear_shards PUBLIC dogear_groups dogear_cluster spdlog::spdlog Threads::Threads)
