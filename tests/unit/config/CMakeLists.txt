add_unit_tests(config time_text_test.cpp)
