add_unit_tests(groups classic_test.cpp offsets_test.cpp ownership_test.cpp)
