add_unit_tests(net blocking_calls_test.cpp)
