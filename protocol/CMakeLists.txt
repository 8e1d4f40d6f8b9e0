add_library(dogear_protocol STATIC apis.cpp buffer.cpp errors.cpp frame.cpp invariant.cpp text.cpp wire.cpp)
target_link_libraries(dogear_protocol PUBLIC fmt::fmt)
target_link_libraries(dogear_protocol PRIVATE absl::strings)
