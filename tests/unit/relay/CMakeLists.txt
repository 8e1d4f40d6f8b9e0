add_unit_tests(relay access_test.cpp addresses_test.cpp blocking_calls_test.cpp recorder_test.cpp)
