pkg_check_modules(re2 REQUIRED re2)

add_sources_library(coordinator . *)
target_link_libraries(dogear_coordinator PUBLIC dogear_base dogear_cluster dogear_groups PRIVATE ${re2_LINK_LIBRARIES})
target_include_directories(dogear_coordinator SYSTEM PRIVATE ${re2_INCLUDE_DIRS})
