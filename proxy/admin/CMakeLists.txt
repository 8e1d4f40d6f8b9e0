find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json)

add_library(dogear_admin STATIC group_reports.cpp guard.cpp http.cpp routes.cpp url.cpp)
target_link_libraries(dogear_admin PUBLIC dogear_relay Boost::json)
