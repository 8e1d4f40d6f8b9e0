add_library(dogear_admin STATIC http.cpp routes.cpp)
target_link_libraries(dogear_admin PUBLIC dogear_relay)
