add_library(dogear_shards STATIC adoption_policy.cpp cluster_topics.cpp cluster_watch.cpp imports.cpp lag_watch.cpp mirror.cpp
  mirror_passes.cpp moves.cpp offset_edits.cpp recorder.cpp settings_follower.cpp shards.cpp)
target_link_libraries(dogear_shards PUBLIC dogear_groups dogear_cluster dogear_replicated spdlog::spdlog Threads::Threads)
