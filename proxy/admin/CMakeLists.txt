find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json)

add_library(dogear_admin STATIC 
  api.cpp group_reports.cpp group_routes.cpp guard.cpp http.cpp instances.cpp routes.cpp status_routes.cpp url.cpp)
target_link_libraries(dogear_admin PUBLIC dogear_relay Boost::json)
