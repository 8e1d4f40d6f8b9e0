find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json)
find_package(prometheus-cpp REQUIRED)

add_subdirectory(page)

add_library(dogear_admin STATIC
  api.cpp body.cpp change_routes.cpp fault_routes.cpp group_calls.cpp group_reports.cpp group_routes.cpp guard.cpp
  http.cpp instances.cpp lag_routes.cpp local_offsets.cpp metrics.cpp plans.cpp record_routes.cpp
  retention_keeper.cpp retention_routes.cpp routes.cpp rule_sets.cpp
  snapshot_routes.cpp status_routes.cpp transfer_routes.cpp url.cpp wait_routes.cpp)
target_link_libraries(dogear_admin PUBLIC dogear_relay Boost::json
                      PRIVATE absl::cleanup dogear_assets dogear_offsets_file prometheus-cpp::core)

find_library(CSV_LIBRARY csv REQUIRED)
add_library(dogear_offsets_file STATIC csv.cpp json_walk.cpp offsets_csv.cpp offsets_file.cpp offsets_json.cpp
  offsets_readers.cpp)
target_link_libraries(dogear_offsets_file PRIVATE dogear_protocol absl::cleanup absl::flat_hash_set absl::strings
                      Boost::json ${CSV_LIBRARY})
