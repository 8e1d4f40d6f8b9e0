add_unit_tests(protocol messages_test.cpp wire_test.cpp)
