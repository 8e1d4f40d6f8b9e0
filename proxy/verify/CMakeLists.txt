pkg_check_modules(re2 REQUIRED re2)

add_sources_library(verify .)
target_link_libraries(dogear_verify PUBLIC dogear_cluster Boost::json
                      PRIVATE dogear_admin dogear_cluster_client dogear_offsets_file ${re2_LINK_LIBRARIES})
target_include_directories(dogear_verify SYSTEM PRIVATE ${re2_INCLUDE_DIRS})
