add_library(dogear_groups STATIC
  classic_group.cpp classic_join.cpp classic_members.cpp coordinator.cpp group.cpp membership.cpp mirror_rules.cpp offset_rules.cpp
  offset_table.cpp ownership.cpp removal.cpp settings.cpp transactions.cpp witness.cpp)
target_link_libraries(dogear_groups PUBLIC dogear_storage absl::flat_hash_map absl::node_hash_map absl::strings)
