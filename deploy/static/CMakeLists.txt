# The objects of `dogear`, linked again with no shared library. scripts/package puts the archives that it builds in
# `built`, and then builds this target.
set(built ${PROJECT_BINARY_DIR}/static-libraries)

add_executable(dogear_static EXCLUDE_FROM_ALL $<TARGET_OBJECTS:dogear> fmt.cpp host.cpp spdlog.cpp toml.cpp)
set_target_properties(dogear_static PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
target_compile_definitions(dogear_static PRIVATE $<TARGET_PROPERTY:spdlog::spdlog,INTERFACE_COMPILE_DEFINITIONS>)
add_dependencies(dogear_static dogear)

# By file, since the targets would bring their shared libraries.
get_property(archives GLOBAL PROPERTY dogear_libraries)
list(APPEND archives dogear_protocol dogear_assets)
list(TRANSFORM archives REPLACE ".+" "$<TARGET_FILE:\\0>")
foreach(name curl isal prometheus-cpp-core rdkafka)
  list(APPEND archives ${built}/lib${name}.a)
endforeach()

pkg_check_modules(abseil REQUIRED absl_flat_hash_map absl_node_hash_map absl_strings absl_time)
target_link_libraries(dogear_static PRIVATE -Wl,--start-group ${archives} ${abseil_STATIC_LIBRARIES}
                      boost_json boost_container csv re2 ssl crypto z zstd -Wl,--end-group)
# Position-independent, so that its addresses are as random as the usual build's.
target_link_options(dogear_static PRIVATE -static-pie -Wl,--gc-sections)
