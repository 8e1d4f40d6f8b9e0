add_unit_tests(base cores_test.cpp)
