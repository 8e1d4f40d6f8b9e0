add_unit_tests(verify oracles_test.cpp)
